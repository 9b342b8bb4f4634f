import { RangeSet } from '../../../storage/cursor/range-set.ts';
import type { Consumer } from './consumer.ts';

/** Put back at a time for one consumer. What it then has no credit for is read in vain. */
const RESUMED_AT_ONCE = 1000;

function setOf<Key>(sets: Map<Key, RangeSet>, key: Key): RangeSet {
  const set = sets.get(key) ?? new RangeSet();
  sets.set(key, set);
  return set;
}

/**
 * Offsets that were passed over so that others could go on: each waits for a consumer's credit, or for a key slot. They
 * return through the backlog, which yields the lowest offset first, and that is what keeps a key in order.
 */
export class HeldPositions {
  readonly #putBack: (offset: number) => void;
  readonly #forConsumer = new Map<Consumer, RangeSet>();
  readonly #forSlot = new Map<number, RangeSet>();
  #size = 0;

  constructor(putBack: (offset: number) => void) {
    this.#putBack = putBack;
  }

  get size(): number {
    return this.#size;
  }

  hold(cause: Consumer | number, offset: number): void {
    const set = typeof cause === 'number' ? setOf(this.#forSlot, cause) : setOf(this.#forConsumer, cause);
    this.#size -= set.size;
    set.add(offset, offset + 1);
    this.#size += set.size;
  }

  /** Whether sending `offset` to the consumer would overtake an earlier message. */
  hasEarlier(consumer: Consumer, offset: number): boolean {
    return this.#size > 0 && (this.#forConsumer.get(consumer)?.first ?? offset) < offset;
  }

  /** Puts back the first offsets of each consumer that has credit and waits for one below `end`. Says if there was one. */
  resumeBelow(end: number): boolean {
    const before = this.#size;
    if (before === 0) return false;
    for (const [consumer, set] of this.#forConsumer) {
      if ((set.first ?? end) >= end || !consumer.hasCredit) continue;
      this.#resume(set, Math.min(consumer.permits, RESUMED_AT_ONCE));
      if (set.size === 0) this.#forConsumer.delete(consumer);
    }
    return this.#size < before;
  }

  resumeSlot(slot: number): void {
    const set = this.#forSlot.get(slot);
    this.#forSlot.delete(slot);
    if (set) this.#resume(set, set.size);
  }

  resumeAll(): void {
    for (const set of [...this.#forConsumer.values(), ...this.#forSlot.values()]) this.#resume(set, set.size);
    this.#forConsumer.clear();
    this.#forSlot.clear();
  }

  #resume(set: RangeSet, count: number): void {
    let left = count;
    let next = 0;
    for (const [start, end] of set.ranges()) {
      for (next = start; next < end && left > 0; next++, left--) this.#putBack(next);
      if (left === 0) break;
    }
    set.delete(0, next);
    this.#size -= count - left;
  }
}
