import t, { type Test } from 'tap';
import { clusterFor, type Three } from '../../storage/ledger/bookkeeper/test-support/rig.ts';
import { putJson } from '../../storage/metadata/json.ts';
import { Storage } from '../../storage/storage.ts';
import { SharedMemoryStores } from '../../storage/test-support/shared-memory-stores.ts';
import { batchOf, readAll } from '../../storage/test-support/storage-rig.ts';
import { epochKey } from './records.ts';
import { Tenure } from './tenure.ts';

/** A log with one record, in a tenure over simulated bookies, and one of the bookies that have it. */
async function idleLog(t: Test, bookieCount: number) {
  const cluster = clusterFor(t, bookieCount);
  const client = new SharedMemoryStores().connect();
  await client.metadata.commit([putJson(epochKey(0), 0)]);
  const tenure = new Tenure(0, 0, { ...client, ledgers: await cluster.openStore(), close: async () => {} }, () => {});
  const storage = await Storage.open(tenure, {
    durability: 'fsync',
    cacheBytes: 0,
    transientBytes: 0,
    inFlight: { reserve: () => {}, release: () => {} },
    messageClock: cluster.time,
    livenessClock: cluster.time,
    logger: cluster.logger,
  });
  const log = await storage.logs.open('orders', { ledgerBytes: 1 << 20 });
  await log.append(batchOf(['before']));
  const { ledgerId } = log.ledgers[0];
  const [bookie] = cluster.ensembleOf(ledgerId) as Three;
  const closeAsAutoRecovery = async () => {
    await cluster.time.sleep(30_000);
    await (await cluster.openStore()).recover(ledgerId);
  };
  return { cluster, log, bookie, closeAsAutoRecovery };
}

for (const [fault, bookieCount] of [
  ['dies', 4],
  ['dies with no spare', 3],
  ['freezes', 4],
  ['dies and returns', 4],
] as const) {
  t.test(`no append fails after a bookie ${fault}, and AutoRecovery closes the idle ledger`, async (t) => {
    const { cluster, log, bookie, closeAsAutoRecovery } = await idleLog(t, bookieCount);
    if (fault === 'freezes') bookie.isFrozen = true;
    else bookie.crash();
    cluster.unregister(bookie);
    await closeAsAutoRecovery();
    if (fault === 'dies and returns') cluster.start(bookie);
    await cluster.time.sleep(5000);
    await Promise.all(['a', 'b', 'c'].map((value) => log.append(batchOf([value]))));
    t.same(await readAll(log), ['0:before', '1:a', '2:b', '3:c']);
  });
}

t.test('nor does closing that ledger', async (t) => {
  const { log, bookie, closeAsAutoRecovery } = await idleLog(t, 4);
  bookie.crash();
  await closeAsAutoRecovery();
  await log.roll();
  t.match(log.ledgers, [{ open: false, totals: { endOffset: 1 } }]);
});

t.test('a ledger that nobody has closed is kept while its bookie is away', async (t) => {
  const { cluster, log, bookie } = await idleLog(t, 3);
  bookie.crash();
  for (const value of ['a', 'b', 'c']) {
    await cluster.time.sleep(10_000);
    await log.append(batchOf([value]));
  }
  t.equal(log.ledgers.length, 1);
});
