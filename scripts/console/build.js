// Makes the console's files. `npm run build` writes them out, and a broker that runs from source keeps them in memory.
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const SOURCE = join(ROOT, 'src/console/web');
const COPIED_FILES = ['index.html', 'icon.svg'];

/** Of the packages that went in, so that a new one cannot be forgotten. */
async function licensesOf(inputs) {
  const folders = inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  const sections = [...new Set(folders)].sort().map(async (folder) => {
    const { name, version } = JSON.parse(await readFile(join(ROOT, folder, 'package.json'), 'utf8'));
    return `${name} ${version}\n\n${await readFile(join(ROOT, folder, 'LICENSE'), 'utf8')}`;
  });
  return ["Headrace's console includes these packages.\n", ...(await Promise.all(sections))].join('\n----\n\n');
}

/** Resolves to each file's bytes, by its name. */
export async function buildConsole() {
  const { outputFiles, metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: { app: join(SOURCE, 'main.tsx') },
    tsconfig: join(SOURCE, 'tsconfig.json'),
    outdir: 'console',
    write: false,
    metafile: true,
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome123', 'firefox121', 'safari17.5'],
    banner: { js: '/* The licences of what this file includes are in licenses.txt, beside it. */' },
  });
  const files = new Map(outputFiles.map(({ path, contents }) => [basename(path), contents]));
  for (const name of COPIED_FILES) files.set(name, await readFile(join(SOURCE, name)));
  return files.set('licenses.txt', Buffer.from(await licensesOf(Object.keys(metafile.inputs))));
}

export async function writeConsole(dist) {
  const folder = join(dist, 'console');
  await mkdir(folder, { recursive: true });
  for (const [name, bytes] of await buildConsole()) await writeFile(join(folder, name), bytes);
}
