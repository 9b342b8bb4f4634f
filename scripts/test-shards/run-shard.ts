// `npm test` runs the test files in a few processes. One for each file spends half of its time loading the same modules.
import { readdirSync } from 'node:fs';
import { register } from 'node:module';
import { pathToFileURL } from 'node:url';
import root from 'tap';
import { enterFile } from './file-test.ts';

const FOLDERS = ['src', 'protocols', 'broker', 'storage', 'compat-tests', 'bench', 'scripts'];
/** There is a numbered file beside this one for each. */
const SHARD_COUNT = 3;
const FILE_TIMEOUT_MS = 180_000;

function testFiles(): string[] {
  return FOLDERS.flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`))
    .filter((path) => path.endsWith('.test.ts'))
    .sort();
}

/** Runs a share of the files one after another, each as a subtest that stands in for the root. */
export async function runShard(shard: number): Promise<void> {
  register('./resolve-tap.js', import.meta.url);
  for (const path of testFiles().filter((_, index) => index % SHARD_COUNT === shard)) {
    await root.test(path, { timeout: FILE_TIMEOUT_MS }, async (file) => {
      enterFile(file);
      await import(pathToFileURL(path).href);
    });
  }
}
