import { CLAIMS, type Claim } from '../../disk/disk-reserve.ts';
import type { StorageError } from '../../errors.ts';
import type { EncodedRecord } from './record.ts';

/** An append that is settled once the record numbered `syncThrough` is on disk. */
export interface Waiter {
  readonly syncThrough: number;
  readonly resolve: () => void;
  readonly reject: (error: Error) => void;
}

/** Whose record it is. */
export interface Claimant {
  /** Undefined if it may not use the reserve. */
  readonly claim: Claim | undefined;
  /** Its queued records have found no room. Called at once, so that no later entry can leave a gap in their place. */
  onRefused(shortage: StorageError): void;
}

export interface Queued {
  /** Undefined once it is refused. It keeps its place, so that records keep their numbers and settle in order. */
  record: EncodedRecord | undefined;
  waiter: Waiter;
  readonly claimant: Claimant;
}

const strengthOf = (claim: Claim | undefined): number => (claim === undefined ? -1 : CLAIMS.indexOf(claim));

/** Among the records that are to be written, and no stronger than `strongest`. */
export function weakestClaim(queue: readonly Queued[], strongest: Claim): Claim | undefined {
  let weakest: Claim | undefined = strongest;
  for (const { record, claimant } of queue) {
    if (record !== undefined && strengthOf(claimant.claim) < strengthOf(weakest)) weakest = claimant.claim;
  }
  return weakest;
}

/** Refuses the records whose claim is no stronger than this. None may be in a write that is under way. */
export function refuseQueued(queue: readonly Queued[], claim: Claim | undefined, shortage: StorageError): void {
  for (const queued of queue) {
    const { record, waiter, claimant } = queued;
    if (record === undefined || strengthOf(claimant.claim) > strengthOf(claim)) continue;
    queued.record = undefined;
    queued.waiter = { ...waiter, resolve: () => waiter.reject(shortage) };
    claimant.onRefused(shortage);
  }
}
