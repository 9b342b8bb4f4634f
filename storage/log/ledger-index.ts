import type { NumberReader } from '../number-list.ts';
import { baseOffsetOf, endOffsetOf, maxTimestampOf, NO_TIMESTAMP, recordCountOf } from '../records/batch.ts';
import { firstIndexWhere } from '../sorted.ts';
import type { AbortedTransaction } from './log.ts';

/** A read passes over at most this much before the batch that it wants. */
export const INDEX_SPACING_BYTES = 32 * 1024;

/** What a ledger's batches add up to. */
export interface LedgerTotals {
  readonly endOffset: number;
  readonly sizeBytes: number;
  readonly recordCount: number;
  readonly maxTimestampMs: number;
  readonly lastAppendMs: number;
  /** The lowest first offset of the transactions whose abort markers are in this ledger. It may lie in an earlier one. */
  readonly firstAbortedOffset?: number;
}

export function emptyTotals(baseOffset: number): LedgerTotals {
  return { endOffset: baseOffset, sizeBytes: 0, recordCount: 0, maxTimestampMs: NO_TIMESTAMP, lastAppendMs: 0 };
}

interface IndexPoint {
  readonly entry: number;
  readonly offset: number;
  /** The largest timestamp before this entry. It never falls, whatever order timestamps come in, so it can be searched. */
  readonly earlierMaxTimestampMs: number;
}

/** The sparse offset and time index of one ledger, with its totals. */
export class LedgerIndex {
  #totals: LedgerTotals;
  #points: IndexPoint[] = [];
  #bytesAtLastPoint = 0;
  /** In the order of their markers. */
  #aborted: AbortedTransaction[] = [];

  constructor(baseOffset: number) {
    this.#totals = emptyTotals(baseOffset);
  }

  get totals(): LedgerTotals {
    return this.#totals;
  }

  add(batch: Buffer, entry: number, appendTimeMs: number): void {
    const before = this.#totals;
    if (before.sizeBytes - this.#bytesAtLastPoint >= INDEX_SPACING_BYTES) {
      this.#points.push({ entry, offset: baseOffsetOf(batch), earlierMaxTimestampMs: before.maxTimestampMs });
      this.#bytesAtLastPoint = before.sizeBytes;
    }
    this.#totals = {
      endOffset: endOffsetOf(batch),
      sizeBytes: before.sizeBytes + batch.length,
      recordCount: before.recordCount + recordCountOf(batch),
      maxTimestampMs: Math.max(before.maxTimestampMs, maxTimestampOf(batch)),
      lastAppendMs: appendTimeMs,
      firstAbortedOffset: before.firstAbortedOffset,
    };
  }

  get aborted(): readonly AbortedTransaction[] {
    return this.#aborted;
  }

  addAborted(transaction: AbortedTransaction): void {
    this.#aborted.push(transaction);
    const { firstAbortedOffset = transaction.firstOffset } = this.#totals;
    this.#totals = { ...this.#totals, firstAbortedOffset: Math.min(firstAbortedOffset, transaction.firstOffset) };
  }

  /** For a copy of a ledger, whose own batches cannot tell where a transaction began. */
  replaceAborted(transactions: readonly AbortedTransaction[]): void {
    this.#aborted = [];
    this.#totals = { ...this.#totals, firstAbortedOffset: undefined };
    for (const transaction of transactions) this.addAborted(transaction);
  }

  abortedBetween(fromOffset: number, toOffset: number): AbortedTransaction[] {
    const aborted = this.#aborted;
    const endsInOrAfter = (index: number): boolean => (aborted[index] as AbortedTransaction).lastOffset >= fromOffset;
    return aborted
      .slice(firstIndexWhere(0, aborted.length, endsInOrAfter))
      .filter(({ firstOffset }) => firstOffset < toOffset);
  }

  /** An entry at or before the batch that holds `offset`. */
  entryForOffset(offset: number): number {
    return this.#entryBefore((point) => point.offset > offset);
  }

  /** An entry at or before the first batch with a timestamp of at least `timestampMs`. */
  entryForTime(timestampMs: number): number {
    return this.#entryBefore((point) => point.earlierMaxTimestampMs >= timestampMs);
  }

  #entryBefore(isPast: (point: IndexPoint) => boolean): number {
    const points = this.#points;
    return points[firstIndexWhere(0, points.length, (index) => isPast(points[index] as IndexPoint)) - 1]?.entry ?? 0;
  }

  encode(out: number[]): void {
    const { endOffset, sizeBytes, recordCount, maxTimestampMs, lastAppendMs } = this.#totals;
    out.push(endOffset, sizeBytes, recordCount, maxTimestampMs, lastAppendMs, this.#bytesAtLastPoint);
    out.push(this.#points.length);
    for (const point of this.#points) out.push(point.entry, point.offset, point.earlierMaxTimestampMs);
    out.push(this.#aborted.length);
    for (const { producerId, firstOffset, lastOffset } of this.#aborted) out.push(producerId, firstOffset, lastOffset);
  }

  static decode(input: NumberReader): LedgerIndex {
    const index = new LedgerIndex(0);
    index.#totals = {
      endOffset: input.next(),
      sizeBytes: input.next(),
      recordCount: input.next(),
      maxTimestampMs: input.next(),
      lastAppendMs: input.next(),
    };
    index.#bytesAtLastPoint = input.next();
    input.each(() => {
      index.#points.push({ entry: input.next(), offset: input.next(), earlierMaxTimestampMs: input.next() });
    });
    input.each(() =>
      index.addAborted({ producerId: input.next(), firstOffset: input.next(), lastOffset: input.next() }),
    );
    return index;
  }
}
