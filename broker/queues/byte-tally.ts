import type { Durability } from '../../storage/ledger/ledger-store.ts';
import { buildBatch } from '../../storage/records/batch-builder.ts';
import { type NewRecord, SelfWritingRecord } from '../../storage/records/record.ts';
import { MAX_SLAB_BYTES, MIN_SLAB_BYTES, Slab } from '../../storage/slab.ts';
import { firstIndexWhere } from '../../storage/sorted.ts';
import type { PrivateQueue } from './private-queues.ts';
import { RangeMeasurer, withRunningTotal } from './running-totals.ts';

export function valueBytesOf(record: Pick<NewRecord, 'value'>): number {
  if (record instanceof SelfWritingRecord) return record.valueBytes;
  const { value } = record;
  if (value === null || value instanceof Uint8Array) return value?.length ?? 0;
  return value.reduce((sum, part) => sum + part.length, 0);
}

/**
 * Appends to a private queue, and keeps the sum of the value lengths of its records that are not acknowledged. What the
 * queue held when it was opened is measured only when someone asks.
 */
export class ByteTally {
  readonly #queue: PrivateQueue;
  #sentCount = 0;
  #sentBytes = 0;
  #pendingCount = 0;
  #pendingBytes = 0;
  #storedEnd: number;
  /** The sum is `#base` and `#change` together, and covers the offsets below `#countedEnd`. */
  #base: number | undefined;
  #change = 0;
  #countedEnd = 0;
  /** Rises whenever the sum starts anew, which makes a measurement under way worthless. */
  #generation = 0;
  #measuring: Promise<void> | undefined;

  constructor(queue: PrivateQueue) {
    this.#queue = queue;
    this.#storedEnd = queue.log.endOffset;
    this.reset(queue.cursor.acknowledgedCount === queue.log.endOffset ? 0 : undefined);
  }

  /** Undefined until `measure` has run. */
  get bytes(): number | undefined {
    // The log's recovery has found an append that had failed, and no later one has shown it.
    if (this.#pendingCount === 0 && this.#queue.log.endOffset > this.#countedEnd) this.reset(undefined);
    return this.#base === undefined ? undefined : this.#base + this.#change;
  }

  /** Records that were appended and are not in the log yet. The log's end moves a moment before an append resolves. */
  get incomingCount(): number {
    return Math.max(0, this.#storedEnd + this.#pendingCount - this.#queue.log.endOffset);
  }

  get incomingBytes(): number {
    return this.#pendingBytes;
  }

  async append(records: readonly NewRecord[], durability: Durability | undefined): Promise<void> {
    const count = records.length;
    let bytes = 0;
    for (const record of records) bytes += valueBytesOf(record);
    let slab: Slab | undefined;
    const batch = buildBatch(withRunningTotal(records, this.#sentCount, this.#sentBytes), (batchBytes) => {
      slab = batchBytes >= MIN_SLAB_BYTES && batchBytes <= MAX_SLAB_BYTES ? Slab.take(batchBytes) : undefined;
      return slab?.bytes.subarray(0, batchBytes) ?? Buffer.allocUnsafe(batchBytes);
    });
    this.#sentCount += count;
    this.#sentBytes += bytes;
    this.#pendingCount += count;
    this.#pendingBytes += bytes;
    const onEnded = (): void => {
      this.#pendingCount -= count;
      this.#pendingBytes -= bytes;
    };
    // Returned and not awaited, so that the records need not stay in memory until the disk has answered.
    return this.#queue.append(batch, durability, true).then(
      ({ baseOffset }) => {
        slab?.release();
        onEnded();
        this.#onStored(baseOffset, count, bytes);
      },
      (error: unknown) => {
        onEnded();
        throw error;
      },
    );
  }

  /** A record of this size has been acknowledged. */
  subtract(bytes: number): void {
    this.#change -= bytes;
  }

  /** Starts from a sum that the caller knows, as after a purge, or from none. */
  reset(bytes: number | undefined): void {
    this.#base = bytes;
    this.#change = 0;
    this.#countedEnd = this.#queue.log.endOffset;
    this.#generation++;
  }

  measure(): Promise<void> {
    this.#measuring ??= this.#measure().finally(() => {
      this.#measuring = undefined;
    });
    return this.#measuring;
  }

  #onStored(baseOffset: number, count: number, bytes: number): void {
    this.#storedEnd = baseOffset + count;
    if (baseOffset === this.#countedEnd) {
      this.#countedEnd += count;
      this.#change += bytes;
    } else if (baseOffset > this.#countedEnd) {
      // An append that failed was stored all the same.
      this.reset(undefined);
    }
  }

  async #measure(): Promise<void> {
    const { log, cursor } = this.#queue;
    while (this.#base === undefined) {
      this.reset(undefined);
      const [generation, acknowledgedCount] = [this.#generation, cursor.acknowledgedCount];
      const measurer = new RangeMeasurer(log);
      let bytes = 0;
      for (const [start, end] of this.#unacknowledgedRanges()) bytes += await measurer.measure(start, end);
      // Records that were acknowledged meanwhile may have been deleted before they were measured.
      const isSpoilt = measurer.hasMissedRecords && cursor.acknowledgedCount !== acknowledgedCount;
      if (generation === this.#generation && !isSpoilt) this.#base = bytes;
    }
  }

  #unacknowledgedRanges(): [start: number, end: number][] {
    const { log, cursor } = this.#queue;
    const ranges: [number, number][] = [];
    for (let start = cursor.nextUnacknowledged(0); start < log.endOffset; ) {
      const isBrokenBefore = (end: number): boolean => cursor.countUnacknowledged(start, end) < end - start;
      let span = 2;
      while (start + span < log.endOffset && !isBrokenBefore(start + span)) span *= 2;
      const limit = Math.min(span, log.endOffset - start);
      const end = start + firstIndexWhere(0, limit, (step) => isBrokenBefore(start + step + 1));
      ranges.push([start, end]);
      start = cursor.nextUnacknowledged(end);
    }
    return ranges;
  }
}
