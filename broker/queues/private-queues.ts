import type { Cursor } from '../../storage/cursor/cursor.ts';
import type { Durability } from '../../storage/ledger/ledger-store.ts';
import type { AppendResult, Log } from '../../storage/log/log.ts';
import type { MetadataWrite } from '../../storage/metadata/metadata-store.ts';
import type { Backlog } from '../subscriptions/backlog.ts';

/** The protocol keeps this in its own definition of the queue. */
export interface PrivateQueueIdentity {
  /** Unique for all time, such as a UUID: a queue that is deleted and declared again has a new one. */
  readonly id: string;
  /** A transient queue leaves no trace after a restart, and touches the disk only when memory runs short. */
  readonly durable: boolean;
  /** Queues with the same value belong to the same broker. */
  readonly ownershipKey: string;
  /** Its records are seldom read soon after they are written, so they are kept out of the cache of recent batches. */
  readonly uncached?: boolean;
  /**
   * Its reader is done with a record from the backlog's head before it awaits anything, so that memory can be used again.
   * Buffers that it has got from the record by then stay good.
   */
  readonly borrowsRecords?: boolean;
}

/** A log with one cursor. Acknowledged records give their space back. */
export interface PrivateQueue {
  /** As `Log.append`, which changes the batch: each queue needs a copy of its own. */
  append(batch: Buffer, durability?: Durability, isChecksumFresh?: boolean): Promise<AppendResult>;
  readonly backlog: Backlog;
  /** What lies under the backlog, only to be looked at. */
  readonly log: Log;
  readonly cursor: Pick<Cursor, 'acknowledgedCount' | 'nextUnacknowledged' | 'countUnacknowledged'>;
}

export interface PrivateQueues {
  /** Opens the queue, empty if it is new. Every call for one queue returns the same promise. */
  open(identity: PrivateQueueIdentity): Promise<PrivateQueue>;
  /**
   * Deletes the queues, open or not, in one metadata commit with `alongside`, so that a crash cannot leave the messages
   * without their definition. Their backlogs close before that commit, and appends may fail with `CLOSED`.
   */
  delete(identities: readonly PrivateQueueIdentity[], alongside?: readonly MetadataWrite[]): Promise<void>;
}
