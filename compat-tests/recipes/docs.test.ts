import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { COMMANDS } from '../../src/testing/server/control.ts';

const read = (path: string): string => readFileSync(new URL(path, import.meta.url), 'utf8');
const page = read('../../docs/testing.md');
const recipes = readdirSync(new URL('.', import.meta.url)).filter((name) => /\.(c?js|sh)$/.test(name));
const blocks = [...page.matchAll(/^```(js|sh)\n(.*?)^```$/gms)].map(([, language, text]) => ({ language, text }));

t.test('the page shows each recipe as it is run, and no other program', async (t) => {
  const shown = blocks.filter(({ language, text }) => language === 'js' || text.includes('curl'));
  t.equal(recipes.length, 5);
  t.same(shown.map(({ text }) => text).sort(), recipes.map(read).sort());
});

t.test('the page lists the commands that there are', async (t) => {
  const table = /^\| Command \|.*?\n\n/ms.exec(page)?.[0] ?? '';
  const listed = table.split('\n').flatMap((row) => row.split('|')[1]?.match(/(?<=`)[a-z/-]+(?=`)/g) ?? []);
  t.same(listed.sort(), [...COMMANDS.keys()].sort());
});

t.test('the lock names no registry', async (t) => {
  t.notMatch(read('package-lock.json'), /"resolved"/);
});
