import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';

const root = fileURLToPath(new URL('..', import.meta.url));
const FOLDERS = [
  '.ci',
  'bench',
  'broker',
  'compat-tests',
  'deploy',
  'docs',
  'examples',
  'protocols',
  'scripts',
  'src',
  'storage',
];
/** Named by their place in `dist/`. */
const BUILT_PATHS = ['src/cli/main.js'];

const paths = [
  ...readdirSync(root),
  ...FOLDERS.flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true }).map((path) => `${folder}/${path}`),
  ),
].filter((path) => !path.includes('node_modules'));
const pages = paths.filter((path) => path.endsWith('.md'));
const read = (path) => readFileSync(join(root, path), 'utf8');
const proseOf = (page) => read(page).replaceAll(/^```.*?^```/gms, '');
const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, captured]) => captured);

/** As GitHub makes them, with a number after a repeated heading. */
function anchorsOf(page) {
  const slugs = captures(proseOf(page), /^#+ (.*)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats === 0 ? slug : `${slug}-${repeats}`;
  });
}

function leadsSomewhere(page, link) {
  const [file, anchor] = link.split('#');
  const target = file ? join(dirname(page), file) : page;
  return existsSync(join(root, target)) && (anchor === undefined || anchorsOf(target).includes(anchor));
}

/** A path from the root, or the name of a source file, which a page may give without its first folders. */
const namesRepositoryPath = (span) =>
  /^[\w.-][\w./-]*$/.test(span) &&
  !/[A-Z]{4}(\/|\.test)/.test(span) &&
  !BUILT_PATHS.includes(span) &&
  (span.endsWith('.ts') || FOLDERS.some((folder) => span.startsWith(`${folder}/`)));

const isInRepository = (span) =>
  existsSync(join(root, span)) || paths.some((path) => path.endsWith(`/${span.replace(/\/$/, '')}`));

function noneFails(t, find, holds) {
  const found = pages.flatMap((page) => find(page).map((item) => [page, item]));
  t.ok(found.length > 0);
  t.strictSame(
    found.filter(([page, item]) => !holds(item, page)),
    [],
  );
}

t.test('every relative link in the Markdown files leads to a file, and to a heading of it', async (t) => {
  noneFails(
    t,
    (page) => captures(proseOf(page), /\]\((?!\w+:)([^)\s]+)\)/g),
    (link, page) => leadsSomewhere(page, link),
  );
});

t.test('every repository path in backticks exists', async (t) => {
  const wordsInBackticks = (page) => captures(proseOf(page), /`([^`]+)`/g).flatMap((span) => span.split(/\s/));
  noneFails(t, (page) => wordsInBackticks(page).filter(namesRepositoryPath), isInRepository);
});

t.test('every npm script that is named exists', async (t) => {
  const { scripts } = JSON.parse(read('package.json'));
  noneFails(
    t,
    (page) => captures(read(page), /npm run ([\w:-]+)/g),
    (name) => name in scripts,
  );
});
