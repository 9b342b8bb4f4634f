import type { Backlog } from '../subscriptions/backlog.ts';
import type { Topic } from './topics.ts';

/** An offset, or one end of the log. */
export type StartPosition = 'earliest' | 'latest' | number;

/**
 * One partition as one reader sees it. It yields committed data records only, decompressed: never a marker, a record of
 * an aborted transaction, or one at or above the stable offset. Records of one batch are parsed once for all readers.
 */
export interface TopicBacklog extends Backlog {
  /** Everything below this offset is acknowledged. */
  readonly floor: number;
  /** Whether it was closed, or its subscription or topic deleted. */
  readonly closed: boolean;
  /** Acknowledges every offset from `start` to before `end`, whether it is ready or unacknowledged. */
  acknowledgeRange(start: number, end: number): void;
  /** Makes everything from `position` on ready and everything below it acknowledged, durably. Nothing stays held. */
  seek(position: StartPosition): Promise<void>;
  /** Releases what is unacknowledged and frees the memory. A durable subscription's cursor stays. */
  close(): void;
}

export interface SubscriptionIdentity {
  /** The protocol whose names these are, such as `native`. */
  readonly owner: string;
  readonly name: string;
}

/** Positions in topics. A durable one holds back retention until it is deleted, whether or not it is open. */
export interface TopicSubscriptions {
  /**
   * Opens a durable subscription on one partition, and first creates it at `start` if it is new. Until that backlog is
   * closed, every call for it resolves to the same one.
   */
  open(topic: Topic, partition: number, identity: SubscriptionIdentity, start: StartPosition): Promise<TopicBacklog>;
  /** A position that ends when it is closed, and holds nothing back. */
  openReader(topic: Topic, partition: number, start: StartPosition): Promise<TopicBacklog>;
  list(topic: Topic, partition: number): SubscriptionIdentity[];
  delete(topic: Topic, partition: number, identity: SubscriptionIdentity): Promise<void>;
  /** Whether producers must be refused, because a durable subscription's backlog has reached the configured limit. */
  isOverLimit(topic: Topic, partition: number): boolean;
}
