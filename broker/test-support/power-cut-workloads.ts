import assert from 'node:assert/strict';
import { applyRetention } from '../../storage/log/retention.ts';
import { batchOf, readAll } from '../../storage/test-support/storage-rig.ts';
import { subscribed } from './subscribed-queue.ts';

/**
 * Each workload remembers what it was promised. `resume` checks that against a broker that has just started, where
 * `lossy` says that a power cut may have taken what was acknowledged with no sync. `step` does one random thing.
 */

const MAX_BATCHES_IN_FLIGHT = 5;
const RETAINED_BYTES = 30_000;

/** One idempotent producer of single records, so a record's offset is its sequence number unless one is lost or doubled. */
export class TopicWorkload {
  #log;
  #sent = 0;
  #acknowledged = 0;
  #durable = 0;
  #lostATail = false;

  async resume({ storage }, lossy) {
    if (lossy) this.#acknowledged = this.#durable;
    const log = await storage.logs.open('topic', { ledgerBytes: 10_000 });
    assert.ok(log.endOffset >= this.#acknowledged, 'the topic lost acknowledged records');
    // Retention counts the unsynced tail too, so a log that loses it can fall below its limit.
    this.#lostATail ||= lossy;
    assert.ok(this.#lostATail || log.startOffset === 0 || log.sizeBytes >= RETAINED_BYTES, 'retention took too much');
    const offsets = Array.from({ length: log.endOffset - log.startOffset }, (_, step) => log.startOffset + step);
    assert.deepEqual(
      (await readAll(log)).map((record) => record.trim()),
      offsets.map((offset) => `${offset}:${offset}`),
    );
    this.#log = log;
    this.#durable = log.endOffset;
    this.#acknowledged = log.endOffset;
    // As if the last answers had been lost.
    this.#sent = Math.max(log.endOffset - 2, 0);
  }

  async step(below) {
    const log = this.#log;
    const choice = below(10);
    if (choice === 0) await log.roll();
    else if (choice === 1) await applyRetention(log, { retentionMs: Infinity, retentionBytes: RETAINED_BYTES }, 0);
    else if (choice === 2) await this.#readOne(log.startOffset + below(log.endOffset - log.startOffset));
    else if (this.#sent - this.#acknowledged < MAX_BATCHES_IN_FLIGHT) {
      const sequence = this.#sent++;
      const batch = batchOf([`${sequence}`.padEnd(below(6000))], { producer: { id: 1, sequence } });
      assert.equal((await log.append(batch)).baseOffset, sequence);
      this.#acknowledged = Math.max(this.#acknowledged, sequence + 1);
    }
  }

  async #readOne(offset) {
    if (offset === this.#log.endOffset) return;
    const [batch] = await this.#log.read(offset, 1);
    assert.equal(Number(batch.readBigInt64BE(0)), offset);
  }
}

const textOf = (table) => JSON.stringify([...table].sort());

/** Values are large, so that the state log compacts often. */
export class StateWorkload {
  #state;
  #history = [new Map()];
  #acknowledged = 0;
  #lastValue = 0;

  async resume({ storage }, lossy) {
    if (lossy) this.#acknowledged = 0;
    this.#state = await storage.stateLog('test', 0);
    const found = new Map([...this.#state.entries()].map(([key, value]) => [key, Number(`${value.subarray(0, 9)}`)]));
    const allowed = this.#history.slice(this.#acknowledged).map(textOf);
    assert.ok(allowed.includes(textOf(found)), `the state is ${textOf(found)}, not one of ${allowed}`);
    this.#history = [found];
    this.#acknowledged = 0;
  }

  async step(below) {
    const table = new Map(this.#history.at(-1));
    const changes = [below(3), below(12)].map((number) => {
      const key = `key ${number}`;
      if (below(4) === 0) {
        table.delete(key);
        return { key, value: null };
      }
      table.set(key, ++this.#lastValue);
      return { key, value: Buffer.from(`${this.#lastValue}`.padEnd(number < 3 ? 60_000 : 9)) };
    });
    const position = this.#history.push(table) - 1;
    await this.#state.write(changes);
    this.#acknowledged = position;
  }
}

const numberOf = ({ record }) => Number(`${record.value.subarray(0, 9)}`);

export class QueueWorkload {
  identity;
  #queue;
  #published = 0;
  #held = [];
  #acknowledged = new Set();
  #promised = { kept: new Set(), gone: new Set(), seen: new Set() };
  /** What the last start found, which no later crash may undo. */
  #found = { kept: new Set(), gone: new Set() };

  constructor(durable) {
    this.identity = { id: `${durable}`, durable, ownershipKey: 'host' };
  }

  async resume({ queues }, lossy) {
    if (lossy) this.#promised = { kept: new Set(this.#found.kept), gone: new Set(this.#found.gone), seen: new Set() };
    this.#queue = subscribed(await queues.open(this.identity));
    const { subscription } = this.#queue;
    const { readyCount } = subscription;
    const all = [];
    for (let next = await subscription.take(); next; next = await subscription.take()) all.push(next);
    assert.equal(all.length, readyCount, 'the queue miscounted');
    if (this.identity.durable) this.#check(all);
    else assert.equal(readyCount, 0);

    const kept = new Set(all.map(numberOf));
    const gone = Array.from({ length: this.#published }, (_, number) => number).filter((number) => !kept.has(number));
    this.#found = { kept, gone: new Set(gone) };
    this.#promised = { kept: new Set(kept), gone: new Set(gone), seen: new Set(kept) };
    this.#acknowledged = new Set();
    this.#held = all;
  }

  async step(below) {
    const { subscription } = this.#queue;
    const choice = below(10);
    if (choice < 3) await this.#publish(below);
    else if (choice < 6) for (let left = below(8); left > 0; left--) await this.#take();
    else if (choice < 9) await this.#acknowledge(this.#held.splice(below(3)), below(2) === 0);
    else for (const { record } of this.#held.splice(below(3), 2)) subscription.release(record.offset);
  }

  #check(all) {
    const { kept, gone, seen } = this.#promised;
    const numbers = all.map(numberOf);
    assert.deepEqual(
      numbers,
      [...new Set(numbers)].sort((a, b) => a - b),
    );
    const lost = [...kept].filter((number) => !numbers.includes(number) && !this.#acknowledged.has(number));
    const revived = numbers.filter((number) => gone.has(number));
    const calledNew = all.filter((each) => each.earlierDeliveries === 0 && seen.has(numberOf(each))).map(numberOf);
    assert.deepEqual({ lost, revived, calledNew }, { lost: [], revived: [], calledNew: [] });
  }

  async #publish(below) {
    const numbers = Array.from({ length: 1 + below(4) }, () => this.#published++);
    const isPersistent = below(3) > 0;
    const batch = batchOf(numbers.map((number) => `${number}`.padEnd(9 + below(16_000))));
    await this.#queue.append(batch, isPersistent ? undefined : 'os');
    if (isPersistent) for (const number of numbers) this.#promised.kept.add(number);
  }

  async #take() {
    const delivery = await this.#queue.subscription.take();
    if (!delivery) return;
    const number = numberOf(delivery);
    assert.ok(!this.#acknowledged.has(number), `message ${number} came again after its acknowledgement`);
    assert.equal(delivery.earlierDeliveries > 0, this.#promised.seen.has(number));
    this.#promised.seen.add(number);
    this.#held.push(delivery);
  }

  async #acknowledge(deliveries, flush) {
    const { subscription } = this.#queue;
    for (const delivery of deliveries) {
      this.#acknowledged.add(numberOf(delivery));
      subscription.acknowledge(delivery.record.offset);
    }
    if (!flush) return;
    await subscription.flush();
    for (const delivery of deliveries) this.#promised.gone.add(numberOf(delivery));
  }
}
