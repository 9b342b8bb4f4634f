import type { StoredRecord } from '../../storage/records/record.ts';

/**
 * The records of one log, as one cursor sees them. Each is acknowledged, unacknowledged (someone holds it) or ready.
 * A backlog hands nothing out by itself: a subscription pulls from one or several, and picks the consumers.
 */
export interface Backlog {
  readonly readyCount: number;
  readonly unacknowledgedCount: number;

  /**
   * The ready record with the lowest offset, or undefined if there is none. Asking changes nothing that a caller sees.
   * A promise means that it has to be read first: ask again once that settles. It rejects if the log cannot be read.
   */
  head(): StoredRecord | Promise<void> | undefined;
  /** Makes the record that `head` has just returned unacknowledged. That alone does not count as a delivery. */
  claim(offset: number): void;
  /**
   * Counts a delivery of an unacknowledged record, and returns how often it may have been delivered before. Zero is a
   * promise that nobody has seen it.
   */
  recordDelivery(offset: number): number;
  /**
   * Straight after a claim of the record before `start`: up to where the offsets from `start` on are the next ready ones,
   * have never been delivered, and may be delivered with no wait.
   */
  freshRunEnd(start: number): number;
  /** A record below `freshRunEnd`. Undefined if it would have to be read, or the log has a gap there. */
  freshAt(offset: number): StoredRecord | undefined;
  /** As `claim` and `recordDelivery`, for offsets that `freshAt` has just returned. */
  deliverRun(start: number, end: number): void;
  /** Reads an unacknowledged record again, so that its holder need not keep it. Undefined if the log has dropped it. */
  read(offset: number): Promise<StoredRecord | undefined>;

  /** Stored in the background, within moments; see `flush`. An offset that is not unacknowledged is ignored. */
  acknowledge(offset: number): void;
  /** As `acknowledge`, for each offset from `start` to before `end`. */
  acknowledgeRun(start: number, end: number): void;
  /** Whether this offset is neither acknowledged nor held. */
  isReady(offset: number): boolean;

  /** The lowest offset from this one on that is ready or held, or is yet to be written. */
  nextUnacknowledged(offset: number): number;

  /** Acknowledges a ready record, wherever it lies. */
  drop(offset: number): void;

  /** Puts an unacknowledged record back in its old place. */
  release(offset: number): void;
  /** Drops every ready record. Resolves to their number, once that is durable. */
  purge(): Promise<number>;
  /** Resolves once the acknowledgements so far are as durable as the broker's appends. */
  flush(): Promise<void>;

  /** Calls back when a record may have become ready, and when the backlog closes. Returns the way to stop. */
  watch(listener: () => void): () => void;
  /** Lets go of what was read ahead, for when no consumer is left. */
  dropReadAhead(): void;
}
