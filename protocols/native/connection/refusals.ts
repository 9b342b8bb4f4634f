import { TopicError } from '../../../broker/topics/topics.ts';
import { TooManyLoginsError } from '../../../broker/users/hashing-queue.ts';
import { StorageError, type StorageErrorCode } from '../../../storage/errors.ts';
import { type Command, LookupOutcome, MetadataOutcome } from '../wire/commands.ts';
import { Refusal, ServerError } from '../wire/errors.ts';

/** In a cluster these pass: the bundle finds an owner, and a failed ledger is replaced. */
const PASSING: ReadonlySet<StorageErrorCode> = new Set([
  'NOT_OWNER',
  'FENCED',
  'UNAVAILABLE',
  'WRITE_FAILED',
  'VERSION_CONFLICT',
]);

/** Undefined for an error that is the broker's own fault. */
export function asRefusal(error: unknown, isCluster: boolean): Refusal | undefined {
  if (error instanceof Refusal) return error;
  if (error instanceof TopicError && error.code === 'NOT_FOUND') return new Refusal('TopicNotFound', error.message);
  if (error instanceof TooManyLoginsError) return new Refusal('ServiceNotReady', error.message);
  if (!(error instanceof StorageError)) return undefined;
  const isPassing = error.code === 'CLOSED' || (isCluster && PASSING.has(error.code));
  return new Refusal(isPassing ? 'ServiceNotReady' : 'PersistenceError', error.message);
}

/** Clients wait for each kind of answer in a table of its own, so a plain ERROR would not reach all of them. */
export function answerTo(command: Command, refusal: Refusal): Command | undefined {
  const failure = { error: ServerError[refusal.code], message: refusal.message };
  if (command.type === 'connect') return { type: 'error', requestId: -1n, ...failure };
  if (command.type === 'send') {
    return { type: 'sendError', producerId: command.producerId, sequenceId: command.sequenceId, ...failure };
  }
  if (!('requestId' in command) || command.requestId === undefined) return undefined;
  const answer = { requestId: command.requestId, ...failure };
  switch (command.type) {
    case 'partitionedMetadata':
      return { type: 'partitionedMetadataResponse', outcome: MetadataOutcome.failed, ...answer };
    case 'lookup':
      return { type: 'lookupResponse', outcome: LookupOutcome.failed, ...answer };
    case 'ack':
      return { type: 'ackResponse', consumerId: command.consumerId, ...answer };
    case 'consumerStats':
    case 'getSchema':
    case 'getOrCreateSchema':
    case 'newTransaction':
    case 'connectCoordinator':
      return { type: `${command.type}Response`, ...answer };
    default:
      return { type: 'error', ...answer };
  }
}
