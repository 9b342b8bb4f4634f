import { maxTimestampLeadMs } from '../../../broker/topics/topic-settings.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import type { CheckedAhead } from '../../../storage/records/ahead/check.ts';
import { checkAhead, isCheckableAhead } from '../../../storage/records/ahead/check-queue.ts';
import {
  BATCH_HEADER_BYTES,
  BATCH_LENGTH_OVERHEAD_BYTES,
  BATCH_MAGIC,
  BatchField,
  Codec,
  codecOf,
} from '../../../storage/records/batch.ts';
import { recompress } from '../../../storage/records/batch-rebuild.ts';
import { validateBatch } from '../../../storage/records/batch-validation.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal, refusalFor } from '../refusal.ts';

const FIRST_VERSION_WITH_BATCHES = 3;
const FIRST_VERSION_WITH_ZSTD = 7;
/** Less than this is checked sooner on the spot, where pipelined requests also stay in one turn and share a commit. */
const MIN_BYTES_CHECKED_AHEAD = 32 * 1024;
/** A larger request takes turns with others, and can be refused part of the way through when the broker stops. */
export const MAX_WRITES_CHECKED_AHEAD = 64;

function holdsWholeBatch(records: Buffer): boolean {
  if (records.length < BATCH_HEADER_BYTES) return false;
  return records.readInt32BE(BatchField.length) + BATCH_LENGTH_OVERHEAD_BYTES <= records.length;
}

function checkHeader(batch: Buffer, topic: Topic, version: number): Refusal | undefined {
  const magic = batch[BatchField.magic];
  if (magic !== undefined && magic < BATCH_MAGIC) {
    const code = version < FIRST_VERSION_WITH_BATCHES ? ErrorCode.UnsupportedForMessageFormat : ErrorCode.InvalidRecord;
    return new Refusal(code, `message format v${magic} is not supported; use a client for Kafka 0.11 or newer`);
  }
  if (!holdsWholeBatch(batch)) return new Refusal(ErrorCode.InvalidRecord, 'there is no whole record batch');
  if (codecOf(batch) === Codec.zstd && version < FIRST_VERSION_WITH_ZSTD) {
    return new Refusal(ErrorCode.UnsupportedCompressionType, `zstd needs Produce v${FIRST_VERSION_WITH_ZSTD} or newer`);
  }
  return checkSize(batch, topic);
}

function checkSize(batch: Buffer, topic: Topic): Refusal | undefined {
  const { maxMessageBytes } = topic.settings;
  if (batch.length > maxMessageBytes) {
    const message = `the batch has ${batch.length} bytes, and max.message.bytes is ${maxMessageBytes}`;
    return new Refusal(ErrorCode.MessageTooLarge, message);
  }
  return undefined;
}

/** Applies `compression.type` to a valid batch, which may then be too large after all. */
function inTopicCodec(batch: Buffer, topic: Topic): Buffer | Promise<Buffer | Refusal> {
  const { codec } = topic.settings;
  if (codec === undefined || codec === codecOf(batch)) return batch;
  return recompress(batch, codec).then((stored) => checkSize(stored, topic) ?? stored, refusalFor);
}

/**
 * Checks the compressed records of some writes side by side, where there are enough to gain by it. The promise never
 * rejects, and gives what to pass to `admitBatch`, at the index of each write.
 */
export function checkWritesAhead(
  writes: readonly { readonly batch: Buffer; readonly topic: Topic | Refusal }[],
): Promise<(CheckedAhead | undefined)[]> | undefined {
  let bytes = 0;
  for (const { batch } of writes) if (isCheckableAhead(batch)) bytes += batch.length;
  if (bytes < MIN_BYTES_CHECKED_AHEAD) return undefined;
  const checks = writes.map(({ batch, topic }): CheckedAhead | undefined => {
    if (topic instanceof Refusal || !isCheckableAhead(batch)) return undefined;
    return { batch, requireKeys: topic.settings.compacted, largestDeltaMs: undefined };
  });
  return checkAhead(checks.filter((check) => check !== undefined)).then(() => checks);
}

/**
 * Checks a producer's batch against the protocol and the topic's configs, corrects its timestamps in place, and gives
 * the batch to store. Gives a promise, which never rejects, only where a codec needs one.
 */
export function admitBatch(
  batch: Buffer,
  topic: Topic,
  version: number,
  nowMs: number,
  ahead?: CheckedAhead,
): Buffer | Refusal | Promise<Buffer | Refusal> {
  const refusal = checkHeader(batch, topic, version);
  if (refusal) return refusal;
  const { compacted, logAppendTime } = topic.settings;
  try {
    const validating = validateBatch(
      batch,
      {
        requireKeys: compacted,
        logAppendTimeMs: logAppendTime ? nowMs : undefined,
        maxTimestampMs: logAppendTime ? undefined : nowMs + maxTimestampLeadMs(topic),
      },
      ahead,
    );
    return validating ? validating.then(() => inTopicCodec(batch, topic), refusalFor) : inTopicCodec(batch, topic);
  } catch (error) {
    return refusalFor(error);
  }
}
