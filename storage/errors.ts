export type StorageErrorCode =
  /** A write or sync failed, and its outcome is unknown. */
  | 'WRITE_FAILED'
  /** There is no room for the write. */
  | 'FULL'
  /** Stored bytes are not what was written. */
  | 'CORRUPT'
  /** The data was written by a newer release. */
  | 'NEWER_FORMAT'
  /** Another process uses the data directory. */
  | 'LOCKED'
  /** The ledger was recovered by someone else, so its writer may not go on. */
  | 'FENCED'
  | 'NO_SUCH_LEDGER'
  /** ZooKeeper, enough bookies or another broker cannot be reached for now. Nothing was written. */
  | 'UNAVAILABLE'
  /** The bundle belongs to another broker, or to none. */
  | 'NOT_OWNER'
  /** The store or log was closed or deleted. */
  | 'CLOSED'
  /** A conditional metadata write found another version. */
  | 'VERSION_CONFLICT'
  | 'OFFSET_OUT_OF_RANGE'
  /** An idempotent producer skipped a sequence number. */
  | 'OUT_OF_ORDER_SEQUENCE'
  /** An idempotent producer has been replaced by one with a higher epoch. */
  | 'STALE_PRODUCER_EPOCH'
  /** A producer sent a batch that is not part of the transaction that it has open. */
  | 'TRANSACTION_OPEN';

/** Ends the message of an error that found a data directory damaged. */
export const DAMAGE_REMEDY =
  'Stop the broker and run `headrace storage verify`, then `headrace storage repair` or `headrace restore`';

/** A failure that callers may branch on by `code`. The message names the cause and, where there is one, the remedy. */
export class StorageError extends Error {
  override readonly name = 'StorageError';
  readonly code: StorageErrorCode;

  constructor(code: StorageErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function isStorageError(error: unknown, code: StorageErrorCode): error is StorageError {
  return error instanceof StorageError && error.code === code;
}

/** Refuses, by name, anything stored in a format that this release does not know. */
export function checkFormatVersion(subject: string, found: number, known: number): void {
  if (found === known) return;
  if (!(found > known)) throw new StorageError('CORRUPT', `${subject} has no valid format version`);
  throw new StorageError(
    'NEWER_FORMAT',
    `${subject} has format version ${found}, and this release reads up to ${known}; upgrade Headrace`,
  );
}
