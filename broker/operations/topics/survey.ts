import { RangeSet } from '../../../storage/cursor/range-set.ts';
import type { SegmentedLog } from '../../../storage/log/segmented-log.ts';
import { BatchField, endOffsetOf, maxTimestampOf, readInt64 } from '../../../storage/records/batch.ts';
import { readAnyRecords } from '../../../storage/records/record-reader.ts';
import type { Outline } from './outline.ts';
import { messageRangesOf, type Step, walk } from './walk.ts';

/** One for each reader of the partition, or else some read a batch at every look. */
const MAX_TIMES = 256;

/** What reading has shown of one partition, kept so that the next look at a reader's lag reads only what is new. */
export class Survey {
  /** The offsets that have been looked at. */
  readonly known = new RangeSet();
  /** Those of them that hold no message. */
  readonly empty = new RangeSet();
  /** The timestamps of the messages that readers stand at. */
  readonly #times = new Map<number, number>();
  #gaps = 0;
  #stableOffset = 0;
  #endOffset = 0;

  /** Roughly, in ranges. */
  get weight(): number {
    return this.known.rangeCount + this.empty.rangeCount + this.#times.size;
  }

  /** Forgets what may no longer hold: all after a compaction, and after an append what lay in open transactions. */
  update(outline: Outline): void {
    const { startOffset, stableOffset, endOffset } = outline;
    const gaps = outline.gapsBetween(0, endOffset);
    if (gaps !== this.#gaps) this.#forget(0, endOffset);
    else if (endOffset !== this.#endOffset) this.#forget(this.#stableOffset, this.#endOffset);
    this.#forget(0, startOffset);
    this.#gaps = gaps;
    this.#stableOffset = stableOffset;
    this.#endOffset = endOffset;
  }

  async note(step: Step): Promise<void> {
    const ranges = await messageRangesOf(step);
    this.known.add(step.start, step.end);
    this.empty.add(step.start, step.end);
    for (const [start, end] of ranges) this.empty.delete(start, end);
  }

  /** Undefined if there is no message at this offset after all. */
  async timeOf(log: SegmentedLog, offset: number): Promise<number | undefined> {
    const known = this.#times.get(offset);
    if (known !== undefined) return known;
    for await (const { batches } of walk(log, offset, offset + 1)) {
      const [batch] = batches;
      const timeMs = batch && endOffsetOf(batch) > offset ? await timeIn(batch, offset) : undefined;
      if (timeMs === undefined) return undefined;
      if (this.#times.size >= MAX_TIMES) this.#times.clear();
      this.#times.set(offset, timeMs);
    }
    return this.#times.get(offset);
  }

  #forget(start: number, end: number): void {
    this.known.delete(start, end);
    this.empty.delete(start, end);
  }
}

async function timeIn(batch: Buffer, offset: number): Promise<number | undefined> {
  const latestMs = maxTimestampOf(batch);
  if (readInt64(batch, BatchField.baseTimestamp) === latestMs) return latestMs;
  return (await readAnyRecords(batch)).find((record) => record.offset >= offset)?.timestampMs;
}
