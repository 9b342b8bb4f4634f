import { type Range, RangeSet } from '../../../storage/cursor/range-set.ts';
import type { SegmentedLog } from '../../../storage/log/segmented-log.ts';
import type { Moved, SeekTarget } from '../backlog-source.ts';
import { Outline } from './outline.ts';
import { missingFrom } from './ranges.ts';
import { messageRangesOf, walk } from './walk.ts';

/** One count reads no more than this. Any offsets beyond it are taken for messages. */
const MAX_READ_BYTES = 256 * 1024 * 1024;

/** The offsets of the messages between two offsets within the log, in order. */
async function* messagesBetween(
  log: SegmentedLog,
  from: number,
  to: number,
  maxReadBytes = MAX_READ_BYTES,
): AsyncGenerator<Range> {
  let readEnd = from;
  let readBytes = 0;
  for await (const step of walk(log, from, Math.min(to, new Outline(log).denseFrom))) {
    yield* await messageRangesOf(step);
    readEnd = step.end;
    readBytes += step.readBytes;
    if (readBytes >= maxReadBytes) break;
  }
  if (readEnd < to) yield [readEnd, to];
}

export async function countMessages(
  log: SegmentedLog,
  from: number,
  to: number,
  leftOut = new RangeSet(),
  maxReadBytes = MAX_READ_BYTES,
): Promise<number> {
  let count = 0;
  const ranges = messagesBetween(log, Math.max(from, log.startOffset), Math.min(to, log.endOffset), maxReadBytes);
  for await (const [start, end] of ranges) count += end - start - leftOut.countIn(start, end);
  return count;
}

/** The offset after so many messages, or `to` if there are fewer. */
async function forward(log: SegmentedLog, from: number, to: number, count: number, leftOut: RangeSet): Promise<number> {
  let left = count;
  for await (const range of messagesBetween(log, from, to)) {
    for (const [start, end] of missingFrom(leftOut, ...range)) {
      if (end - start >= left) return start + left;
      left -= end - start;
    }
  }
  return to;
}

/** The offset of the message that lies so many before `from`, or the log's start. */
async function backward(log: SegmentedLog, from: number, count: number): Promise<number> {
  let left = count;
  for (let end = from, width = count; end > log.startOffset; width *= 2) {
    const start = Math.max(end - width, log.startOffset);
    const found = await countMessages(log, start, end);
    if (found >= left) return (await forward(log, start, end, found - left + 1, new RangeSet())) - 1;
    left -= found;
    end = start;
  }
  return log.startOffset;
}

/** A reader with no offset is taken to be at the start. */
async function resolve(
  log: SegmentedLog,
  offset: number | null,
  target: SeekTarget,
  acknowledged: RangeSet,
): Promise<number> {
  const outline = new Outline(log);
  const from = outline.clamp(offset ?? 0);
  // It stops before an open transaction, whose records would otherwise be lost to the reader once they are committed.
  const latest = Math.max(outline.stableOffset, from);
  if (target === 'earliest') return outline.startOffset;
  if (target === 'latest') return latest;
  if ('offset' in target) return outline.clamp(target.offset);
  if ('timeMs' in target) return Math.min((await log.findByTime(target.timeMs))?.offset ?? latest, latest);
  if (target.by === 0) return from;
  return target.by > 0 ? forward(log, from, latest, target.by, acknowledged) : backward(log, from, -target.by);
}

/** Where a move leads, if it leaves nothing acknowledged from there on. */
export async function planMove(
  log: SegmentedLog,
  from: number | null,
  target: SeekTarget,
  acknowledged: RangeSet,
): Promise<Pick<Moved, 'to' | 'repeated' | 'skipped'>> {
  const to = await resolve(log, from, target, acknowledged);
  if (from === null) return { to, repeated: 0, skipped: 0 };
  const ahead = [Math.max(from, to), acknowledged.end] as const;
  const repeatedAhead = (await countMessages(log, ...ahead)) - (await countMessages(log, ...ahead, acknowledged));
  const repeated = (await countMessages(log, to, from)) + repeatedAhead;
  return { to, repeated, skipped: await countMessages(log, from, to, acknowledged) };
}
