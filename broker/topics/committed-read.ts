import { abortedAmong } from '../../storage/compaction/aborted-batches.ts';
import type { SegmentedLog } from '../../storage/log/segmented-log.ts';
import { baseOffsetOf, endOffsetOf } from '../../storage/records/batch.ts';
import { isMarker, isTransactional } from '../../storage/records/marker.ts';

/** The data batches of a stretch of offsets. */
export interface Stretch {
  readonly start: number;
  readonly end: number;
  readonly batches: readonly Buffer[];
}

export const NOTHING: Stretch = { start: 0, end: 0, batches: [] };

/** `stableOffset` is as it was before the read, so that an empty read proves a gap up to there. */
export function stretchOf(start: number, read: readonly Buffer[], stableOffset: number): Stretch {
  const last = read.at(-1);
  const batches = read.filter((batch) => !isMarker(batch) && baseOffsetOf(batch) < stableOffset);
  return { start, end: Math.min(last ? endOffsetOf(last) : stableOffset, stableOffset), batches };
}

/** Leaves out markers and aborted batches. After `NOTHING`, read again. */
export async function readCommitted(log: SegmentedLog, offset: number, maxBytes: number): Promise<Stretch> {
  const { stableOffset, ledgers } = log;
  const stretch = stretchOf(offset, await log.read(offset, maxBytes), stableOffset);
  if (!stretch.batches.some(isTransactional)) return stretch;
  const aborted = await abortedAmong(log, stretch.batches);
  // Compaction forgets an aborted transaction along with its records, which this read may still have seen.
  if (log.ledgers !== ledgers) return NOTHING;
  return { ...stretch, batches: stretch.batches.filter((batch) => !aborted.has(batch)) };
}
