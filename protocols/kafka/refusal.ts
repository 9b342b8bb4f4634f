import type { Ownership } from '../../broker/ownership.ts';
import { TopicError, type TopicErrorCode } from '../../broker/topics/topics.ts';
import { StorageError, type StorageErrorCode } from '../../storage/errors.ts';
import { InvalidBatchError, type InvalidBatchReason } from '../../storage/records/invalid-batch-error.ts';
import { ErrorCode } from './error-codes.ts';
import type { RequestContext } from './request-handler.ts';

/** A message may quote a client's text, and must still fit in a protocol string. */
const MAX_MESSAGE_LENGTH = 1000;

/** Why one item of a request, such as a topic or a partition, is not served. It is returned, not thrown. */
export class Refusal {
  readonly errorCode: ErrorCode;
  readonly errorMessage: string | null;
  /** The failure behind it, where the broker is at fault and not the client. */
  readonly fault: unknown;

  constructor(errorCode: ErrorCode, errorMessage: string | null = null, fault?: unknown) {
    this.errorCode = errorCode;
    this.errorMessage = errorMessage?.slice(0, MAX_MESSAGE_LENGTH) ?? null;
    this.fault = fault;
  }
}

const TOPIC_ERRORS: Record<TopicErrorCode, ErrorCode> = {
  INVALID_NAME: ErrorCode.InvalidTopic,
  INVALID_PARTITIONS: ErrorCode.InvalidPartitions,
  INVALID_CONFIG: ErrorCode.InvalidConfig,
  EXISTS: ErrorCode.TopicAlreadyExists,
  NOT_FOUND: ErrorCode.UnknownTopicOrPartition,
};

const BATCH_ERRORS: Record<InvalidBatchReason, ErrorCode> = {
  corrupt: ErrorCode.CorruptMessage,
  invalid: ErrorCode.InvalidRecord,
  'unsupported-magic': ErrorCode.InvalidRecord,
  'unsupported-codec': ErrorCode.UnsupportedCompressionType,
  'too-large': ErrorCode.MessageTooLarge,
  timestamp: ErrorCode.InvalidTimestamp,
};

/** The storage errors that are no fault of the store. */
const STORAGE_ERRORS: Partial<Record<StorageErrorCode, ErrorCode>> = {
  CLOSED: ErrorCode.NotLeaderOrFollower,
  FENCED: ErrorCode.NotLeaderOrFollower,
  NOT_OWNER: ErrorCode.NotLeaderOrFollower,
  OFFSET_OUT_OF_RANGE: ErrorCode.OffsetOutOfRange,
  OUT_OF_ORDER_SEQUENCE: ErrorCode.OutOfOrderSequenceNumber,
  STALE_PRODUCER_EPOCH: ErrorCode.InvalidProducerEpoch,
  TRANSACTION_OPEN: ErrorCode.InvalidTxnState,
};

/** Kafka's name for an error from the layers below. A fault's own message may name files, so it stays in the log. */
export function refusalFor(error: unknown): Refusal {
  if (error instanceof TopicError) return new Refusal(TOPIC_ERRORS[error.code], error.message);
  if (error instanceof InvalidBatchError) return new Refusal(BATCH_ERRORS[error.reason], error.message);
  if (!(error instanceof StorageError)) return new Refusal(ErrorCode.UnknownServerError, null, error);
  const errorCode = STORAGE_ERRORS[error.code];
  if (errorCode !== undefined) return new Refusal(errorCode, error.message);
  return new Refusal(ErrorCode.KafkaStorageError, `the store failed (${error.code}); see the broker's log`, error);
}

/** The errors after which a batch that an open log was given may yet be found by the partition's next owner. */
const UNSURE_APPENDS: ReadonlySet<StorageErrorCode> = new Set(['WRITE_FAILED', 'FENCED', 'CLOSED']);

/** Producers retry after either kind of code, but report a batch as surely not stored unless it timed out. */
export function refusalForAppend(error: unknown, { isCluster }: Ownership): Refusal {
  if (!(isCluster && error instanceof StorageError && UNSURE_APPENDS.has(error.code))) return refusalFor(error);
  const fault = error.code === 'WRITE_FAILED' ? error : undefined;
  return new Refusal(ErrorCode.RequestTimedOut, `the batch may or may not have been stored (${error.code})`, fault);
}

/** For a change to a topic. Admin clients send it again after NOT_CONTROLLER, and not after a storage error. */
export function refusalForChange(error: unknown, { isCluster }: Ownership): Refusal {
  if (!(isCluster && error instanceof StorageError)) return refusalFor(error);
  if (error.code === 'WRITE_FAILED') {
    return new Refusal(ErrorCode.RequestTimedOut, 'the change may or may not have been made', error);
  }
  if (error.code !== 'UNAVAILABLE' && error.code !== 'VERSION_CONFLICT') return refusalFor(error);
  return new Refusal(ErrorCode.NotController, 'this broker cannot change topics for now', error);
}

/** What healthy clients meet while their metadata or position catches up. */
const ROUTINE_ERRORS: ReadonlySet<ErrorCode> = new Set([
  ErrorCode.UnknownTopicOrPartition,
  ErrorCode.UnknownTopicId,
  ErrorCode.LeaderNotAvailable,
  ErrorCode.NotLeaderOrFollower,
  ErrorCode.FencedLeaderEpoch,
  ErrorCode.UnknownLeaderEpoch,
  ErrorCode.OffsetOutOfRange,
  ErrorCode.TopicAlreadyExists,
  ErrorCode.NotCoordinator,
  ErrorCode.ConcurrentTransactions,
]);

export const MAX_LINES_PER_REQUEST = 10;
const linesLogged = new WeakMap<RequestContext, number>();

/** Logs who was refused what, and why. `subject` names the API and the item. */
export function logRefusal(
  context: RequestContext,
  refusal: Refusal,
  subject: { api: string } & Record<string, unknown>,
): void {
  const { errorCode, errorMessage, fault } = refusal;
  const { logger } = context.connection;
  const fields = { clientId: context.clientId, ...subject, errorCode, cause: errorMessage ?? undefined };
  if (ROUTINE_ERRORS.has(errorCode)) {
    logger.debug(fields, 'refused a request');
    return;
  }
  const lines = linesLogged.get(context) ?? 0;
  if (lines >= MAX_LINES_PER_REQUEST) return;
  linesLogged.set(context, lines + 1);
  if (fault === undefined) logger.warn(fields, 'refused a request');
  else logger.error({ ...fields, err: fault }, 'a request failed');
}
