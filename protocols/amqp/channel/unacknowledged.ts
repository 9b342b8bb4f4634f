import type { Queue } from '../queues/queue.ts';
import type { Receipt } from '../queues/queue-contents.ts';
import { preconditionFailed } from '../wire/errors.ts';
import type { ChannelConsumer } from './consumer.ts';

export interface Delivery {
  readonly tag: number;
  readonly queue: Queue;
  readonly receipt: Receipt;
  /** Undefined after `basic.get`, which no prefetch limit counts. */
  readonly consumer: ChannelConsumer | undefined;
  /** By the liveness clock. */
  readonly deliveredAtMs: number;
}

/** A channel's deliveries that await an answer, by delivery tag. Taking one out costs constant time, amortised. */
export class Unacknowledged {
  /** In the order of their tags. */
  #byTag = new Map<number, Delivery>();
  #lastTag = 0;
  /** No delivery with this tag or a lower one is left. */
  #clearedTag = 0;

  get size(): number {
    return this.#byTag.size;
  }

  /** Oldest first. */
  values(): Iterable<Delivery> {
    return this.#byTag.values();
  }

  nextTag(): number {
    return ++this.#lastTag;
  }

  /** Its tag is the last that `nextTag` gave. */
  add(delivery: Delivery): void {
    if (this.#byTag.size === 0) this.#clearedTag = delivery.tag - 1;
    this.#byTag.set(delivery.tag, delivery);
  }

  /** Undoes `take`, for a transaction that is rolled back. */
  putBack(deliveries: readonly Delivery[]): void {
    if (deliveries.length === 0) return;
    const all = [...deliveries, ...this.#byTag.values()].sort((a, b) => a.tag - b.tag);
    this.#byTag = new Map(all.map((delivery) => [delivery.tag, delivery]));
    this.#clearedTag = (all[0] as Delivery).tag - 1;
  }

  /** Takes what an ack, nack or reject names, oldest first. With `multiple`, tag 0 means all. */
  take(tag: number, multiple: boolean): Delivery[] {
    if (multiple && tag === 0) return this.takeAll();
    const delivery = this.#byTag.get(tag);
    if (delivery === undefined) throw preconditionFailed(`unknown delivery tag ${tag}`);
    if (multiple) return this.#takeUpTo(tag);
    this.#byTag.delete(tag);
    return [delivery];
  }

  takeAll(): Delivery[] {
    const all = [...this.#byTag.values()];
    this.#byTag.clear();
    return all;
  }

  #takeUpTo(lastTag: number): Delivery[] {
    const taken: Delivery[] = [];
    const take = (tag: number): void => {
      const delivery = this.#byTag.get(tag);
      if (delivery !== undefined) taken.push(delivery);
      this.#byTag.delete(tag);
    };
    // Iterating a Map from its start steps over its deleted entries every time, so counting is the usual way. It would
    // be slow only across a long stretch of tags that were answered one by one.
    if (lastTag - this.#clearedTag <= this.#byTag.size) {
      for (let tag = this.#clearedTag + 1; tag <= lastTag; tag++) take(tag);
    } else {
      for (const tag of this.#byTag.keys()) if (tag <= lastTag) take(tag);
    }
    this.#clearedTag = lastTag;
    return taken;
  }
}
