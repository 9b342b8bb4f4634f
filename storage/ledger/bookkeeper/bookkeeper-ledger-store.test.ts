import t from 'tap';
import { crc32c } from '../../checksum/crc32c.ts';
import { ledgerStoreContract } from '../test-support/ledger-store-contract.ts';
import { holdsExactly, newLedger, newLedgers, readAll } from '../test-support/ledgers.ts';
import { describeBookies, MAX_LISTED_LEDGERS } from './describe-bookies.ts';
import { createIfMissing } from './metadata/nodes.ts';
import { writeFields } from './metadata/protobuf.ts';
import { appendMany, clusterFor, simulatedMs, type Three } from './test-support/rig.ts';
import { LAYOUT } from './test-support/simulated-cluster.ts';

const endpoint = (host: string, port: number, protocol: string) =>
  writeFields([
    [2, port],
    [3, host],
    [4, protocol],
  ]);

t.test('with every entry on every bookie', async (t) => ledgerStoreContract(t, (t) => clusterFor(t, 4).openStore()));

t.test('with entries striped over the bookies', async (t) => {
  ledgerStoreContract(t, (t) => clusterFor(t, 4).openStore({ ensembleSize: 4, writeQuorum: 2 }));
});

t.test('opening names the remedy for what it cannot work with', async (t) => {
  const cluster = clusterFor(t, 0);
  await t.rejects(cluster.openStore({ ackQuorum: 4 }), /--write-quorum >= --ack-quorum/);
  await t.rejects(cluster.openStore({ ackQuorum: 0 }), /--ack-quorum >= 1/);
  await t.rejects(cluster.openStore({ ledgersRoot: 'ledgers/' }), /such as \/ledgers/);
  await t.rejects(cluster.openStore({ ledgersRoot: '/other' }), /at \/other; run "bookkeeper shell initnewcluster"/);
  const longLayout = '2\norg.apache.bookkeeper.meta.LongHierarchicalLedgerManagerFactory:1';
  cluster.tree.set('/ledgers/LAYOUT', Buffer.from(longLayout), 0);
  await t.rejects(cluster.openStore(), { message: /^[^\n]*LongHierarchical[^\n]*zk\+hierarchical$/ });
});

t.test('with too few bookies it opens, and takes writes once they come, across ZooKeeper sessions', async (t) => {
  const cluster = clusterFor(t, 2);
  const store = await cluster.openStore();
  await t.rejects(newLedger(store), { code: 'UNAVAILABLE', message: /needs 3 bookies, and only 2/ });
  cluster.faults.zooKeeperFailures = 1;
  cluster.tree.fireWatchers();
  cluster.addBookie();
  await t.rejects(store.allocateId(), { code: 'UNAVAILABLE' });
  cluster.faults.zooKeeperFailures = 0;
  await cluster.time.sleep(1000);
  const ledger = await newLedger(store);
  t.equal(cluster.ensembleOf(ledger.id).length, 3);
  await t.resolves(ledger.append(10));
});

t.test('a bookie is found at the endpoint that it registers, whatever its id', async (t) => {
  const cluster = clusterFor(t, 1);
  const [bookie] = cluster.bookies as Three;
  cluster.unregister(bookie);
  const endpoints = [endpoint('host-0', 8080, 'http'), endpoint('host-0', 3181, 'bookie-rpc')];
  cluster.tree.create(`${LAYOUT.writableBookies}/rack1-a`, writeFields(endpoints.map((bytes) => [6, bytes])));
  const ledger = await newLedger(await cluster.openStore({ ensembleSize: 1, writeQuorum: 1, ackQuorum: 1 }));
  await ledger.append(10);
  t.same(cluster.metadataOf(ledger.id)?.segments[0]?.bookies, ['rack1-a']);
  t.ok(bookie.durableCopy(ledger.id, 0));
});

t.test('a bookie that moves is followed, although its old host closed no connection in time', async (t) => {
  const cluster = clusterFor(t, 2);
  const [oldHost, newHost] = cluster.bookies as Three;
  const path = `${LAYOUT.writableBookies}/rack1-a`;
  const registerAt = (host: string, port: number) =>
    cluster.tree.create(path, writeFields([[6, endpoint(host, port, 'bookie-rpc')]]));
  for (const bookie of cluster.bookies) cluster.unregister(bookie);
  registerAt('host-0', 3181);
  const store = await cluster.openStore({ ensembleSize: 1, writeQuorum: 1, ackQuorum: 1 });
  await (await newLedger(store)).append(10);
  cluster.tree.delete(path);
  registerAt('host-1', 3182);
  await cluster.time.sleep(1000);
  oldHost.crash();
  await cluster.time.sleep(5000);
  const ledger = await newLedger(store);
  await ledger.append(10);
  t.ok(newHost.durableCopy(ledger.id, 0));
});

t.test('placement', async (t) => {
  t.test('spreads ledgers evenly, and uses a new bookie at once', async (t) => {
    const cluster = clusterFor(t, 5);
    const store = await cluster.openStore();
    await cluster.time.sleep(10);
    const placed = (await newLedgers(store, 20)).flatMap(({ id }) => cluster.ensembleOf(id));
    t.same(
      cluster.bookies.map((bookie) => placed.filter((other) => other === bookie).length),
      [12, 12, 12, 12, 12],
    );
    const added = cluster.addBookie();
    await cluster.time.sleep(20);
    t.ok(cluster.ensembleOf((await newLedger(store)).id).includes(added));
  });

  t.test('prefers distinct hosts', async (t) => {
    const cluster = clusterFor(t, 0);
    for (const host of ['a', 'a', 'a', 'b', 'b', 'c']) cluster.addBookie(host);
    for (const { id } of await newLedgers(await cluster.openStore(), 6)) {
      t.same(
        cluster
          .ensembleOf(id)
          .map((bookie) => bookie.id[0])
          .sort(),
        ['a', 'b', 'c'],
      );
    }
  });

  t.test('avoids a bookie that has lately failed, for a while', async (t) => {
    const cluster = clusterFor(t, 4);
    const store = await cluster.openStore();
    const [flaky] = cluster.bookies as Three;
    const isUsed = async () => (await newLedgers(store, 4)).some(({ id }) => cluster.ensembleOf(id).includes(flaky));
    flaky.dropConnections();
    await cluster.time.sleep(1000);
    t.notOk(await isUsed());
    await cluster.time.sleep(30_000);
    t.ok(await isUsed());
  });
});

t.test('reading', async (t) => {
  t.test('takes many entries in one request, and works with bookies that cannot', async (t) => {
    const cluster = clusterFor(t, 3);
    const store = await cluster.openStore();
    const ledger = await newLedger(store);
    await appendMany(ledger, 200);
    await cluster.time.sleep(10);
    const requests = () => cluster.bookies.reduce((sum, { requestCount }) => sum + requestCount, 0);
    const before = requests();
    t.same(await readAll(store, ledger.id, 200), ledger.entries);
    t.equal(requests() - before, 1);
    for (const bookie of cluster.bookies) bookie.knowsBatchReads = false;
    t.same(await readAll(store, ledger.id, 200), ledger.entries);
  });

  t.test('gets round a frozen bookie, and then does not wait for it again', async (t) => {
    const cluster = clusterFor(t, 3);
    const store = await cluster.openStore();
    const ledgers = await newLedgers(store, 9);
    for (const ledger of ledgers) await ledger.append(10);
    (cluster.bookies as Three)[0].isFrozen = true;
    const tookMs = await simulatedMs(cluster, async () => {
      for (const { id, entries } of ledgers) t.same(await readAll(store, id, 1), entries);
    });
    t.ok(tookMs >= 200 && tookMs < 400, `${tookMs} ms`);
  });

  t.test('does not ask twice while a bookie is busy answering', async (t) => {
    const cluster = clusterFor(t, 3);
    const store = await cluster.openStore();
    const ledger = await newLedger(store);
    await appendMany(ledger, 50);
    await cluster.time.sleep(10);
    const before = cluster.bookies.map(({ requestCount }) => requestCount);
    Object.assign(cluster.faults, { delays: 1, delayMs: 150 });
    const readOne = (entry: number) => store.read(ledger.id, { firstEntry: entry, lastEntry: entry, maxBytes: 0 });
    t.ok((await simulatedMs(cluster, () => Promise.all([...ledger.entries.keys()].map(readOne)))) > 200);
    const asked = cluster.bookies.map(({ requestCount }, index) => requestCount - (before[index] as number));
    t.same(asked.sort(), [0, 0, 50]);
  });

  t.test('follows copies that were all moved', async (t) => {
    const cluster = clusterFor(t, 3);
    const store = await cluster.openStore();
    const ledger = await newLedger(store);
    await appendMany(ledger, 5);
    await ledger.writer.close();
    for (const place of [0, 1, 2]) t.ok(cluster.moveCopies(ledger.id, 0, place, cluster.addBookie()));
    t.same(await readAll(store, ledger.id, 5), ledger.entries);
  });

  t.test('reports damage only when no bookie that could have a good copy is left', async (t) => {
    const cluster = clusterFor(t, 3);
    const store = await cluster.openStore();
    const ledger = await newLedger(store);
    await appendMany(ledger, 2);
    const [first, second, third] = cluster.bookies as Three;
    first.damagesReads = true;
    second.put(ledger.id, 0, second.durableCopy(ledger.id, 1));
    t.same(await readAll(store, ledger.id, 2), ledger.entries);
    third.crash();
    await t.rejects(readAll(store, ledger.id, 2), { code: 'UNAVAILABLE' });
    third.put(ledger.id, 0, undefined);
    cluster.start(third);
    await t.rejects(readAll(store, ledger.id, 2), { code: 'CORRUPT', message: /entry 0 of ledger 1 .*damaged/ });
  });

  t.test("trusts a tail's checksum in the digest", async (t) => {
    const store = await clusterFor(t, 3).openStore();
    const { id, writer } = await newLedger(store);
    const parts = [Buffer.from('head'), Buffer.from('middle, tail')];
    await writer.append(parts, 'os', { bytes: 4, checksum: crc32c(Buffer.from('tail')) });
    await writer.append(parts, 'os', { bytes: 4, checksum: 1 });
    t.same(await readAll(store, id, 1), [Buffer.concat(parts)]);
    await t.rejects(readAll(store, id, 2), { code: 'CORRUPT' });
  });

  t.test('refuses metadata that it cannot use', async (t) => {
    const cluster = clusterFor(t, 3);
    const ledger = await newLedger(await cluster.openStore());
    const path = LAYOUT.ledger(ledger.id);
    cluster.tree.set(path, cluster.tree.get(path)?.data.subarray(0, 60) as Buffer, 0);
    await t.rejects(holdsExactly(await cluster.openStore(), [ledger]), { code: 'CORRUPT' });
  });
});

t.test('describes the bookies, and the ledgers that wait for AutoRecovery', async (t) => {
  const cluster = clusterFor(t, 3);
  const zookeeper = cluster.connect();
  const [writable, readOnly, lost] = cluster.bookies as Three;
  cluster.unregister(lost);
  cluster.tree.create(`${LAYOUT.readOnlyBookies}/${readOnly.id}`);
  const mark = (id: number) =>
    createIfMissing(zookeeper, '/ledgers', LAYOUT.underReplicatedLedger(id), Buffer.from(`replica: "${lost.id}"\n`));
  await mark(70_000);
  t.ok(cluster.tree.get('/ledgers/underreplication/ledgers/0000/0000/0001/1170/urL0000070000'));
  t.same(await describeBookies(zookeeper, '/ledgers'), {
    writable: [writable.id],
    readOnly: [readOnly.id],
    lost: [lost.id],
    underReplicated: [{ id: 70_000, missing: [lost.id] }],
    hasMoreUnderReplicated: false,
  });
  await Promise.all(Array.from({ length: MAX_LISTED_LEDGERS }, (_, index) => mark(index + 1)));
  const { underReplicated, hasMoreUnderReplicated } = await describeBookies(zookeeper, '/ledgers');
  t.same([underReplicated.length, hasMoreUnderReplicated], [MAX_LISTED_LEDGERS, true]);
});
