import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';

const root = new URL('..', import.meta.url);

t.test("the architecture page's table of layers names exactly the folders that each has", async (t) => {
  const page = readFileSync(new URL('docs/architecture.md', root), 'utf8');
  for (const layer of ['src', 'protocols', 'broker', 'storage']) {
    const [, row] = page
      .split('\n')
      .find((line) => line.startsWith(`| \`${layer}/\` |`))
      .split(' | ');
    const named = [...row.matchAll(/`([\w-]+)\/`/g)].map(([, folder]) => folder);
    const folders = readdirSync(new URL(layer, root), { withFileTypes: true })
      .filter((entry) => entry.isDirectory() && entry.name !== 'test-support')
      .map(({ name }) => name);
    t.strictSame(named.sort(), folders.sort(), layer);
  }
});
