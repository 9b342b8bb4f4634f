import { BufferLoan } from '../../storage/buffer-loan.ts';
import { abortedAmong } from '../../storage/compaction/aborted-batches.ts';
import type { SegmentedLog } from '../../storage/log/segmented-log.ts';
import { baseOffsetOf, Codec, codecOf, endOffsetOf } from '../../storage/records/batch.ts';
import { isMarker, isTransactional } from '../../storage/records/marker.ts';
import { batchFor, type ReadAhead, recordFor } from '../subscriptions/record-window.ts';
import { parseUnshared } from './parsed-batch-cache.ts';
import type { SharedReading } from './shared-reading.ts';
import type { ParsedBatch, TopicRecord } from './topic-subscriptions.ts';

/** The data batches of a stretch of offsets. */
interface Stretch {
  readonly start: number;
  readonly end: number;
  readonly batches: readonly Buffer[];
}

const NOTHING: Stretch = { start: 0, end: 0, batches: [] };

const isUncompressed = (batch: Buffer): boolean => codecOf(batch) === Codec.none;

/** `stableOffset` is as it was before the read, so that an empty read proves a gap up to there. */
function stretchOf(start: number, read: readonly Buffer[], stableOffset: number): Stretch {
  const last = read.at(-1);
  const batches = read.filter((batch) => !isMarker(batch) && baseOffsetOf(batch) < stableOffset);
  return { start, end: Math.min(last ? endOffsetOf(last) : stableOffset, stableOffset), batches };
}

function firstBatchOf(stretch: Stretch): Stretch {
  const [first, second] = stretch.batches;
  return first && second ? { start: stretch.start, end: baseOffsetOf(second), batches: [first] } : stretch;
}

/** Reads ahead in a partition, below its stable offset. Markers and aborted records look like gaps. */
export class CommittedWindow implements ReadAhead<TopicRecord> {
  readonly #log: SegmentedLog;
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

  constructor(log: SegmentedLog, shared: SharedReading, maxBytes: number, lendsRecords = (): boolean => false) {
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

  async #read(offset: number): Promise<Stretch> {
    const log = this.#log;
    const { stableOffset, ledgers } = log;
    const stretch = stretchOf(offset, await log.read(offset, this.#allow(this.#maxBytes)), stableOffset);
    if (!stretch.batches.some(isTransactional)) return stretch;
    const aborted = await abortedAmong(log, stretch.batches);
    // Compaction forgets an aborted transaction along with its records, which this read may still have seen.
    if (log.ledgers !== ledgers) return NOTHING;
    return { ...stretch, batches: stretch.batches.filter((batch) => !aborted.has(batch)) };
  }
}
