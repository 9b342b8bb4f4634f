import { readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const VALUE_IMPORT = /^(?:import|export) (?!type )[^;]*? from '(\.[^']+)';/gm;
const BROKER_CODE =
  /^broker\/|^storage\/(log|ledger|metadata)\/|^protocols\/(kafka|amqp|native\/(index|connection|producers))/;

t.test('the client loads none of the broker', async (t) => {
  const loaded = new Set([join(ROOT, 'src/client/index.ts')]);
  for (const file of loaded) {
    for (const [, path] of readFileSync(file, 'utf8').matchAll(VALUE_IMPORT)) loaded.add(join(dirname(file), path));
  }
  const files = Array.from(loaded, (file) => relative(ROOT, file).replaceAll('\\', '/'));
  t.ok(files.includes('protocols/native/wire/frames.ts'), 'imports were followed');
  t.strictSame(
    files.filter((file) => BROKER_CODE.test(file)),
    [],
  );
});
