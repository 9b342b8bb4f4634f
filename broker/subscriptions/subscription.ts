import type { StoredRecord } from '../../storage/records/record.ts';

export interface Delivery {
  readonly record: StoredRecord;
  /** How often the record may have been delivered before. Zero is a promise that nobody has seen it. */
  readonly earlierDeliveries: number;
}

export interface Consumer {
  /** Asked before every delivery. After it turns true again, call `Subscription.dispatch`. */
  hasCredit(): boolean;
  /**
   * From here the record is unacknowledged, until `acknowledge` or `release` names its offset; either may be called from
   * inside this method. Remember the offset, not the record, so that memory does not follow message sizes.
   */
  deliver(record: StoredRecord, earlierDeliveries: number): void;
  /** The log could not be read, and the consumer has been removed. */
  fail(error: Error): void;
}

/**
 * Hands the records of a log to consumers by credit, lowest offset first, and keeps the acknowledgements in a cursor.
 * Who holds which unacknowledged offset is for the protocol to remember.
 */
export interface Subscription {
  /** Records that wait for a consumer. */
  readonly readyCount: number;
  readonly unacknowledgedCount: number;
  readonly consumerCount: number;

  /** Deliveries start on a later turn of the event loop, never inside this call. */
  addConsumer(consumer: Consumer): void;
  /** What the consumer holds stays unacknowledged. */
  removeConsumer(consumer: Consumer): void;
  /** Looks for deliveries to make, on a later turn. Cheap to call often. */
  dispatch(): void;
  /** Takes one record without a consumer, or nothing if none is ready. It is unacknowledged from here. */
  take(): Promise<Delivery | undefined>;

  /** Stored in the background, within moments; see `flush`. An offset that is not unacknowledged is ignored. */
  acknowledge(offset: number): void;
  /** Puts an unacknowledged record back in its old place, to be delivered again. */
  release(offset: number): void;
  /** Drops every ready record. Resolves to their number, once that is durable. */
  purge(): Promise<number>;
  /** Resolves once the acknowledgements so far are as durable as the broker's appends. */
  flush(): Promise<void>;
}
