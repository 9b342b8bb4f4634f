import t from 'tap';
import { MemoryLedgerStore } from '../ledger/memory/memory-ledger-store.ts';
import { baseOffsetOf } from '../records/batch.ts';
import { batchOf, failing, readAll, StorageRig } from '../test-support/storage-rig.ts';
import { applyRetention } from './retention.ts';

const LARGE = { ledgerBytes: 1 << 30 };
const openLog = async (opening, options = LARGE) => (await opening).logs.open('log', options);

/** Holds up the next such operation until the result is called. */
function holdNext(rig, held) {
  let release = () => {};
  const released = new Promise((resolve) => (release = resolve));
  rig.before = (operation) => {
    if (operation !== held) return undefined;
    rig.before = () => {};
    return released;
  };
  return release;
}

t.test('a rewrite that runs out of room at any point leaves the old ledger in place', async (t) => {
  const outcomes = new Set();
  for (let maxBytes = 400; maxBytes < 600; maxBytes += 10) {
    const rig = new StorageRig({ cacheBytes: 0 });
    rig.ledgers = new MemoryLedgerStore({ maxBytes });
    const log = await openLog(rig.open());
    for (const value of ['a', 'b', 'c']) await log.append(batchOf([value]));
    await log.roll();
    const outcome = await log
      .rewrite(log.ledgers[0], (batch) => (baseOffsetOf(batch) === 1 ? [batch] : []))
      .catch((error) => error.code);
    outcomes.add(`${outcome ?? 'rewritten'} ${await readAll(log).catch((error) => error.message)}`);
  }
  t.same([...outcomes], ['FULL 0:a,1:b,2:c', 'rewritten 1:b']);
});

t.test('retention does not delete records that arrived after it judged their ledger', async (t) => {
  const rig = new StorageRig();
  const log = await openLog(rig.open());
  await log.append(batchOf(['old'], { timestampMs: 1 }));
  await log.roll();
  const release = holdNext(rig, 'read');
  const rewriting = log.rewrite(log.ledgers[0], (batch) => [batch]);
  await log.append(batchOf(['old'], { timestampMs: 1 }));
  // An expired record reaches the next ledger just as the roll returns.
  const roll = log.roll.bind(log);
  log.roll = () => roll().then(() => log.append(batchOf(['old'], { timestampMs: 1 })));
  const retaining = applyRetention(log, { retentionMs: 10, retentionBytes: Number.POSITIVE_INFINITY }, 1000);
  await rig.settle();
  await log.append(batchOf(['fresh'], { timestampMs: 1000 }));
  await roll();
  release();
  await Promise.all([rewriting, retaining]);
  t.ok((await readAll(log)).includes('3:fresh'));
});

t.test('retention leaves no hole where a ledger was rewritten after it was judged', async (t) => {
  const rig = new StorageRig();
  const log = await openLog(rig.open(), { ledgerBytes: 1 });
  for (const timestampMs of [1, 1, 1000]) await log.append(batchOf(['a'], { timestampMs }));
  await Promise.all([
    log.rewrite(log.ledgers[0], (batch) => [batch]),
    applyRetention(log, { retentionMs: 10, retentionBytes: Number.POSITIVE_INFINITY }, 1000),
  ]);
  t.same([log.startOffset, await readAll(log)], [2, ['2:a']]);
});

t.test('a read that deletion overtakes answers CLOSED', async (t) => {
  const rig = new StorageRig({ cacheBytes: 0 });
  const log = await openLog(rig.open(), { ledgerBytes: 1 });
  for (const value of ['a', 'b', 'c']) await log.append(batchOf([value]));
  const release = holdNext(rig, 'read');
  const reading = log.read(0, 1 << 20);
  await rig.storage.deleteLogs([{ logId: 'log', cursors: [] }], []);
  await rig.settle();
  release();
  await t.rejects(reading, { code: 'CLOSED' });
});

t.test('a log cannot be opened while it is being deleted', async (t) => {
  const rig = new StorageRig();
  await (await openLog(rig.open())).append(batchOf(['a']));
  const { logs } = await rig.restart();
  const release = holdNext(rig, 'commit');
  const deleting = logs.delete('log');
  await rig.settle();
  await t.rejects(logs.open('log', LARGE), { code: 'CLOSED' });
  release();
  await t.resolves(deleting);
  await rig.settle();
  t.equal(rig.ledgers.sizeBytes, 0);
});

t.test('recovery from a failed write is not upset by the deletion of the ledger that it reads', async (t) => {
  const rig = new StorageRig();
  const log = await openLog(rig.open());
  await log.append(batchOf(['old']));
  await log.roll();
  rig.before = failing('append');
  await t.rejects(log.append(batchOf(['failed'])));
  const release = holdNext(rig, 'read');
  const appending = log.append(batchOf(['new']));
  await rig.settle();
  await log.deleteLedgers(() => true);
  await rig.settle();
  release();
  await appending;
  t.same(await readAll(log), ['1:new']);
});
