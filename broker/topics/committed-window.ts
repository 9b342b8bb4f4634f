import { abortedAmong } from '../../storage/compaction/aborted-batches.ts';
import type { SegmentedLog } from '../../storage/log/segmented-log.ts';
import { baseOffsetOf, endOffsetOf } from '../../storage/records/batch.ts';
import { isMarker, isTransactional } from '../../storage/records/marker.ts';
import { batchFor, type ReadAhead, recordFor } from '../subscriptions/record-window.ts';
import type { ParsedBatchCache } from './parsed-batch-cache.ts';
import type { ParsedBatch, TopicRecord } from './topic-subscriptions.ts';

/** The data batches of a stretch of offsets. */
interface Stretch {
  readonly start: number;
  readonly end: number;
  readonly batches: readonly Buffer[];
}

const NOTHING: Stretch = { start: 0, end: 0, batches: [] };

/** `stableOffset` is as it was before the read, so that an empty read proves a gap up to there. */
function stretchOf(start: number, read: readonly Buffer[], stableOffset: number): Stretch {
  const last = read.at(-1);
  const batches = read.filter((batch) => !isMarker(batch) && baseOffsetOf(batch) < stableOffset);
  return { start, end: Math.min(last ? endOffsetOf(last) : stableOffset, stableOffset), batches };
}

/** Reads ahead in a partition, below its stable offset. Markers and aborted records look like gaps. */
export class CommittedWindow implements ReadAhead<TopicRecord> {
  readonly #log: SegmentedLog;
  readonly #cache: ParsedBatchCache;
  readonly #maxBytes: number;
  #stretch = NOTHING;
  /** Kept here too, since the cache may drop it at any time. */
  #parsed: ParsedBatch | undefined;

  constructor(log: SegmentedLog, cache: ParsedBatchCache, maxBytes: number) {
    this.#log = log;
    this.#cache = cache;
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
      parsed = this.#cache.get(this.#log.id, batch);
      if (!parsed) return undefined;
      this.#parsed = parsed;
    }
    const near = parsed.records[offset - parsed.baseOffset];
    return near?.offset === offset ? near : recordFor(parsed.records, offset, parsed.endOffset);
  }

  async load(offset: number): Promise<void> {
    if (!this.#covers(offset)) this.#stretch = await this.#read(offset);
    const batch = batchFor(this.#stretch.batches, offset);
    if (batch) this.#parsed = await this.#cache.load(this.#log.id, batch);
  }

  clear(): void {
    this.#stretch = NOTHING;
    this.#parsed = undefined;
  }

  #covers(offset: number): boolean {
    return offset >= this.#stretch.start && offset < this.#stretch.end;
  }

  #readCached(offset: number): boolean {
    const cached = this.#log.readCached(offset, this.#maxBytes);
    const stretch = cached && stretchOf(offset, cached, this.#log.stableOffset);
    if (!stretch || stretch.batches.some(isTransactional)) return false;
    this.#stretch = stretch;
    return this.#covers(offset);
  }

  async #read(offset: number): Promise<Stretch> {
    const log = this.#log;
    const { stableOffset, ledgers } = log;
    const stretch = stretchOf(offset, await log.read(offset, this.#maxBytes), stableOffset);
    if (!stretch.batches.some(isTransactional)) return stretch;
    const aborted = await abortedAmong(log, stretch.batches);
    // Compaction forgets an aborted transaction along with its records, which this read may still have seen.
    if (log.ledgers !== ledgers) return NOTHING;
    return { ...stretch, batches: stretch.batches.filter((batch) => !aborted.has(batch)) };
  }
}
