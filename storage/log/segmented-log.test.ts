import fc from 'fast-check';
import t from 'tap';
import { background } from '../background-pacer.ts';
import { baseOffsetOf } from '../records/batch.ts';
import { batchOf, failing, readAll, StorageRig } from '../test-support/storage-rig.ts';
import { applyRetention } from './retention.ts';

const LARGE = { ledgerBytes: 1 << 30 };
const FOREVER = Number.POSITIVE_INFINITY;
const openLog = async (opening, options = LARGE) => (await opening).logs.open('log', options);
const ledgerStarts = (log) => log.ledgers.map((ledger) => ledger.baseOffset);

t.test('any mix of appends, rolls, restarts and kills reads back by offset and by time', async (t) => {
  const record = fc.record({ bytes: fc.constantFrom(0, 10, 3000, 20_000), timestampMs: fc.nat(50) });
  const step = fc.oneof(
    { weight: 6, arbitrary: fc.array(fc.array(record, { minLength: 1, maxLength: 3 }), { maxLength: 4 }) },
    fc.constantFrom('roll', 'restart', 'kill'),
  );
  const shape = fc.record({
    maxEntryBytes: fc.constantFrom(64, 5000, 1 << 20),
    cacheBytes: fc.constantFrom(0, 50_000),
    ledgerBytes: fc.constantFrom(1000, 200_000),
    readBytes: fc.constantFrom(1, 30_000),
  });
  const property = fc.asyncProperty(shape, fc.array(step, { maxLength: 14 }), async (shape, steps) => {
    const rig = new StorageRig({ maxEntryBytes: shape.maxEntryBytes, cacheBytes: shape.cacheBytes });
    let log = await openLog(rig.open(), shape);
    const model = [];
    for (const step of steps) {
      if (step === 'roll') await log.roll();
      else if (step === 'restart') log = await openLog(rig.restart(), shape);
      else if (step === 'kill') log = await openLog(rig.open(), shape);
      else {
        const appends = step.map((records) => {
          const expected = model.length;
          const values = records.map(({ bytes }, index) => `${expected + index}`.padEnd(bytes, '.'));
          model.push(...records.map(({ timestampMs }, index) => ({ timestampMs, value: values[index] })));
          const batch = batchOf(values, { timestampMs: records.map(({ timestampMs }) => timestampMs) });
          return log.append(batch).then(({ baseOffset }) => baseOffset === expected);
        });
        if (!(await Promise.all(appends)).every(Boolean)) return false;
      }
    }
    const expected = model.map(({ value }, offset) => `${offset}:${value}`);
    for (const offset of [0, model.length >> 1, model.length]) {
      if (`${await readAll(log, offset, shape.readBytes)}` !== `${expected.slice(offset)}`) return false;
    }
    for (const timestampMs of [0, 25, 45, 50, 51]) {
      const found = await log.findByTime(timestampMs);
      if ((found?.offset ?? -1) !== model.findIndex((each) => each.timestampMs >= timestampMs)) return false;
    }
    return log.endOffset === model.length && rig.inFlightBytes === 0;
  });
  await t.resolves(fc.assert(property, { seed: 1, numRuns: 120 }));
});

t.test('a read gives its first batch whole and the rest within the limit, cached or not', async (t) => {
  for (const cacheBytes of [0, 1 << 20]) {
    const log = await openLog(new StorageRig({ cacheBytes }).open(), { ledgerBytes: 500 });
    const size = batchOf(['x'.repeat(100), 'y']).length;
    for (let count = 0; count < 6; count++) await log.append(batchOf(['x'.repeat(100), 'y']));
    const starts = async (offset, maxBytes) => (await log.read(offset, maxBytes)).map(baseOffsetOf);
    t.same(await starts(3, 1), [2]);
    t.same(await starts(3, 4 * size - 1), [2, 4, 6]);
    t.same(await starts(12, size), []);
    await t.rejects(log.read(13, size), { code: 'OFFSET_OUT_OF_RANGE' });
  }
});

t.test('readers and watchers see nothing until the store has it', async (t) => {
  const rig = new StorageRig();
  const log = await openLog(rig.open());
  let finishWrite = () => {};
  let calls = 0;
  log.watch(() => calls++);
  rig.before = (operation) => operation === 'append' && new Promise((resolve) => (finishWrite = resolve));
  const appending = log.append(batchOf(['a']));
  await rig.settle();
  t.same([log.endOffset, calls, await readAll(log)], [0, 0, []]);
  t.ok(rig.inFlightBytes > 0);
  finishWrite();
  await appending;
  t.same([log.endOffset, calls, await readAll(log)], [1, 1, ['0:a']]);
});

t.test('recovery reads the last checkpoint and the tail, not the ledger', async (t) => {
  const rig = new StorageRig();
  const log = await openLog(rig.open());
  for (let count = 0; count < 410; count++) await log.append(batchOf([Buffer.alloc(100_000)]));
  let reads = 0;
  rig.before = (operation) => void (operation === 'read' && reads++);
  t.equal((await openLog(rig.open())).endOffset, 410);
  t.ok(reads <= 6, `${reads} reads of 1 MiB for a ledger of 41 MB`);
});

t.test('a power cut drops only the unsynced tail, and the epoch says where', async (t) => {
  const rig = new StorageRig({ maxEntryBytes: 64 });
  let log = await openLog(rig.open());
  await log.append(batchOf(['kept']), 'fsync');
  await log.append(batchOf(['lost', 'lost']), 'os');
  t.equal(log.epoch, 0);

  await rig.cutPower();
  t.equal(await rig.storage.logs.epochOf('log'), 1, 'known without opening the log');
  log = await openLog(rig.storage);
  await log.append(batchOf(['new', 'new', 'new']));
  await log.roll();
  await log.append(batchOf(['more']));
  t.same(await readAll(log), ['0:kept', '1:new', '2:new', '3:new', '4:more']);
  t.equal(log.epoch, 1, 'a roll keeps the epoch');
  t.same(
    [log.endOfEpoch(0), log.endOfEpoch(1)],
    [
      { epoch: 0, endOffset: 1 },
      { epoch: 1, endOffset: 5 },
    ],
  );
  t.same([log.endOfEpoch(2), log.endOfEpoch(-1)], [undefined, undefined]);
  t.same([log.clampToEpoch(0, 3), log.clampToEpoch(1, 3)], [1, 3]);
  t.equal((await openLog(rig.restart())).epoch, 2);
  t.equal((await openLog(rig.restart())).epoch, 2, 'an opening with no write uses up no epoch');
});

for (const operation of ['allocateId', 'commit', 'create', 'append', 'close']) {
  t.test(`after a failed ${operation} the log keeps what it acknowledged and goes on`, async (t) => {
    const rig = new StorageRig();
    const log = await openLog(rig.open(), { ledgerBytes: 1 });
    await log.append(batchOf(['a']));
    rig.before = failing(operation);
    await t.rejects(log.append(batchOf(['refused'])), { code: 'WRITE_FAILED' });
    t.same(await readAll(log), ['0:a']);
    rig.before = () => {};
    await log.append(batchOf(['b']));
    t.same(await readAll(await openLog(rig.open())), ['0:a', '1:b']);
    t.equal(rig.inFlightBytes, 0);
  });
}

t.test('a ledger is closed by age', async (t) => {
  const rig = new StorageRig();
  const log = await openLog(rig.open(), { ...LARGE, ledgerAgeMs: 1000 });
  for (const waitMs of [0, 999, 1, 0]) {
    rig.clock.advance(waitMs);
    await log.append(batchOf(['a']));
  }
  t.same(ledgerStarts(log), [0, 2]);
});

t.test('retention deletes whole ledgers from the front', async (t) => {
  const rig = new StorageRig();
  let log = await openLog(rig.open(), { ledgerBytes: 1 });
  for (const timestampMs of [100, 200, 900, 300, 1000]) await log.append(batchOf(['a'], { timestampMs }));
  const size = batchOf(['a']).length;

  await applyRetention(log, { retentionMs: 500, retentionBytes: FOREVER }, 1000);
  t.same(ledgerStarts(log), [2, 3, 4], 'an old ledger behind a young one stays');
  await t.rejects(log.read(1, 1), { code: 'OFFSET_OUT_OF_RANGE' });
  await applyRetention(log, { retentionMs: FOREVER, retentionBytes: 2 * size + 1 }, 1000);
  t.same(ledgerStarts(log), [2, 3, 4], 'never to below the size limit');
  await applyRetention(log, { retentionMs: FOREVER, retentionBytes: 2 * size }, 1000);
  t.same(ledgerStarts(log), [3, 4]);
  await applyRetention(log, { retentionMs: 500, retentionBytes: FOREVER }, 2000);
  log = await openLog(rig.restart());
  t.same([log.startOffset, log.endOffset, rig.ledgers.sizeBytes], [5, 5, 0], 'the open ledger expires too');
  t.match(await log.append(batchOf(['a'])), { baseOffset: 5 });
});

t.test('a ledger outlives the reads that are under way', async (t) => {
  const rig = new StorageRig({ cacheBytes: 0 });
  const log = await openLog(rig.open());
  await log.append(batchOf(['a']));
  await log.roll();
  let resume = () => {};
  const held = new Promise((resolve) => (resume = resolve));
  rig.before = (operation) => operation === 'read' && held;
  const reading = log.read(0, 1);
  await log.deleteLedgers(() => true);
  await rig.settle();
  resume();
  t.equal((await reading).length, 1);
  await rig.settle();
  t.equal(rig.ledgers.sizeBytes, 0);
});

t.test('a kill at any step of a rewrite or a deletion leaves the old state or the new, and no orphan', async (t) => {
  const outcomes = new Set();
  for (let steps = 0, finished = false; !finished; steps++) {
    const rig = new StorageRig();
    const log = await openLog(rig.open());
    for (const value of ['a', 'b', 'c']) await log.append(batchOf([value]));
    await log.roll();
    let left = steps;
    rig.before = () => left-- <= 0 && new Promise(() => {});
    log
      .rewrite(log.ledgers[0], (batch) => (baseOffsetOf(batch) === 1 ? [batch] : []))
      .then(() => rig.storage.deleteLogs([{ logId: 'log', cursors: [] }], []));
    await rig.settle();
    finished = left > 0;

    rig.before = () => {};
    await rig.open();
    await rig.settle();
    outcomes.add(`${await readAll(await openLog(rig.storage))}`);
    await rig.storage.deleteLogs([{ logId: 'log', cursors: [] }], []);
    await rig.storage.close();
    const keys = await Promise.all(
      ['logs', 'logs/log', 'unowned-ledgers', 'deleted-logs'].map((key) => rig.metadata.list(key)),
    );
    t.same([rig.ledgers.sizeBytes, keys.flat()], [0, []], `killed after ${steps} steps`);
  }
  t.same([...outcomes], ['0:a,1:b,2:c', '1:b', '']);
});

t.test('a ledger that is nearly full is synced a few times, and appends do not wait for that', async (t) => {
  const rig = new StorageRig({ durability: 'os' });
  const log = await openLog(rig.open(), { ledgerBytes: 6 << 20 });
  const syncedAtKib = [];
  rig.before = (operation) => {
    if (operation !== 'sync') return undefined;
    syncedAtKib.push(log.ledgers[0].totals.sizeBytes >> 10);
    return new Promise(() => {});
  };
  while (log.ledgers.length < 2) await log.append(batchOf(['x'.repeat(16_000)]));
  t.equal(syncedAtKib.length, 2);
  t.ok(syncedAtKib[0] > 5000 && syncedAtKib[1] > 5900, 'with a sixth left, and with a sixth of that');
});

t.test('an append counts as live traffic only if a reader waits for it', async (t) => {
  const noted = t.capture(background, 'noteAppend');
  const log = await openLog(new StorageRig().open());
  await log.append(batchOf(['unread']));
  log.watch(() => {});
  await log.append(batchOf(['awaited']));
  t.same(
    noted().map(({ args }) => args[1]),
    [false, true],
  );
});
