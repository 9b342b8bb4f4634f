import t from 'tap';
import { ABSENT, MAX_VALUE_BYTES } from '../../storage/metadata/metadata-store.ts';
import { CONFLICT, entry, keysOf, put } from '../../storage/metadata/test-support/metadata-contract.ts';
import { eventually } from '../support/eventually.ts';
import { openClusterStorage } from './test-support/storage.ts';
import { MULTI, ZooKeeperRelay } from './test-support/zookeeper-relay.ts';
import { openStore } from './test-support/zookeeper-stores.ts';

const { zookeeper, stop } = await openClusterStorage();
t.teardown(stop);

const remove = (key) => ({ type: 'delete', key });
const check = (key, ifVersion) => ({ type: 'check', key, ifVersion });
const range = (length) => Array.from({ length }, (_, index) => index);
const unlessConflict = (error) => {
  if (error.code !== CONFLICT.code) throw error;
  return 'refused';
};

async function openPair(t) {
  const { store, root } = await openStore(t, zookeeper);
  return [store, (await openStore(t, zookeeper, { root })).store];
}

t.test("a watch reports another store's creations, changes and deletions, and a read then sees them", async (t) => {
  const [writer, watcher] = await openPair(t);
  const seen = [];
  await watcher.watchFromNow('a/b', async (key) => seen.push([key, (await watcher.get(key))?.version]));
  for (const write of [put('a/b/.%|'), put('a/b/.%|'), remove('a/b/.%|'), put('a/b/c')]) {
    const count = seen.length;
    await writer.commit([check('a/b/missing', ABSENT), write, put('a/b'), put('a/b/x/y'), put('a|b/c')]);
    await eventually(() => seen.length > count, 'the watch');
  }
  t.strictSame(seen, [
    ['a/b/.%|', 1],
    ['a/b/.%|', 2],
    ['a/b/.%|', undefined],
    ['a/b/c', 1],
  ]);
});

t.test('ephemeral keys vanish when their store closes, and only those', async (t) => {
  const [leaving, staying] = await openPair(t);
  const ephemeral = { ephemeral: true };
  await leaving.commit([put('k/gone', '', ephemeral), put('k/kept', '', ephemeral), put('k/taken', '', ephemeral)]);
  await leaving.commit([put('k/kept', 'lasting'), put('k/turned'), put('k/turned')]);
  await leaving.commit([put('k/turned', '', ephemeral)]);
  await staying.commit([put('k/taken', 'mine', ephemeral)]);
  t.equal((await staying.get('k/turned')).version, 3);
  const seen = [];
  await staying.watchFromNow('k', (key) => seen.push(key));
  await leaving.close();
  await staying.catchUp();
  t.strictSame(await staying.list('k'), [entry('k/kept', 'lasting', 2), entry('k/taken', 'mine', 2)]);
  t.strictSame(seen.sort(), ['k/gone', 'k/turned']);
});

t.test('stores that contend for a counter lose no increment, and no neighbouring commit', async (t) => {
  const stores = await openPair(t);
  const count = async (store, name) => {
    for (let done = 0; done < 25; ) {
      const now = await store.get('counter');
      const increment = put('counter', `${Number(now?.value ?? 0) + 1}`, { ifVersion: now?.version ?? ABSENT });
      const [outcome] = await Promise.all([
        store.commit([increment]).catch(unlessConflict),
        store.commit([put(`own/${name}-${done}`), put('shared')]),
      ]);
      if (outcome !== 'refused') done++;
    }
  };
  await Promise.all([...stores, ...stores].map(count));
  await stores[0].catchUp();
  t.strictSame(await stores[0].get('counter'), entry('counter', '100', 100));
  t.equal((await stores[0].list('own')).length, 100);
});

t.test("of two commits that each check that the other's key is missing, exactly one is kept", async (t) => {
  const [first, second] = await openPair(t);
  const refusals = [];
  for (const round of range(40)) {
    const [a, b] = [`left/${round}/key`, `right/${round % 2}/${round}`];
    const commits = [first.commit([check(a, ABSENT), put(b)]), second.commit([check(b, ABSENT), put(a)])];
    refusals.push((await Promise.all(commits.map((commit) => commit.catch(unlessConflict)))).filter(Boolean).length);
  }
  t.strictSame(new Set(refusals), new Set([1]));
});

t.test('commits made together share transactions, and one of checks alone is a transaction too', async (t) => {
  const relay = await ZooKeeperRelay.start(t, zookeeper);
  const { store } = await openStore(t, relay.address);
  await store.commit([put('epoch')]);
  let multis = 0;
  relay.fateOf = (type) => {
    if (type === MULTI) multis++;
    return 'pass';
  };
  await store.commit([check('epoch', 1)]);
  t.equal(multis, 1);
  await Promise.all(range(2000).map((index) => store.commit([check('epoch', 1), put(`logs/${index}`)])));
  t.ok(multis < 10, `${multis} transactions`);
  t.equal((await keysOf(store, 'logs')).length, 2000);
});

t.test('a commit too large for ZooKeeper is refused alone, and the connection stays', async (t) => {
  const { store, logged } = await openStore(t, zookeeper);
  const large = (key) => put(key, 'v'.repeat(MAX_VALUE_BYTES));
  const commits = [[large('a')], [large('b'), large('c')], [large('d')]].map((writes) => store.commit(writes));
  t.match(await Promise.allSettled(commits), [
    { status: 'fulfilled' },
    { reason: RangeError },
    { status: 'fulfilled' },
  ]);
  t.strictSame(await keysOf(store, ''), ['a', 'd']);
  t.strictSame(logged, []);
});

t.test('a nested parent leaves no node behind once its keys are gone', async (t) => {
  const { store, client, root } = await openStore(t, zookeeper);
  await store.commit([put('logs/one/1'), put('logs/one/2'), check('logs/two/1', ABSENT)]);
  await store.commit([remove('logs/one/1')]);
  t.strictSame(await client.children(`${root}/keys`), ['logs|one']);
  await store.commit([remove('logs/one/2')]);
  t.strictSame(await client.children(`${root}/keys`), []);
});

t.test('a root in a newer format is refused', async (t) => {
  const { client, root } = await openStore(t, zookeeper);
  await client.set(`${root}/format`, Buffer.from('2'), 0);
  await t.rejects(openStore(t, zookeeper, { root }), { code: 'NEWER_FORMAT' });
});

t.test('plain calls give results, errors and one-shot watches', async (t) => {
  const { client, root } = await openStore(t, zookeeper);
  const [path, data] = [`${root}/plain`, Buffer.from('data')];
  t.strictSame([await client.get(path), await client.children(path)], [undefined, undefined]);
  await t.rejects(client.create(`${path}/child`, data), { code: 'NO_NODE' });
  await client.create(path, data);
  await t.rejects(client.create(path, data), { code: 'NODE_EXISTS' });
  let firings = 0;
  await client.children(path, () => firings++);
  t.equal(await client.create(`${path}/id-`, data, 'ephemeral-sequential'), `${path}/id-0000000000`);
  await t.rejects(client.delete(path), { code: 'NOT_EMPTY' });
  await client.delete(`${path}/id-0000000000`, 0);
  t.equal(firings, 1);
  t.equal(await client.set(path, data, 0), 1);
  await t.rejects(client.set(path, data, 0), { code: 'BAD_VERSION' });
  t.strictSame(await client.get(path), { data, version: 1 });
});
