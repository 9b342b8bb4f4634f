import { StorageError, type StorageErrorCode } from '../../storage/errors.ts';
import { TopicError, type TopicErrorCode } from '../topics/topics.ts';

/** `busy` means that consumers are in the way, and `unavailable` that a later try may work. */
export type OperationErrorCode = 'invalid' | 'forbidden' | 'not_found' | 'exists' | 'busy' | 'unavailable';

/** A refusal of an operator's request. The message says why, and is fit to show. */
export class OperationError extends Error {
  override readonly name = 'OperationError';
  readonly code: OperationErrorCode;

  constructor(code: OperationErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}

const PASSING: ReadonlySet<StorageErrorCode> = new Set([
  'NOT_OWNER',
  'FENCED',
  'UNAVAILABLE',
  'WRITE_FAILED',
  'FULL',
  'CLOSED',
]);
const TOPIC_CODES: Partial<Record<TopicErrorCode, OperationErrorCode>> = { EXISTS: 'exists', NOT_FOUND: 'not_found' };

/** The refusal that a topic's or the store's error amounts to. A fault, such as damage, stays as it is. */
export function asOperationError(error: unknown): unknown {
  if (error instanceof TopicError) return new OperationError(TOPIC_CODES[error.code] ?? 'invalid', error.message);
  const isPassing = error instanceof StorageError && PASSING.has(error.code);
  return isPassing ? new OperationError('unavailable', error.message) : error;
}
