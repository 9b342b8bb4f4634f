import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { Codec } from '../../../storage/records/batch.ts';
import { readAnyRecords } from '../../../storage/records/record-reader.ts';
import { batchOf } from '../../../storage/test-support/storage-rig.ts';
import { claim, SubscriptionsRig } from '../test-support/subscriptions-rig.ts';

/** One durable subscription, beside plain sets that say what it may do. */
class Model {
  rig = new SubscriptionsRig({ cacheBytes: 600 });
  backlog;
  /** By offset, the values that are committed or in an open transaction. */
  written = new Map();
  /** By producer, the offsets of its open transaction. */
  transactions = new Map();
  acknowledged = new Set();
  /** Acknowledged since the last flush, and after a crash in doubt. */
  unflushed = new Set();
  inDoubt = new Set();
  held = new Set();
  deliveries = new Map();
  hasRestarted = false;
  serial = 0;

  async start() {
    this.rig.options = { cacheBytes: 4000 };
    await this.rig.open();
    this.backlog = await this.rig.subscribe();
  }

  /** The committed offsets that the log still has. */
  async stored() {
    const { log } = this.rig;
    const records = (await Promise.all((await this.rig.batches()).map(readAnyRecords))).flat();
    return records
      .map(({ offset }) => offset)
      .filter((offset) => this.written.has(offset) && offset >= log.startOffset && offset < log.stableOffset);
  }

  async wanted() {
    return (await this.stored()).filter((offset) => !this.acknowledged.has(offset) && !this.inDoubt.has(offset));
  }

  async ready() {
    return (await this.wanted()).filter((offset) => !this.held.has(offset));
  }

  pickHeld(choice) {
    return [...this.held][choice % this.held.size];
  }

  noteAcknowledged(offset) {
    this.held.delete(offset);
    if (!this.acknowledged.has(offset)) this.unflushed.add(offset);
    this.acknowledged.add(offset);
  }

  async write(choice, producerId = undefined) {
    const values = Array.from({ length: 1 + (choice % 3) }, () => String(this.serial++));
    const records = values.map((value) => `k${(Number(value) * 7) % 5}=${value}`);
    const codec = choice % 4 === 0 ? Codec.snappy : Codec.none;
    const { baseOffset } = await this.rig.write(records, { codec, producerId });
    for (const [index, value] of values.entries()) this.written.set(baseOffset + index, value);
    return values.map((_, index) => baseOffset + index);
  }

  async writeInTransaction(choice) {
    const id = choice % 2;
    this.transactions.set(id, [...(this.transactions.get(id) ?? []), ...(await this.write(choice >> 1, id))]);
  }

  async endTransaction(choice) {
    const [id, committed] = [choice % 2, choice % 3 > 0];
    await this.rig.end(id, committed);
    if (!committed) for (const offset of this.transactions.get(id) ?? []) this.written.delete(offset);
    this.transactions.delete(id);
  }

  async claim() {
    const [lowest = Number.POSITIVE_INFINITY] = await this.ready();
    const [record] = await claim(this.backlog, 1);
    assert.ok((record?.offset ?? Number.POSITIVE_INFINITY) <= lowest, `${lowest} was skipped`);
    if (!record) return false;
    const { offset } = record;
    assert.equal(String(record.value), this.written.get(offset));
    assert.ok(offset >= this.rig.log.startOffset && offset < this.rig.log.stableOffset);
    assert.ok(!this.acknowledged.has(offset) && !this.held.has(offset), `${offset} is not ready`);
    this.inDoubt.delete(offset);
    this.held.add(offset);
    return true;
  }

  deliver(choice) {
    const offset = this.pickHeld(choice);
    if (offset === undefined) return;
    const [earlier, counted] = [this.deliveries.get(offset) ?? 0, this.backlog.recordDelivery(offset)];
    if (!this.hasRestarted) assert.equal(counted, earlier);
    else if (earlier > 0) assert.ok(counted > 0, `${offset} was called new`);
    this.deliveries.set(offset, earlier + 1);
  }

  acknowledge(choice) {
    const offset = this.pickHeld(choice);
    if (offset === undefined) return;
    this.backlog.acknowledge(offset);
    this.noteAcknowledged(offset);
  }

  acknowledgeRange(choice) {
    const start = choice % (this.rig.log.endOffset + 1);
    this.backlog.acknowledgeRange(start, start + 3);
    for (let offset = start; offset < Math.min(start + 3, this.rig.log.stableOffset); offset++)
      this.noteAcknowledged(offset);
  }

  release(choice) {
    const offset = this.pickHeld(choice);
    if (this.held.delete(offset)) this.backlog.release(offset);
  }

  async flush() {
    await this.backlog.flush();
    this.unflushed.clear();
  }

  async seek(choice) {
    const position = Math.max(choice % (this.rig.log.endOffset + 1), this.rig.log.startOffset);
    await this.backlog.seek(position);
    this.acknowledged = new Set(Array(position).keys());
    for (const forgotten of [this.unflushed, this.inDoubt, this.held, this.deliveries]) forgotten.clear();
  }

  async compact() {
    await this.rig.log.roll();
    this.rig.clock.advance(2000);
    await this.rig.compact({ segmentBytes: 300 });
  }

  async sweep() {
    const wanted = await this.wanted();
    await this.rig.log.roll();
    await this.rig.sweep();
    assert.deepEqual(await this.wanted(), wanted, 'retention took what was wanted');
  }

  async deleteRecords(choice) {
    const { log } = this.rig;
    await log.deleteBefore(Math.min(log.startOffset + (choice % 4), log.stableOffset));
  }

  async reopen() {
    this.backlog.close();
    this.held.clear();
    this.backlog = await this.rig.subscribe('latest');
  }

  async restart() {
    await this.rig.stop();
    await this.rig.open();
    this.hasRestarted = true;
    await this.reopen();
  }

  /** First consumes a record that is not on disk, whose offset the next write takes again. */
  async cutPower(choice) {
    const { log } = this.rig;
    if (choice % 2 === 0) {
      const { baseOffset } = await log.append(batchOf(['lost']), 'os');
      this.backlog.acknowledgeRange(baseOffset, baseOffset + 1);
      await this.flush();
    }
    await this.rig.cutPower();
    assert.ok(choice % 2 === 1 || this.rig.log.endOffset < log.endOffset);
    for (const offset of this.unflushed) {
      this.acknowledged.delete(offset);
      this.inDoubt.add(offset);
    }
    this.unflushed.clear();
    this.hasRestarted = true;
    if (choice % 4 === 0) await this.write(choice);
    await this.reopen();
  }

  async check() {
    for (const offset of this.held) if (offset < this.rig.log.startOffset) this.held.delete(offset);
    const ready = await this.ready();
    assert.ok(this.backlog.readyCount >= ready.length, 'the ready count is too low');
    assert.equal(this.backlog.unacknowledgedCount, this.held.size);
  }

  async drain() {
    for (const id of [...this.transactions.keys()]) await this.endTransaction(id);
    while (await this.claim()) await this.check();
    while (this.held.size > 0) this.acknowledge(0);
    assert.deepEqual([this.backlog.readyCount, this.backlog.floor], [0, this.rig.log.endOffset]);
    assert.deepEqual(this.rig.logger.lines, []);
  }
}

const WEIGHTS = {
  write: 5,
  writeInTransaction: 4,
  endTransaction: 3,
  claim: 12,
  deliver: 6,
  acknowledge: 4,
  release: 3,
  acknowledgeRange: 1,
  flush: 1,
  seek: 1,
  compact: 1,
  sweep: 1,
  deleteRecords: 1,
  reopen: 1,
};

function checkModel(weights, seed) {
  const action = fc.oneof(
    ...Object.entries(weights).map(([name, weight]) => ({ weight, arbitrary: fc.constant(name) })),
  );
  const steps = fc.array(fc.tuple(action, fc.nat(1000)), { maxLength: 120, size: 'max' });
  const property = fc.asyncProperty(steps, async (steps) => {
    const model = new Model();
    await model.start();
    for (const [name, choice] of steps) {
      await model[name](choice);
      await model.check();
    }
    await model.drain();
    await model.rig.stop();
  });
  return fc.assert(property, { seed, numRuns: 25, includeErrorInReport: true });
}

t.test('a subscription yields each committed record, and counts its deliveries exactly', async (t) => {
  await t.resolves(checkModel(WEIGHTS, 1));
});

t.test('restarts and power cuts skip nothing, and undo no flushed acknowledgement or seek', async (t) => {
  await t.resolves(checkModel({ ...WEIGHTS, restart: 1, cutPower: 2 }, 2));
});
