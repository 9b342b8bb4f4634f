import type { ReachedLog } from '../../../broker/topics/reached-log.ts';
import { isStorageError } from '../../../storage/errors.ts';
import { baseOffsetOf } from '../../../storage/records/batch.ts';
import { preconditionFailed } from '../wire/errors.ts';
import { display, type FieldValue, integerOf, TYPE_NAMES, textOf } from '../wire/field-value.ts';
import { intervalMs } from './retention.ts';

export const STREAM_OFFSET = 'x-stream-offset';

async function offsetOfLastBatch(log: ReachedLog, endOffset: number): Promise<number> {
  if (endOffset <= log.startOffset) return endOffset;
  try {
    const [batch] = await log.read(endOffset - 1, 0);
    return batch ? baseOffsetOf(batch) : endOffset;
  } catch (error) {
    // Retention took the batch during the read.
    if (isStorageError(error, 'OFFSET_OUT_OF_RANGE')) return endOffset;
    throw error;
  }
}

async function offsetOfTime(log: ReachedLog, timestampMs: number, endOffset: number): Promise<number> {
  return (await log.findByTime(timestampMs))?.offset ?? endOffset;
}

/**
 * Where a consumer with this `x-stream-offset` starts, which may lie beyond either end of the log. The end is taken as
 * it is during the call, and an invalid argument throws at once.
 */
export function startOffset(
  argument: FieldValue | undefined,
  log: ReachedLog,
  nowMs: number,
  description: string,
): number | Promise<number> {
  const endOffset = log.stableOffset;
  const text = textOf(argument);
  if (!argument || text === 'next') return endOffset;
  if (text === 'first') return 0;
  if (text === 'last') return offsetOfLastBatch(log, endOffset);
  if (argument.type === 'T') return offsetOfTime(log, Number(argument.value) * 1000, endOffset);
  const ageMs = intervalMs(text ?? '');
  if (ageMs !== undefined) return offsetOfTime(log, nowMs - ageMs, endOffset);
  const offset = integerOf(argument);
  if (offset !== undefined) return offset;
  const value = text === undefined ? display(argument) : `<<"${text}">>`;
  throw preconditionFailed(
    `invalid arg '${STREAM_OFFSET}' for ${description}: {invalid_stream_offset_arg,{${TYPE_NAMES[argument.type]},${value}}}`,
  );
}
