import t from 'tap';
import { MemoryLedgerStore } from '../ledger/memory/memory-ledger-store.ts';
import { Storage } from '../storage.ts';
import { CompactionRig, openRig } from './test-support/compaction-rig.ts';

t.test('compaction frees space in a memory store that is full', async (t) => {
  const rig = new CompactionRig();
  const storage = await Storage.open(
    { ledgers: new MemoryLedgerStore({ maxBytes: 4096 }), metadata: rig.metadata },
    {
      durability: 'fsync',
      cacheBytes: 0,
      transientBytes: 0,
      inFlight: { reserve() {}, release() {} },
      messageClock: rig.clock,
      livenessClock: rig.clock,
      logger: rig.logger,
    },
  );
  rig.log = await storage.logs.open('log', { ledgerBytes: 1 << 20 });
  const fill = async () => {
    for (let count = 0; count < 100; count++) await rig.write(['a=1']);
  };
  await t.rejects(fill(), { code: 'FULL' });
  await rig.log.roll();
  await rig.compact();
  await rig.settle();
  await rig.write(['b=1']);
  t.match(await rig.outline(), /^\d+:a=1 \d+:b=1$/);
});

t.test('a deletion up to an offset in a gap starts the log there, and no later', async (t) => {
  const rig = await openRig();
  await rig.ledger('a=1', 'b=1', 'b=2', 'b=3');
  await rig.ledger('b=4');
  await rig.compact({ segmentBytes: 1 });
  await rig.log.deleteBefore(2);
  t.same([rig.log.startOffset, await rig.outline()], [2, '4:b=4']);
  await rig.log.deleteBefore(4);
  t.same([rig.log.startOffset, rig.log.ledgers.length], [4, 1]);
});

t.test('a reader that still holds aborted records is told so for as long as their marker stays', async (t) => {
  const rig = await openRig();
  await rig.write(['a=1'], { producerId: 1 });
  await rig.end(1, false);
  await rig.write(['a=2'], { producerId: 1 });
  await rig.end(1, true);
  for (const record of ['b=1', 'b=2', 'b=3']) {
    await rig.ledger(record);
    await rig.compact();
  }
  t.equal(await rig.outline(), 'abort 2:a=2 commit 6:b=3');
  t.same(await rig.log.abortedBetween(0, 1), [{ producerId: 1, firstOffset: 0, lastOffset: 1 }]);
});
