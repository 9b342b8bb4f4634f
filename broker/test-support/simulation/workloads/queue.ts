import assert from 'node:assert/strict';
import type { StoredRecord } from '../../../../storage/records/record.ts';
import { batchOf } from '../../../../storage/test-support/storage-rig.ts';
import type { PrivateQueueIdentity } from '../../../queues/private-queues.ts';
import { subscribed } from '../../subscribed-queue.ts';
import type { SimulatedBroker } from '../simulated-broker.ts';
import {
  codeOf,
  numberedValue,
  numberIn,
  PromisedSet,
  range,
  type Workload,
  type WorkloadOptions,
} from './workload.ts';

interface Message {
  readonly number: number;
  readonly offset: number;
  readonly isRedelivered: boolean;
}

/** A queue must keep what is unacknowledged, in order, bring back nothing else, and never call a delivered message new. */
export class QueueWorkload implements Workload {
  readonly #options: WorkloadOptions;
  readonly #identity: PrivateQueueIdentity;
  #queue!: ReturnType<typeof subscribed>;
  #published = 0;
  #startOffset = 0;
  #held: Message[] = [];
  #acknowledged = new Set<number>();
  #kept = new PromisedSet();
  #gone = new PromisedSet();
  #seen = new PromisedSet();

  constructor(options: WorkloadOptions, durable: boolean) {
    this.#options = options;
    this.#identity = { id: `${durable}`, durable, ownershipKey: 'host' };
  }

  async resume({ queues }: SimulatedBroker): Promise<void> {
    this.#queue = subscribed(await queues.open(this.#identity));
    const { readyCount } = this.#queue.subscription;
    const all: Message[] = [];
    for (let next = await this.#next(); next; next = await this.#next()) all.push(next);
    assert.equal(all.length, readyCount, 'the queue miscounted');
    if (this.#identity.durable) this.#check(all);
    else assert.equal(readyCount, 0);

    const numbers = all.map(({ number }) => number);
    this.#kept = new PromisedSet(numbers);
    this.#gone = new PromisedSet(range(0, this.#published).filter((number) => !this.#kept.has(number)));
    this.#seen = new PromisedSet(numbers, this.#options.isSynced);
    this.#acknowledged = new Set();
    this.#held = all;
    const { startOffset } = this.#queue.log;
    if (startOffset > this.#startOffset) this.#options.tally.add('queue space reclaimed');
    this.#startOffset = startOffset;
  }

  async step(): Promise<void> {
    const { dice } = this.#options;
    const choice = dice.between(0, 9);
    if (choice < 3) await this.write();
    else if (choice < 6) for (let left = dice.between(0, 7); left > 0; left--) await this.#take();
    else if (choice < 9) await this.#acknowledge(this.#held.splice(dice.between(0, 2)), dice.chance(0.5));
    else for (const { offset } of this.#held.splice(dice.between(0, 2), 2)) this.#queue.subscription.release(offset);
  }

  async write(): Promise<void> {
    const { dice, valueBytes, isSynced } = this.#options;
    const numbers = Array.from({ length: dice.between(1, 4) }, () => this.#published++);
    const isPersistent = dice.chance(0.7);
    const batch = batchOf(numbers.map((number) => numberedValue(number, dice.between(0, valueBytes))));
    await this.#queue.append(batch, isPersistent ? undefined : 'os').catch((error: unknown) => {
      if (codeOf(error) === 'FULL') this.#gone.add(numbers, true);
      throw error;
    });
    this.#kept.add(numbers, isPersistent && isSynced);
  }

  afterPowerCut(): void {
    for (const promised of [this.#kept, this.#gone, this.#seen]) promised.afterPowerCut();
  }

  erase({ queues }: SimulatedBroker): Promise<void> {
    return queues.delete([this.#identity]);
  }

  #check(all: readonly Message[]): void {
    const numbers = all.map(({ number }) => number);
    const found = new Set(numbers);
    const broken = {
      lost: this.#kept.all.filter((number) => !found.has(number) && !this.#acknowledged.has(number)),
      revived: numbers.filter((number) => this.#gone.has(number)),
      outOfOrder: numbers.filter((number, index) => number <= (numbers[index - 1] ?? -1)),
      calledNew: all.filter(({ number, isRedelivered }) => !isRedelivered && this.#seen.has(number)),
    };
    assert.deepEqual(broken, { lost: [], revived: [], outOfOrder: [], calledNew: [] });
  }

  async #next(): Promise<Message | undefined> {
    const delivery = await this.#queue.subscription.take();
    if (!delivery) return undefined;
    const { offset, value }: StoredRecord = delivery.record;
    return { number: numberIn(value as Buffer), offset, isRedelivered: delivery.earlierDeliveries > 0 };
  }

  async #take(): Promise<void> {
    const message = await this.#next();
    if (!message) return;
    const { number } = message;
    assert.ok(!this.#acknowledged.has(number), `message ${number} came again after its acknowledgement`);
    assert.ok(!this.#gone.has(number), `message ${number} was refused, or is long gone`);
    assert.equal(message.isRedelivered, this.#seen.has(number));
    this.#seen.add([number], this.#options.isSynced);
    this.#held.push(message);
  }

  async #acknowledge(messages: readonly Message[], flushes: boolean): Promise<void> {
    const { subscription } = this.#queue;
    for (const { number, offset } of messages) {
      this.#acknowledged.add(number);
      subscription.acknowledge(offset);
    }
    if (!flushes) return;
    await subscription.flush();
    this.#gone.add(
      messages.map(({ number }) => number),
      this.#options.isSynced,
    );
  }
}
