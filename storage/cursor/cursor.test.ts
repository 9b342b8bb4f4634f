import fc from 'fast-check';
import t from 'tap';
import { deferred } from '../deferred.ts';
import { encodeNumbers, NumberReader } from '../number-list.ts';
import { batchOf, failing, StorageRig } from '../test-support/storage-rig.ts';
import { RangeSet } from './range-set.ts';

async function openCursor(opening) {
  const storage = await opening;
  const log = await storage.logs.open('log', { ledgerBytes: 1 << 30 });
  return { log, cursor: (await storage.cursors(0)).open(log, 'name') };
}

const fill = (log, count, durability = 'fsync') => log.append(batchOf(Array(count).fill('')), durability);
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

t.test('a range set agrees with a plain set', (t) => {
  const edits = fc.array(fc.tuple(fc.constantFrom('add', 'delete'), fc.nat(30), fc.nat(6)), { size: 'medium' });
  const property = fc.property(edits, fc.constantFrom(1, 2, 3, 256), (edits, rangesPerChunk) => {
    const ranges = new RangeSet(rangesPerChunk);
    const plain = new Set();
    for (const [edit, start, length] of edits) {
      ranges[edit](start, start + length);
      for (const step of upTo(length)) plain[edit](start + step);
    }
    return (
      ranges.size === plain.size &&
      ranges.rangeCount === [...plain].filter((value) => !plain.has(value - 1)).length &&
      ranges.end === Math.max(-1, ...plain) + 1 &&
      [...ranges.ranges()].flat().join() ===
        upTo(40)
          .filter((at) => plain.has(at) !== plain.has(at - 1))
          .join() &&
      upTo(40).every(
        (value) =>
          ranges.has(value) === plain.has(value) &&
          ranges.nextMissing(value) === upTo(41).find((next) => next >= value && !plain.has(next)) &&
          ranges.nextPresent(value) === upTo(41).find((next) => next >= value && plain.has(next)) &&
          ranges.countIn(value, value + 5) === upTo(5).filter((step) => plain.has(value + step)).length,
      )
    );
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 600 }));
  t.end();
});

t.test('stored numbers read back, and a cut or newer list is refused', (t) => {
  const numbers = [0, 63, 64, -1, -64, 2 ** 32, Number.MAX_SAFE_INTEGER, Number.MIN_SAFE_INTEGER, 2 ** 63];
  const reader = new NumberReader(encodeNumbers(numbers), 'the list');
  t.same(
    numbers.map(() => reader.next()),
    numbers,
  );
  t.throws(() => reader.next(), { code: 'CORRUPT' });
  t.equal(encodeNumbers([1, -1, 300]).toString('hex'), '0141ac04');
  t.throws(() => new NumberReader(encodeNumbers([2]), 'the list').expectVersion(1), /the list has format version 2/);
  t.end();
});

t.test('scattered acknowledgements all survive, through deltas and snapshots', async (t) => {
  const rig = new StorageRig();
  let { log, cursor } = await openCursor(rig.open());
  await fill(log, 60_000);
  const acknowledged = new Set();
  for (let step = 0; step < 30_000; step++) {
    const offset = (step * 7919) % 60_000;
    cursor.acknowledge(offset, offset + 1);
    acknowledged.add(offset);
    if (step % 100 === 99) await cursor.save();
    if (step % 10_000 === 9999) ({ cursor } = await openCursor(rig.cutPower()));
  }
  t.same(
    upTo(60_000).filter((offset) => cursor.isAcknowledged(offset) !== acknowledged.has(offset)),
    [],
  );

  cursor.acknowledge(0, 60_000);
  await cursor.save();
  t.equal([...(await rig.storage.stateLog('cursors', 0)).entries()].length, 1, 'a snapshot removes its deltas');
});

t.test('acknowledgements are stored unasked, and again after a failed write', async (t) => {
  const rig = new StorageRig();
  const { log, cursor } = await openCursor(rig.open());
  await fill(log, 100);
  rig.before = failing('append');
  for (const step of upTo(40)) cursor.acknowledge(2 * step, 2 * step + 1);
  await rig.settle();
  rig.before = () => {};
  rig.clock.advance(1000);
  await rig.settle();
  t.equal((await openCursor(rig.open())).cursor.acknowledgedCount, 40);
});

t.test('a cursor does not skip the records that reuse the offsets of a lost tail', async (t) => {
  const rig = new StorageRig();
  let { log, cursor } = await openCursor(rig.open());
  await fill(log, 2);
  await fill(log, 3, 'os');
  cursor.acknowledge(0, 5);
  await cursor.sync();

  ({ log } = await openCursor(rig.cutPower()));
  await fill(log, 10);
  ({ cursor } = await openCursor(rig.open()));
  t.same([cursor.floor, cursor.acknowledgedCount], [2, 2]);
});

t.test('a record is never called new after it may have been delivered', async (t) => {
  const rig = new StorageRig();
  let { log, cursor } = await openCursor(rig.open());
  const deliver = async (offset) => {
    await cursor.beforeDelivering(offset);
    return cursor.recordDelivery(offset);
  };
  await fill(log, 20_000);
  t.same([await deliver(0), await deliver(0), await deliver(1)], [0, 1, 0]);

  ({ cursor } = await openCursor(rig.restart()));
  t.same([await deliver(0), await deliver(1), await deliver(2)], [2, 1, 0], 'a clean restart is exact');

  ({ cursor } = await openCursor(rig.cutPower()));
  t.same([await deliver(2), await deliver(19_999)], [1, 0], 'a crash errs only near the position');
});

t.test('deleting a log removes its cursor', async (t) => {
  const rig = new StorageRig();
  const { log, cursor } = await openCursor(rig.open());
  await fill(log, 2);
  cursor.acknowledge(0, 1);
  await cursor.save();
  await rig.storage.deleteLogs([{ logId: 'log', cursors: [{ bundle: 0, name: 'name' }] }], []);
  await rig.settle();
  cursor.acknowledge(1, 2);
  t.same([...(await (await rig.restart()).stateLog('cursors', 0)).entries()], []);
});

t.test('a removal waits for the disk, and acknowledgements do not wait behind it', async (t) => {
  const rig = new StorageRig({ durability: 'os' });
  const { log, cursor } = await openCursor(rig.open());
  const cursors = await rig.storage.cursors(0);
  await fill(log, 2);
  cursors.open(log, 'doomed').acknowledge(0, 1);
  await cursor.save();
  const disk = deferred<void>();
  rig.before = (operation) => (operation === 'sync' ? disk.promise : undefined);
  let isRemoved = false;
  const removal = cursors.remove('log', 'doomed').then(() => {
    isRemoved = true;
  });
  cursor.acknowledge(0, 1);
  await cursor.save();
  await rig.settle();
  t.notOk(isRemoved);
  disk.resolve();
  await removal;
  const reopened = await openCursor(rig.cutPower());
  t.equal((await rig.storage.cursors(0)).open(reopened.log, 'doomed').acknowledgedCount, 0);
});
