import type { Durability } from '../../storage/ledger/ledger-store.ts';
import type { AppendResult, Log } from '../../storage/log/log.ts';
import type { SegmentedLog } from '../../storage/log/segmented-log.ts';
import type { Stretch } from './committed-read.ts';

/** A partition's log, whichever broker owns it. On a single node it is the log itself. */
export interface ReachedLog
  extends Pick<
    Log,
    'id' | 'startOffset' | 'endOffset' | 'stableOffset' | 'sizeBytes' | 'closed' | 'read' | 'findByTime' | 'watch'
  > {
  /** As `Log.append`, for a batch with no producer id. */
  append(batch: Buffer, durability?: Durability, isChecksumFresh?: boolean): Promise<AppendResult>;
  /** Set if the offsets are a copy of the owner's. Resolves once they are at least what the owner's were at the call. */
  catchUp?(): Promise<void>;
}

/** As much of a ledger's summary as tells what compaction has taken. */
export interface LedgerOutline {
  readonly baseOffset: number;
  readonly totals: { readonly recordCount: number };
}

/**
 * The log of another bundle's partition, which stays open while that moves from owner to owner. Its offsets never fall.
 * They follow the owner's while it is watched, and always include what was appended through it.
 */
export interface FollowedLog extends ReachedLog, Pick<Log, 'epoch' | 'readCached' | 'clampToEpoch'> {
  /** As of the last `catchUp`, and empty unless the topic is compacted. */
  readonly ledgers: readonly LedgerOutline[];
  catchUp(): Promise<void>;
  readCommitted(offset: number, maxBytes: number): Promise<Stretch>;
}

export type PartitionLog = SegmentedLog | FollowedLog;

export const isFollowed = (log: PartitionLog): log is FollowedLog => 'readCommitted' in log;

/** How an append to a `FollowedLog` fails where the owner's `isOverLimit` holds. */
export class BacklogLimitError extends Error {
  override readonly name = 'BacklogLimitError';
}

/** Undefined if none of them can be behind, as on a single node. */
export function catchUpAll(logs: readonly ReachedLog[]): Promise<unknown> | undefined {
  const catchUps = logs.flatMap((log) => log.catchUp?.() ?? []);
  return catchUps.length > 0 ? Promise.all(catchUps) : undefined;
}
