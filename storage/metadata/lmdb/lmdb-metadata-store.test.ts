import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { openDatabase } from './database.ts';
import { FORMAT_KEY } from './layout.ts';
import { openLmdbMetadataStore } from './lmdb-metadata-store.ts';

const put = (key, more = {}) => ({ type: 'put', key, value: Buffer.from(`value of ${key}`), ...more });

async function versionsIn(directory) {
  const store = await openLmdbMetadataStore(directory);
  const entries = await store.list('p').finally(() => store.close());
  return Object.fromEntries(entries.map(({ key, version }) => [key, version]));
}

/** Runs `body` with an open `store` in a process of its own, after the shell command `prelude`. */
function runWithStore(directory, body, prelude = 'true') {
  const script = `
    import { openLmdbMetadataStore } from ${JSON.stringify(import.meta.resolve('./lmdb-metadata-store.ts'))};
    const store = await openLmdbMetadataStore(${JSON.stringify(directory)});
    const put = (key, more) => store.commit([{ type: 'put', key, value: Buffer.from('v'), ...more }]);
    ${body}`;
  const node = [process.execPath, '--import', 'tsx', '--input-type=module', '-e', script];
  // Node ignores the signal for a file that is too large, but the hooks that tap adds to every child make it fatal.
  const command = `unset NODE_OPTIONS && ${prelude} && exec "$@"`;
  return spawnSync('sh', ['-c', command, 'sh', ...node], { encoding: 'utf8', timeout: 60_000 });
}

t.test('a restart keeps the keys whose last put was not ephemeral', async (t) => {
  const directory = join(t.testdir(), 'new', 'meta.data');
  const store = await openLmdbMetadataStore(directory);
  const ephemeral = { ephemeral: true };
  await store.commit([put('p/kept'), put('p/gone', ephemeral), put('p/promoted', ephemeral), put('p/demoted')]);
  await store.commit([put('p/promoted'), put('p/demoted', ephemeral)]);
  await store.close();
  t.strictSame(await versionsIn(directory), { 'p/kept': 1, 'p/promoted': 2 });
});

t.test('kill -9 keeps a resolved commit and no ephemeral key', async (t) => {
  const directory = t.testdir();
  const body = `await put('p/gone', { ephemeral: true }); await put('p/kept'); process.kill(process.pid, 'SIGKILL');`;
  t.equal(runWithStore(directory, body).signal, 'SIGKILL');
  t.strictSame(await versionsIn(directory), { 'p/kept': 1 });
});

t.test('a failed write stops later ones, and the process lives', async (t) => {
  const directory = t.testdir();
  const body = `
    await put('p/kept');
    const large = (index) => put('p/large' + index, { value: Buffer.alloc(500_000) });
    const outcomes = await Promise.allSettled([0, 1, 2, 3, 4, 5].map(large));
    outcomes.push(...(await Promise.allSettled([put('p/later')])));
    console.log([...new Set(outcomes.map(({ reason }) => reason?.code))].join(), (await store.list('p')).length, store.failure.code);
    await store.close();`;
  t.match(runWithStore(directory, body, 'ulimit -f 2048'), {
    signal: null,
    status: 0,
    stdout: /^WRITE_FAILED 1 WRITE_FAILED$/m,
  });
  t.strictSame(await versionsIn(directory), { 'p/kept': 1 });
});

t.test('commits made together share one transaction', async (t) => {
  const directory = t.testdir();
  const store = await openLmdbMetadataStore(directory);
  const observer = await openDatabase(directory);
  const before = observer.getStats().lastTxnId;
  await Promise.all(Array.from({ length: 500 }, (_, index) => store.commit([put(`p/${index}`)])));
  t.equal(observer.getStats().lastTxnId, before + 1);
  await observer.close();
  await store.close();
});

t.test('a newer format is refused by name', async (t) => {
  const directory = t.testdir();
  const database = await openDatabase(directory);
  await database.put(FORMAT_KEY, Buffer.from('2'));
  await database.close();
  await t.rejects(openLmdbMetadataStore(directory), { code: 'NEWER_FORMAT', message: /version 2, .* up to 1/ });
});

t.test('a damaged value is reported with its key', async (t) => {
  const directory = t.testdir();
  const store = await openLmdbMetadataStore(directory);
  await store.commit([put('p/a')]);
  await store.close();
  const file = join(directory, 'data.mdb');
  writeFileSync(file, readFileSync(file, 'latin1').replaceAll('value of', 'VALUE of'), 'latin1');
  await t.rejects(versionsIn(directory), { code: 'CORRUPT', message: /p\/a/ });
});

t.test('a file that is not a database is reported', async (t) => {
  for (const content of ['short', 'not a database '.repeat(2000)]) {
    const directory = t.testdir({ 'data.mdb': content });
    await t.rejects(openLmdbMetadataStore(directory), { code: 'CORRUPT', message: /data\.mdb/ });
  }
});
