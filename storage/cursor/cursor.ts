import { type Range, RangeSet } from './range-set.ts';

/** What a cursor has acknowledged, as plain data. */
export interface CursorPosition {
  /** Everything below is acknowledged. */
  readonly offset: number;
  /** What is acknowledged above it, in order. */
  readonly acknowledged: readonly Range[];
}

/** A position in a log: what is acknowledged, and what has been delivered how often. This kind ends with the process. */
export class Cursor {
  protected readonly acknowledged = new RangeSet();
  /** Only for records that were delivered more than once; `deliveredEnd` accounts for the first time. */
  protected readonly deliveryCounts = new Map<number, number>();
  /** Every record below this offset may have been delivered. */
  protected deliveredEnd = 0;
  /** The exceptions to `deliveredEnd`, which a later record overtook. Not stored: a restart counts them as delivered. */
  readonly #overtaken = new RangeSet();

  /** Whether an earlier run stored this cursor, or this one has. */
  get isStored(): boolean {
    return false;
  }

  /** Nothing at or above this offset is acknowledged. */
  get acknowledgedEnd(): number {
    return this.acknowledged.end;
  }

  /** Everything below this offset is acknowledged. */
  get floor(): number {
    return this.acknowledged.nextMissing(0);
  }

  get acknowledgedCount(): number {
    return this.acknowledged.size;
  }

  /** In a log that starts at `startOffset`. */
  positionFrom(startOffset: number): CursorPosition {
    const offset = this.nextUnacknowledged(startOffset);
    return { offset, acknowledged: [...this.acknowledged.rangesFrom(offset)] };
  }

  isAcknowledged(offset: number): boolean {
    return this.acknowledged.has(offset);
  }

  nextUnacknowledged(offset: number): number {
    return this.acknowledged.nextMissing(offset);
  }

  countUnacknowledged(start: number, end: number): number {
    return end - start - this.acknowledged.countIn(start, end);
  }

  acknowledge(start: number, end: number): void {
    this.acknowledged.add(start, end);
    if (this.#overtaken.size > 0) this.#overtaken.delete(start, end);
    if (this.deliveryCounts.size === 0) return;
    // Whichever is shorter, or a purge of many small ranges would pass over every count for each.
    if (end - start <= this.deliveryCounts.size) {
      for (let offset = start; offset < end; offset++) this.deliveryCounts.delete(offset);
      return;
    }
    for (const offset of this.deliveryCounts.keys()) {
      if (offset >= start && offset < end) this.deliveryCounts.delete(offset);
    }
  }

  /** Starts afresh: all that is below `offset` is acknowledged, and the rest has not been delivered. */
  moveTo(offset: number): void {
    this.acknowledged.clear();
    this.acknowledged.add(0, offset);
    this.deliveryCounts.clear();
    this.#overtaken.clear();
    this.deliveredEnd = offset;
  }

  /** Nothing if `offset` may be delivered now, and otherwise what to wait for. */
  beforeDelivering(_offset: number): Promise<void> | undefined {
    return undefined;
  }

  /** Counts a delivery, and returns the number before it. Deliveries may come in any order. */
  recordDelivery(offset: number): number {
    if (offset >= this.deliveredEnd) {
      if (offset > this.deliveredEnd) this.#overtake(this.deliveredEnd, offset);
      this.deliveredEnd = offset + 1;
      return 0;
    }
    if (this.#overtaken.has(offset)) {
      this.#overtaken.delete(offset, offset + 1);
      return 0;
    }
    const earlier = this.deliveryCounts.get(offset) ?? 1;
    this.deliveryCounts.set(offset, earlier + 1);
    return earlier;
  }

  /** Up to where the offsets from `start` on could now be delivered in order, each for the first time and with no wait. */
  firstDeliveriesEnd(start: number): number {
    if (start !== this.deliveredEnd) return start;
    return this.acknowledged.nextPresent(start) ?? Number.MAX_SAFE_INTEGER;
  }

  /** Counts a delivery of each offset that `firstDeliveriesEnd` allowed, up to `end`. */
  recordFirstDeliveries(end: number): void {
    this.deliveredEnd = end;
  }

  /** Resolves once the changes so far are as durable as the broker's appends. */
  async save(): Promise<void> {}

  /** Resolves once the changes so far are on disk, whatever the broker's durability. */
  async sync(): Promise<void> {}

  #overtake(start: number, end: number): void {
    for (let from = this.nextUnacknowledged(start); from < end; ) {
      const to = Math.min(this.acknowledged.nextPresent(from) ?? end, end);
      this.#overtaken.add(from, to);
      from = this.nextUnacknowledged(to);
    }
  }
}
