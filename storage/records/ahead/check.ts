import { recordCountOf } from '../batch.ts';
import { peekRecords } from '../compression/peek.ts';
import { checkRecords } from '../record-validation.ts';

/** A check of a compressed batch's records, which is made before the batch's turn to be validated. */
export interface CheckedAhead {
  readonly batch: Buffer;
  readonly requireKeys: boolean;
  /** Set only if the records are sound. Otherwise validation checks them itself, and says what is wrong. */
  largestDeltaMs: number | undefined;
}

/** Gives the value for `largestDeltaMs`. It is the same on either thread. */
export function runCheck(batch: Buffer, requireKeys: boolean): number | undefined {
  const records = peekRecords(batch);
  try {
    return records && checkRecords(records, 0, recordCountOf(batch), requireKeys);
  } catch {
    return undefined;
  }
}
