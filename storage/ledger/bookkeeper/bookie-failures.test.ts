import t from 'tap';
import { holdsExactly, newLedger, newLedgers } from '../test-support/ledgers.ts';
import { describeBookies } from './describe-bookies.ts';
import { appendMany, clusterFor, fewestCopies, simulatedMs, type Three } from './test-support/rig.ts';
import type { SimulatedCluster } from './test-support/simulated-cluster.ts';

const MIB = 1024 * 1024;

async function markedLedgers(cluster: SimulatedCluster) {
  return (await describeBookies(cluster.connect(), '/ledgers')).underReplicated;
}

t.test('a spare takes the place of a bookie that fails', async (t) => {
  for (const fault of ['crash', 'isFrozen', 'isReadOnly'] as const) {
    const cluster = clusterFor(t, 4);
    const store = await cluster.openStore({ ackQuorum: 3 });
    const ledger = await newLedger(store);
    await appendMany(ledger, 10);
    const [failed] = cluster.ensembleOf(ledger.id) as Three;
    const appends = appendMany(ledger, 10);
    if (fault === 'crash') failed.crash();
    else failed[fault] = true;
    await appends;
    t.notOk(cluster.ensembleOf(ledger.id).includes(failed), fault);
    t.equal(fewestCopies(cluster, ledger.id, 20), 3);
    t.ok(await holdsExactly(store, [ledger]));
  }
});

t.test('with no spare, writes go on, and a bookie that returns gets what it missed', async (t) => {
  const cluster = clusterFor(t, 3);
  const store = await cluster.openStore();
  const ledgers = [await newLedger(store)];
  for (const bookie of cluster.bookies) {
    bookie.crash();
    cluster.unregister(bookie);
    await cluster.time.sleep(10);
    ledgers.push(await newLedger(store));
    for (const ledger of ledgers) await appendMany(ledger, 20);
    cluster.start(bookie);
    await cluster.time.sleep(3000);
  }
  t.same(
    ledgers.map(({ id, entries }) => fewestCopies(cluster, id, entries.length)),
    [3, 3, 3, 3],
  );
  t.ok(await holdsExactly(store, ledgers));
  await store.close();
  t.same(await markedLedgers(cluster), []);
});

t.test('copies that cannot be restored are passed on to AutoRecovery', async (t) => {
  const cluster = clusterFor(t, 3);
  const store = await cluster.openStore();
  const [closed, open, deleted] = [await newLedger(store), await newLedger(store), await newLedger(store)];
  const [lost] = cluster.bookies as Three;
  lost.crash();
  for (const ledger of [closed, open, deleted]) await ledger.append(10);
  await closed.writer.close();
  await store.delete(deleted.id);
  await cluster.time.sleep(62_000);
  t.same(await markedLedgers(cluster), [{ id: closed.id, missing: [lost.id] }], 'an open one would be fenced');
  await store.close();
  t.same(
    (await markedLedgers(cluster)).map(({ id }) => id),
    [closed.id, open.id],
  );
});

t.test('without an ack quorum, appends wait for a while, and then fail', async (t) => {
  const cluster = clusterFor(t, 3);
  const store = await cluster.openStore();
  const ledger = await newLedger(store);
  const [first, second] = cluster.bookies as Three;
  first.crash();
  second.crash();
  cluster.time.setTimer(3000, () => cluster.start(second));
  await ledger.append(10);
  second.crash();
  const tookMs = await simulatedMs(cluster, () => t.rejects(ledger.append(10), { code: 'WRITE_FAILED' }));
  t.ok(tookMs >= 10_000 && tookMs < 11_000, `${tookMs} ms`);
  await t.rejects(ledger.writer.sync(), { code: 'WRITE_FAILED' });
  await t.rejects(ledger.writer.close(), { code: 'WRITE_FAILED' });
  await t.rejects(store.recover(ledger.id), { code: 'UNAVAILABLE' });
  await t.rejects(newLedger(store), { code: 'UNAVAILABLE' });
  t.equal(store.failure, undefined);
  cluster.start(second);
  t.equal(await store.recover(ledger.id), 2, 'the entry whose append failed had reached one bookie');
});

t.test('bookies that turn a burst away get it again, and are not taken for failed', async (t) => {
  const cluster = clusterFor(t, 4);
  for (const bookie of cluster.bookies) bookie.maxJournalQueue = 20;
  const ledger = await newLedger(await cluster.openStore());
  const tookMs = await simulatedMs(cluster, () => appendMany(ledger, 200));
  t.ok(tookMs < 100, `${tookMs} ms`);
  t.equal(fewestCopies(cluster, ledger.id, 200), 3);
  t.same(cluster.logger.lines, []);
});

t.test('many ledgers with large tails are recovered at once', async (t) => {
  const cluster = clusterFor(t, 3);
  const ledgers = await newLedgers(await cluster.openStore(), 17);
  for (const ledger of ledgers) await appendMany(ledger, 2, 2 * MIB);
  const next = await cluster.openStore();
  t.same(await Promise.all(ledgers.map(({ id }) => next.recover(id))), Array(17).fill(2));
});

t.test('a bookie falls only so far behind', async (t) => {
  /** Resolves to the most entries that were acknowledged while the bookie did not have them. */
  async function writeWith(cluster: SimulatedCluster, slowDown: () => void): Promise<number> {
    const { id, writer } = await newLedger(await cluster.openStore());
    const [slow] = cluster.bookies as Three;
    slowDown();
    const entry = Buffer.alloc(MIB);
    let mostBehind = 0;
    for (let count = 1; count <= 40 && slow.connections.size > 0; count++) {
      await writer.append([entry], 'os');
      const lacking = Array.from({ length: count }, (_, entryId) => entryId).filter((it) => !slow.durableCopy(id, it));
      if (slow.connections.size > 0) mostBehind = Math.max(mostBehind, lacking.length);
    }
    return mostBehind;
  }

  t.test('a slow one then sets the pace', async (t) => {
    const cluster = clusterFor(t, 3);
    const [slow] = cluster.bookies as Three;
    t.equal(await writeWith(cluster, () => Object.assign(slow, { journalMs: 600 })), 32);
    t.same(cluster.logger.lines, []);
  });

  t.test('a frozen one is given up after a second', async (t) => {
    const cluster = clusterFor(t, 3);
    const [frozen] = cluster.bookies as Three;
    t.equal(await writeWith(cluster, () => Object.assign(frozen, { isFrozen: true })), 32);
    t.ok(cluster.time.nowMs() < 1500);
    t.match(cluster.logger.lines, [{ level: 'warn', fields: { bookie: frozen.id, reason: /sent nothing/ } }]);
  });
});

t.test('recovery is quick with a bookie frozen, however much was appended at once', async (t) => {
  for (const [ackQuorum, limitMs] of [
    [2, 100],
    [3, 1200],
  ] as const) {
    const cluster = clusterFor(t, 4);
    const ledger = await newLedger(await cluster.openStore({ ackQuorum }));
    await appendMany(ledger, 2000, 1);
    const next = await cluster.openStore();
    const [frozen, healthy] = cluster.ensembleOf(ledger.id) as Three;
    frozen.isFrozen = true;
    const requestsBefore = healthy.requestCount;
    const tookMs = await simulatedMs(cluster, async () => t.equal(await next.recover(ledger.id), 2000));
    t.ok(tookMs < limitMs, `${tookMs} ms with an ack quorum of ${ackQuorum}`);
    t.ok(healthy.requestCount - requestsBefore < 800, 'only the tail is read and written');
    t.ok(await holdsExactly(next, [ledger]));
  }
});

t.test('the next owner restores the copies that a dead writer owed', async (t) => {
  const cluster = clusterFor(t, 3);
  const ledger = await newLedger(await cluster.openStore());
  for (let count = 0; count < 20; count++) await ledger.append(10);
  const [behind] = cluster.bookies as Three;
  for (let entryId = 7; entryId < 20; entryId++) behind.put(ledger.id, entryId, undefined);
  t.equal(await (await cluster.openStore()).recover(ledger.id), 20);
  await cluster.time.sleep(2000);
  t.equal(fewestCopies(cluster, ledger.id, 20), 3);
  t.match(cluster.logger.lines, [{ message: 'the bookies have caught up', fields: { copies: 12 } }]);
});

t.test('a writer is stopped although the bookies have forgotten their fences in a crash', async (t) => {
  const cluster = clusterFor(t, 3);
  const ledger = await newLedger(await cluster.openStore());
  for (const bookie of cluster.bookies) bookie.journalMs = 1000;
  t.equal(await (await cluster.openStore()).recover(ledger.id), 0);
  for (const bookie of cluster.bookies) {
    bookie.crash();
    cluster.start(bookie);
  }
  await cluster.time.sleep(5000);
  await t.rejects(ledger.append(10), { code: 'FENCED' });
});

t.test('an idle writer that someone else has fenced can sync and close, but not append', async (t) => {
  const cluster = clusterFor(t, 3);
  const [owner, other] = [await cluster.openStore(), await cluster.openStore()];
  const [closing, appending] = [await newLedger(owner), await newLedger(owner)];
  for (const ledger of [closing, appending]) {
    await appendMany(ledger, 3);
    t.equal(await other.recover(ledger.id), 3);
    await t.resolves(ledger.writer.sync());
  }
  await t.resolves(closing.writer.close());
  await t.rejects(appending.append(10), { code: 'FENCED' });
  await t.rejects(appending.writer.close(), { code: 'FENCED' });
});

t.test('a ledger that was recovered before it was created stays forbidden after its deletion', async (t) => {
  const cluster = clusterFor(t, 3);
  const [owner, next] = [await cluster.openStore(), await cluster.openStore()];
  const id = await owner.allocateId();
  t.equal(await next.recover(id), 0);
  await next.delete(id);
  await t.rejects(owner.create(id), { code: 'FENCED' });
  t.equal(cluster.metadataOf(id), undefined);
});
