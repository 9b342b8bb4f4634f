import { firstIndexWhere } from '../../../storage/sorted.ts';
import type { Queue } from '../queues/queue.ts';
import type { Receipt } from '../queues/queue-contents.ts';
import { preconditionFailed } from '../wire/errors.ts';
import type { ChannelConsumer } from './consumer.ts';

/** One delivery, or a run of them with consecutive tags. */
export interface Delivery {
  /** The first. */
  readonly tag: number;
  readonly count: number;
  readonly queue: Queue;
  readonly receipt: Receipt;
  /** Undefined after `basic.get`, which no prefetch limit counts. */
  readonly consumer: ChannelConsumer | undefined;
  /** By the liveness clock. */
  readonly deliveredAtMs: number;
}

function partOf(delivery: Delivery, tag: number, count: number): Delivery {
  const { queue, receipt, consumer, deliveredAtMs } = delivery;
  if (count === delivery.count || !receipt.part) return delivery;
  return { tag, count, queue, receipt: receipt.part(tag - delivery.tag, count), consumer, deliveredAtMs };
}

/** Stands for a message that has left its queue over its holder's head. */
const WITHDRAWN: Receipt = { bytes: 0, settle: () => {} };

/** Fewer empty places than this are not worth closing up. */
const MIN_GAPS_TO_CLOSE = 64;

/**
 * A channel's deliveries that await an answer, in the order of their tags. An answered one leaves a gap, and gaps are
 * closed once they outnumber the rest, so memory follows what is held however long one of them stays.
 */
export class Unacknowledged {
  /** Rising, and in step with `#deliveries`. A gap keeps its tag, and a run has a place for each of its tags. */
  #tags: number[] = [];
  #deliveries: (Delivery | undefined)[] = [];
  /** Only gaps lie before this index. */
  #first = 0;
  #size = 0;
  #lastTag = 0;

  get size(): number {
    return this.#size;
  }

  /** Oldest first. A run comes once for each of its tags that is held. */
  values(): Delivery[] {
    return this.#deliveries.filter((delivery) => delivery !== undefined);
  }

  /** As `values`, each with its own tag. */
  *entries(): Generator<[tag: number, delivery: Delivery]> {
    for (let index = this.#first; index < this.#tags.length; index++) {
      const delivery = this.#deliveries[index];
      if (delivery && delivery.receipt !== WITHDRAWN) yield [this.#tags[index] as number, delivery];
    }
  }

  /** Takes one of `entries`. Its tag stays, so that the client's answer is no error, but it never times out. */
  withdraw(tag: number): Delivery {
    const index = this.#indexOf(tag);
    const delivery = partOf(this.#deliveries[index] as Delivery, tag, 1);
    this.#deliveries[index] = {
      ...delivery,
      receipt: WITHDRAWN,
      consumer: undefined,
      deliveredAtMs: Number.POSITIVE_INFINITY,
    };
    return delivery;
  }

  /** Gives out so many tags, and returns the first. */
  nextTag(count = 1): number {
    this.#lastTag += count;
    return this.#lastTag - count + 1;
  }

  /** Its tags are above all that are held. */
  add(delivery: Delivery): void {
    for (let tag = delivery.tag; tag < delivery.tag + delivery.count; tag++) {
      this.#tags.push(tag);
      this.#deliveries.push(delivery);
    }
    this.#size += delivery.count;
  }

  /** Undoes `take`, for a transaction that is rolled back. */
  putBack(deliveries: readonly Delivery[]): void {
    if (deliveries.length === 0) return;
    for (const delivery of [...deliveries, ...this.takeAll()].sort((a, b) => a.tag - b.tag)) this.add(delivery);
  }

  /** Takes what an ack, nack or reject names, oldest first. With `multiple`, tag 0 means all. */
  take(tag: number, multiple: boolean): Delivery[] {
    if (multiple && tag === 0) return this.takeAll();
    const last = this.#indexOf(tag);
    if (last < 0 || this.#deliveries[last] === undefined) throw preconditionFailed(`unknown delivery tag ${tag}`);
    const taken = this.#takeBetween(multiple ? this.#first : last, last + 1);
    if (this.#tags.length - this.#size >= Math.max(this.#size, MIN_GAPS_TO_CLOSE)) this.#closeGaps();
    return taken;
  }

  /** The queues of what `take` would take. */
  queuesOf(tag: number, multiple: boolean): Set<Queue> {
    const last = multiple && tag === 0 ? this.#tags.length - 1 : this.#indexOf(tag);
    const named = last < 0 ? [] : this.#deliveries.slice(multiple ? this.#first : last, last + 1);
    return new Set(named.flatMap((delivery) => delivery?.queue ?? []));
  }

  takeAll(): Delivery[] {
    const all = this.#takeBetween(this.#first, this.#tags.length);
    this.#closeGaps();
    return all;
  }

  /** Neighbours from one run stay together. */
  #takeBetween(start: number, end: number): Delivery[] {
    const tags = this.#tags;
    const deliveries = this.#deliveries;
    const taken: Delivery[] = [];
    for (let index = start; index < end; ) {
      const delivery = deliveries[index];
      const tag = tags[index] as number;
      let count = 0;
      do {
        deliveries[index++] = undefined;
        count++;
      } while (index < end && deliveries[index] === delivery && tags[index] === tag + count);
      if (delivery === undefined) continue;
      taken.push(partOf(delivery, tag, count));
      this.#size -= count;
    }
    if (start === this.#first) this.#first = end;
    return taken;
  }

  /** Negative if the tag is not there. Tags are mostly consecutive, and then need no search. */
  #indexOf(tag: number): number {
    const tags = this.#tags;
    const guess = tags.length - 1 - (this.#lastTag - tag);
    if (guess >= 0 && guess < tags.length && tags[guess] === tag) return guess;
    const index = firstIndexWhere(this.#first, tags.length, (each) => (tags[each] as number) >= tag);
    return tags[index] === tag ? index : -1;
  }

  #closeGaps(): void {
    const tags = this.#tags;
    const deliveries = this.#deliveries;
    let kept = 0;
    for (let index = this.#first; index < tags.length; index++) {
      if (deliveries[index] === undefined) continue;
      tags[kept] = tags[index] as number;
      deliveries[kept++] = deliveries[index];
    }
    tags.length = kept;
    deliveries.length = kept;
    this.#first = 0;
  }
}
