import { BufferLoan } from '../../../storage/buffer-loan.ts';
import { baseOffsetOf, Codec, codecOf } from '../../../storage/records/batch.ts';
import { isTransactional } from '../../../storage/records/marker.ts';
import { batchFor, type ReadAhead, recordFor } from '../../subscriptions/record-window.ts';
import { NOTHING, readCommitted, type Stretch, stretchOf } from '../committed-read.ts';
import { isFollowed, type PartitionLog } from '../reached-log.ts';
import type { ParsedBatch, TopicRecord } from '../topic-subscriptions.ts';
import { parseUnshared } from './parsed-batch-cache.ts';
import type { SharedReading } from './shared-reading.ts';

const isUncompressed = (batch: Buffer): boolean => codecOf(batch) === Codec.none;

function firstBatchOf(stretch: Stretch): Stretch {
  const [first, second] = stretch.batches;
  return first && second ? { start: stretch.start, end: baseOffsetOf(second), batches: [first] } : stretch;
}

/** Reads ahead in a partition, below its stable offset. Markers and aborted records look like gaps. */
export class CommittedWindow implements ReadAhead<TopicRecord> {
  readonly #log: PartitionLog;
  readonly #shared: SharedReading;
  readonly #maxBytes: number;
  readonly #lendsRecords: () => boolean;
  #stretch = NOTHING;
  #loan: BufferLoan | undefined;
  /** Its part of the shared allowance: for the stretch, or for the read under way. */
  #allowedBytes = 0;
  #clearCount = 0;
  /** Kept here too, since the cache may drop it at any time. */
  #parsed: ParsedBatch | undefined;

  constructor(log: PartitionLog, shared: SharedReading, maxBytes: number, lendsRecords = (): boolean => false) {
    this.#lendsRecords = lendsRecords;
    this.#log = log;
    this.#shared = shared;
    this.#maxBytes = maxBytes;
  }

  find(offset: number): TopicRecord | number | undefined {
    const { startOffset } = this.#log;
    if (offset < startOffset) return startOffset;
    let parsed = this.#parsed;
    if (!parsed || offset < parsed.baseOffset || offset >= parsed.endOffset) {
      if (!this.#covers(offset) && !this.#readCached(offset)) return undefined;
      const batch = batchFor(this.#stretch.batches, offset);
      if (!batch) return this.#stretch.end;
      if (baseOffsetOf(batch) > offset) return baseOffsetOf(batch);
      parsed = this.#isPassedOnce(batch, offset) ? parseUnshared(batch) : this.#shared.cache.get(this.#log.id, batch);
      if (!parsed) return undefined;
      this.#parsed = parsed;
    }
    const near = parsed.records[offset - parsed.baseOffset];
    return near?.offset === offset ? near : recordFor(parsed.records, offset, parsed.endOffset);
  }

  async load(offset: number): Promise<void> {
    const clearCount = this.#clearCount;
    if (!this.#covers(offset)) {
      const stretch = await this.#read(offset);
      // If it was cleared meanwhile, its allowance went back, and it keeps no more than the caller is waiting for.
      this.#hold(this.#clearCount === clearCount ? stretch : firstBatchOf(stretch));
    }
    const batch = batchFor(this.#stretch.batches, offset);
    if (batch && !isUncompressed(batch)) this.#parsed = await this.#shared.cache.load(this.#log.id, batch);
  }

  clear(): void {
    this.#hold(NOTHING);
    this.#clearCount++;
  }

  /**
   * Caching such a batch would only have the collector move its records. Whoever enters a batch further in has come back
   * to it, and may do so for every record.
   */
  #isPassedOnce(batch: Buffer, offset: number): boolean {
    return offset === baseOffsetOf(batch) && isUncompressed(batch) && this.#shared.hasOneReader(this.#log.id);
  }

  #hold(stretch: Stretch, loan?: BufferLoan): void {
    const ended = this.#loan;
    // The reader may still be using records of the last stretch, but only until it awaits.
    if (ended) queueMicrotask(() => ended.giveBack());
    this.#loan = loan;
    this.#parsed = undefined;
    this.#stretch = stretch;
    let bytes = 0;
    for (const { length } of stretch.batches) bytes += length;
    this.#allow(Math.min(bytes, this.#allowedBytes));
  }

  #allow(wantedBytes: number): number {
    this.#shared.giveBackReadAhead(this.#allowedBytes);
    this.#allowedBytes = this.#shared.takeReadAhead(wantedBytes);
    return this.#allowedBytes;
  }

  #covers(offset: number): boolean {
    return offset >= this.#stretch.start && offset < this.#stretch.end;
  }

  #readCached(offset: number): boolean {
    const loan = this.#lendsRecords() ? new BufferLoan() : undefined;
    const cached = this.#log.readCached(offset, this.#allow(this.#maxBytes), loan);
    const stretch = cached && stretchOf(offset, cached, this.#log.stableOffset);
    if (!stretch || stretch.batches.some(isTransactional)) this.#hold(NOTHING, loan);
    // Decompression can outlast the stretch, so that loan is never given back.
    else this.#hold(stretch, stretch.batches.every(isUncompressed) ? loan : undefined);
    return this.#covers(offset);
  }

  #read(offset: number): Promise<Stretch> {
    const log = this.#log;
    const maxBytes = this.#allow(this.#maxBytes);
    return isFollowed(log) ? log.readCommitted(offset, maxBytes) : readCommitted(log, offset, maxBytes);
  }
}
