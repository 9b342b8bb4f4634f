import t from 'tap';
import { background } from '../background-pacer.ts';
import { deferred } from '../deferred.ts';
import { PRODUCER_EXPIRY_MS } from '../log/producer-table.ts';
import { Codec, codecOf } from '../records/batch.ts';
import { LogCleaner } from './log-cleaner.ts';
import { openRig, POLICY } from './test-support/compaction-rig.ts';
import { MAX_TOMBSTONE_GROUPS } from './tombstone-ages.ts';

t.test('the open ledger is left alone, closed ones are merged, and a restart redoes nothing', async (t) => {
  const rig = await openRig();
  await rig.write(['a=1', 'b=1'], { codec: Codec.lz4 });
  await rig.ledger('c=1');
  await rig.ledger('a=2', 'c=2');
  await rig.write(['b=2']);
  t.equal(await rig.compact({ maxKeys: 2 }), 2);
  t.equal(await rig.outline(), '1:b=1 3:a=2 4:c=2 5:b=2');
  t.same([rig.log.ledgers.length, codecOf((await rig.batches())[0])], [2, Codec.lz4]);
  await rig.log.roll();
  await rig.compact();
  await rig.restart();
  t.equal(await rig.compact(), 0);
});

t.test('ledgers are merged only within the size and the retention time', async (t) => {
  for (const policy of [{ segmentBytes: 150 }, { retentionMs: 150 }]) {
    const rig = await openRig();
    for (const key of 'abcd') {
      await rig.ledger(`${key}=1`);
      rig.clock.advance(100);
    }
    await rig.compact(policy);
    t.same(
      rig.log.ledgers.map(({ baseOffset }) => baseOffset),
      [0, 2],
    );
  }
});

t.test('a tombstone stays for its time from when it was first compacted, across restarts', async (t) => {
  const rig = await openRig();
  await rig.ledger('a=1', 'b=1', 'a');
  rig.clock.advance(5000);
  await rig.compact();
  rig.clock.advance(999);
  await rig.restart();
  await rig.ledger('b');
  await rig.compact();
  t.equal(await rig.outline(), '2:a 3:b');
  rig.clock.advance(1);
  await rig.compact();
  t.equal(await rig.outline(), '3:b');
  rig.clock.advance(999);
  await rig.compact();
  t.equal(await rig.outline(), 'empty<4');
  t.same([await rig.compact(), await rig.log.findLatestTimestamp()], [0, undefined]);
});

t.test('however many runs leave tombstones, the stored progress is bounded and none goes early', async (t) => {
  const rig = await openRig();
  for (let run = 0; run < 100; run++) {
    await rig.ledger(`key${run}`);
    await rig.compact();
    rig.clock.advance(1);
  }
  t.equal(rig.log.compaction.tombstones.length, MAX_TOMBSTONE_GROUPS);
  rig.clock.advance(950);
  await rig.compact();
  t.ok([49, 50, 51, 52].includes((await rig.records()).length));
});

t.test('the dirty ratio and the lags decide when a run starts', async (t) => {
  const rig = await openRig();
  await rig.ledger('a=1', 'b=1', 'c=1');
  await rig.compact();
  await rig.ledger('a=2');
  rig.clock.advance(100);
  await rig.ledger('b=2');
  t.equal(await rig.compact({ minCleanableDirtyRatio: 0.4, maxCompactionLagMs: 101 }), 0);
  t.equal(await rig.compact({ minCompactionLagMs: 101 }), 0);
  await rig.compact({ minCompactionLagMs: 100 });
  t.equal(await rig.outline(), '1:b=1 2:c=1 3:a=2 4:b=2');
  rig.clock.advance(50);
  await rig.compact({ minCleanableDirtyRatio: 1, maxCompactionLagMs: 50 });
  t.equal(await rig.outline(), '2:c=1 3:a=2 4:b=2');
});

t.test('a marker outlives its records by the retention time, and a producer its last batch', async (t) => {
  const rig = await openRig();
  await rig.write(['a=1'], { producerId: 1 });
  await rig.end(1, true);
  await rig.write(['a=2'], { producerId: 1 });
  await rig.end(1, false);
  await rig.write(['b=1'], { producerId: 1 });
  await rig.end(1, true);
  await rig.ledger('b=2');
  await rig.compact();
  t.equal(await rig.outline(), '0:a=1 commit abort empty<5 commit 6:b=2');
  rig.clock.advance(999);
  t.equal(await rig.compact(), 0);
  rig.clock.advance(1);
  await rig.compact();
  t.equal(await rig.outline(), '0:a=1 commit empty<5 commit 6:b=2');
  t.same(await rig.log.abortedBetween(0, 7), []);

  rig.clock.advance(PRODUCER_EXPIRY_MS);
  await rig.ledger('a=3');
  await rig.compact();
  t.equal(await rig.outline(), 'commit commit 6:b=2 7:a=3');
});

t.test('a power cut does not reopen a transaction whose records replaced others', async (t) => {
  const rig = await openRig();
  await rig.write(['a=1']);
  await rig.write(['a=2'], { producerId: 1 });
  await rig.log.roll();
  t.equal(await rig.compact(), 0);
  await rig.end(1, true, 'os');
  await rig.compact();
  await rig.cutPower();
  t.equal(await rig.outline(), '1:a=2 commit');
});

t.test('a deletion does not wait for a run, and is not undone by it', async (t) => {
  const rig = await openRig();
  await rig.ledger('a=1');
  await rig.ledger('b=1');
  let pauses = 0;
  const pause = () => (++pauses === 4 ? rig.log.deleteBefore(1) : undefined);
  await t.rejects(rig.compact({ pause }), { code: 'OFFSET_OUT_OF_RANGE' });
  await rig.compact();
  await rig.settle();
  t.same([await rig.outline(), await rig.metadata.list('unowned-ledgers')], ['1:b=1', []]);
});

t.test('a run ends quietly on a stop, a change of policy or the deletion of its log', async (t) => {
  for (const reason of ['stop', 'policy', 'close']) {
    const rig = await openRig();
    await rig.ledger('a=1', 'a=2');
    const cleaner = new LogCleaner(rig.clock, rig.logger);
    let policy = POLICY;
    rig.before = (operation) => {
      if (operation !== 'create') return;
      if (reason === 'policy') policy = undefined;
      else void (reason === 'stop' ? cleaner.stop() : rig.log.close());
    };
    await cleaner.visit(rig.log, () => policy);
    await cleaner.drained();
    await rig.restart();
    t.same([await rig.outline(), rig.logger.lines], ['0:a=1 1:a=2', []], reason);
  }
});

t.test('a failed run is reported, and the next succeeds', async (t) => {
  const rig = await openRig();
  await rig.ledger('a=1', 'a=2');
  const cleaner = new LogCleaner(rig.clock, rig.logger);
  for (const failed of ['append', 'none']) {
    rig.before = (operation) => (operation === failed ? Promise.reject(new Error('no space')) : undefined);
    await cleaner.visit(rig.log, () => POLICY);
    await cleaner.drained();
  }
  t.match(rig.logger.lines, [{ message: 'could not compact a log' }, { message: 'compacted a log' }]);
  t.equal(await rig.outline(), '1:a=2');
});

t.test('beside live traffic a run takes small steps, to the same end', async (t) => {
  const rig = await openRig({ maxEntryBytes: 50_000, cacheBytes: 0 });
  const value = (index) => String(index % 10).repeat(90_000);
  await rig.ledger(...Array.from({ length: 11 }, (_, index) => `${index % 4}=${value(index)}`));
  t.intercept(background, 'isPacing', { value: true });
  let reads = 0;
  rig.before = (operation) => void (operation === 'read' && reads++);
  const cleaner = new LogCleaner(rig.clock, rig.logger);
  await cleaner.visit(rig.log, () => POLICY);
  await cleaner.drained();
  t.ok(reads >= 8, 'a megabyte is mapped and copied in four reads or more each');
  const texts = (await rig.records()).map(({ text }) => text);
  t.ok(texts.join() === [7, 8, 9, 10].map((index) => `${index % 4}=${value(index)}`).join());
});

t.test('a run stops resting for live traffic once its log outgrows it', async (t) => {
  t.intercept(background, 'isPacing', { value: true });
  const rests = t.capture(background, 'rest');
  const hasRested = async (laterRecords) => {
    const rig = await openRig({ cacheBytes: 0 });
    await rig.ledger('a=1', 'a=2', 'a=3', 'a=4');
    const growth = deferred();
    rig.before = (operation) => (operation === 'read' ? growth.promise : undefined);
    const cleaner = new LogCleaner(rig.clock, rig.logger);
    await cleaner.visit(rig.log, () => POLICY);
    await rig.write(laterRecords);
    growth.resolve();
    await cleaner.drained();
    t.match(await rig.outline(), /^3:a=4 4:b=1/);
    return rests().length > 0;
  };
  t.same([await hasRested(['b=1', 'b=2']), await hasRested(['b=1', 'b=2', 'b=3'])], [true, false]);
});
