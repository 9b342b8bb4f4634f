import { BATCH_HEADER_BYTES, BatchField, producerIdOf } from '../../../storage/records/batch.ts';
import { ErrorCode } from '../error-codes.ts';

/** A producer's batch, and the partition as the client named it. */
export interface Sent {
  readonly label: string;
  readonly index: number;
  readonly batch: Buffer;
}

/** After these a producer sends the same batch again. */
const PASSING_ERRORS: ReadonlySet<number> = new Set([
  ErrorCode.UnknownTopicOrPartition,
  ErrorCode.UnknownTopicId,
  ErrorCode.LeaderNotAvailable,
  ErrorCode.NotLeaderOrFollower,
  ErrorCode.RequestTimedOut,
  ErrorCode.NotEnoughReplicas,
  ErrorCode.KafkaStorageError,
]);

export function isPassing(errorCode: number): boolean {
  return PASSING_ERRORS.has(errorCode);
}

/** Undefined unless the batch is an idempotent producer's. */
export function sequenceOf(batch: Buffer): number | undefined {
  if (batch.length < BATCH_HEADER_BYTES || producerIdOf(batch) < 0) return undefined;
  return batch.readInt32BE(BatchField.baseSequence);
}

/** The same for all batches that share a run of sequence numbers. */
export function sequenceKeyOf({ label, index, batch }: Sent): string {
  return `${producerIdOf(batch)}/${batch.readInt16BE(BatchField.producerEpoch)}/${index}/${label}`;
}
