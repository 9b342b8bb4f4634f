import type { CursorPosition } from '../../storage/cursor/cursor.ts';
import type { StoredRecord } from '../../storage/records/record.ts';
import type { Backlog } from '../subscriptions/backlog.ts';
import type { ReachedLog } from './reached-log.ts';
import type { Topic } from './topics.ts';

/** An offset, which is held within the log, or one end of the log. `latest` is the stable offset. */
export type StartPosition = 'earliest' | 'latest' | number;

/**
 * One stored batch, decompressed and parsed. All readers get the same object for as long as a bounded cache holds it, so
 * a protocol can use it as the key of a `WeakMap` to convert a batch once. After that, and perhaps for a partition's
 * only reader, it is parsed into a new object: compare batches by `baseOffset`.
 */
export interface ParsedBatch {
  readonly baseOffset: number;
  /** The offset after the last that it spans. */
  readonly endOffset: number;
  /** In offset order. Compaction leaves gaps, and a given reader may have acknowledged any of them already. */
  readonly records: readonly TopicRecord[];
  /** False if only this reader has it, and is passing through, so that a converted form is not worth keeping. */
  readonly isShared: boolean;
  /** Counts what a protocol keeps with the batch, such as a converted form, against that cache's budget. */
  readonly charge: (bytes: number) => void;
}

export interface TopicRecord extends StoredRecord {
  readonly batch: ParsedBatch;
}

/**
 * One partition as one reader sees it. It yields committed data records only, decompressed: never a marker, a record of
 * an aborted transaction, or one at or above the stable offset. Records of one batch are parsed once for all readers.
 *
 * `readyCount` may include markers and aborted or compacted records that lie beyond the next real one. It is never too
 * low, and it falls to 0 by itself once no record is left. What the log drops from its start counts as acknowledged,
 * even if it is held. Held records may have their deliveries counted late, and in any order.
 */
export interface TopicBacklog extends Backlog {
  /** Everything below this offset is acknowledged. */
  readonly floor: number;
  /** A copy, made on each use. */
  readonly position: CursorPosition;
  /** Whether it was closed, or its subscription or topic deleted. */
  readonly closed: boolean;
  head(): TopicRecord | Promise<void> | undefined;
  read(offset: number): Promise<TopicRecord | undefined>;

  /**
   * Promises that the reader is done with a record from the head before it awaits anything, so that memory can be used
   * again. Buffers that it has got from the record by then stay good.
   */
  lendRecords(): void;
  /** Until it is closed, yields nothing from this offset on. No such record may be held. */
  stopAt(endOffset: number): void;
  /** Acknowledges every offset from `start` to before `end`, whether it is ready or unacknowledged. */
  acknowledgeRange(start: number, end: number): void;
  /**
   * Makes everything from `position` on ready and everything below it acknowledged: at once, and durably when it
   * resolves. Nothing stays held, and delivery counts start again from zero.
   */
  seek(position: StartPosition): Promise<void>;
  /** Releases what is unacknowledged and frees the memory. A durable subscription's cursor stays. */
  close(): void;
}

export interface SubscriptionIdentity {
  /** The protocol whose names these are, such as `native`. */
  readonly owner: string;
  readonly name: string;
}

export interface PlacedSubscription extends SubscriptionIdentity {
  readonly topicId: string;
  readonly partition: number;
}

/**
 * Positions in topics. A durable one holds back retention until it is deleted, whether or not it is open. In a cluster each
 * is kept with its partition, and only that one's owner can use it, unless it comes from `keptIn`.
 */
export interface TopicSubscriptions {
  /**
   * Subscriptions that move with this bundle, and may be on any broker's partitions. They serve until the bundle is
   * released. Throws `NOT_OWNER` for another broker's bundle. On a single node it changes nothing.
   */
  keptIn(bundle: number): TopicSubscriptions;
  /** The log that its subscriptions on this partition read. Calls keep their order, as those of `Topics.log` do. */
  reach(topic: Topic, partition: number): Promise<ReachedLog>;
  /**
   * Opens a durable subscription on one partition, and first creates it at `start` if it is new. Until that backlog is
   * closed, every call for it resolves to the same one. `latest` means `earliest` in a partition that the topic gained
   * after a subscription of that name began on partition 0.
   */
  open(topic: Topic, partition: number, identity: SubscriptionIdentity, start: StartPosition): Promise<TopicBacklog>;
  /** A position that ends when it is closed, and holds nothing back. */
  openReader(topic: Topic, partition: number, start: StartPosition): Promise<TopicBacklog>;
  /** Where a durable subscription stands, if it exists. It opens no backlog, and disturbs none. */
  positionOf(topic: Topic, partition: number, identity: SubscriptionIdentity): Promise<CursorPosition | undefined>;
  /** Opens no log. */
  list(topic: Topic, partition: number): SubscriptionIdentity[];
  /** On all topics, without a look at those that have none. Just after a start, a topic may turn out to be deleted. */
  ownedBy(owner: string): PlacedSubscription[];
  /** Closes its backlog. A subscription that does not exist is ignored. */
  delete(topic: Topic, partition: number, identity: SubscriptionIdentity): Promise<void>;
  /** Whether producers must be refused, because a durable subscription's backlog has reached the configured limit. */
  isOverLimit(topic: Topic, partition: number): boolean;
}
