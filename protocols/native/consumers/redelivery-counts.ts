import { keysWithin } from './in-flight.ts';
import { MAX_REDELIVERY_COUNTS } from './limits.ts';

/**
 * How often consumers have asked for a message again. Clients dead-letter by this number, so a lost connection does not
 * raise it: that would count against every message that only sat in a receiver queue. As in Pulsar, it is not stored.
 */
export class RedeliveryCounts {
  readonly #counts = new Map<number, number>();

  get isEmpty(): boolean {
    return this.#counts.size === 0;
  }

  of(offset: number): number {
    return this.#counts.get(offset) ?? 0;
  }

  raise(offset: number): void {
    const counts = this.#counts;
    counts.set(offset, this.of(offset) + 1);
    if (counts.size > MAX_REDELIVERY_COUNTS) counts.delete(counts.keys().next().value as number);
  }

  forget(start: number, end: number): void {
    if (!this.isEmpty) for (const offset of keysWithin(this.#counts, start, end)) this.#counts.delete(offset);
  }
}
