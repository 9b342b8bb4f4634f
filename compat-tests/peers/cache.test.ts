import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import t from 'tap';
import { installOnce } from './cache.ts';

const PRESENT = { program: 'sh', remedy: 'unused' };
const ABSENT = { program: 'no-such-installer', remedy: 'install it' };

t.beforeEach((t) => {
  process.env.HEADRACE_PEER_CACHE = t.testdir();
});

const writing = (file: string) => async (directory: string) => {
  await mkdir(directory);
  await writeFile(join(directory, file), '');
};

t.test('of concurrent installs one runs, and both wait for it', async (t) => {
  let runs = 0;
  const install = (directory: string) => writing(`run-${++runs}`)(directory);
  const listing = async () => (await readdir(await installOnce('peer', PRESENT, install))).sort();
  t.strictSame(await Promise.all([listing(), listing()]), Array(2).fill(['.installed', 'run-1']));
});

t.test('what a failed install left is thrown away', async (t) => {
  const failing = (directory: string) => writing('half')(directory).then(() => Promise.reject(new Error('cut off')));
  await t.rejects(installOnce('peer', PRESENT, failing), /cut off/);
  t.strictSame((await readdir(await installOnce('peer', PRESENT, writing('whole')))).sort(), ['.installed', 'whole']);
});

t.test('the installer is needed only while the cache is empty', async (t) => {
  await t.rejects(installOnce('peer', ABSENT, writing('a')), {
    message: 'no-such-installer is not on the PATH: install it',
  });
  const directory = await installOnce('peer', PRESENT, writing('a'));
  t.equal(await installOnce('peer', ABSENT, writing('b')), directory);
});
