import { DAMAGE_REMEDY, StorageError } from '../../errors.ts';

export function corruption(path: string, position: number, what: string): StorageError {
  return new StorageError('CORRUPT', `${path} is damaged at byte ${position}: ${what}. ${DAMAGE_REMEDY}`);
}

/** What every write is answered with once the store has stopped. */
export function writesStopped(cause: unknown): StorageError {
  const reason = cause instanceof Error ? cause.message : String(cause);
  return new StorageError('WRITE_FAILED', `Writes have stopped (${reason}). Check the disk and restart`, { cause });
}
