import type { Backlog } from '../../../broker/subscriptions/backlog.ts';
import type { StoredRecord } from '../../../storage/records/record.ts';
import type { Content } from '../wire/frames.ts';
import type { TravelledMessage } from './stored-message.ts';

/** Where a claimed message lies. It never holds the message's bytes. */
export interface Position {
  readonly lane: Lane;
  readonly offset: number;
  /** The length of the body. */
  readonly bytes: number;
}

/** The body bytes of a backlog's records that are not acknowledged. */
export interface Tally {
  /** Undefined until `measure` has run. */
  readonly bytes: number | undefined;
  measure(): Promise<void>;
  subtract(bytes: number): void;
  reset(bytes: number): void;
}

/** One backlog of a queue, and how its records read as messages. A queue changes nothing in it but its cursor. */
export abstract class Lane {
  readonly backlog: Backlog;
  /** The offset after the highest that has been claimed. */
  claimedEnd = 0;
  /** Records from here on have not yet had to wait for a consumer. */
  waitedEnd = 0;
  readonly #tally: Tally;
  #claimedBytes = 0;

  constructor(backlog: Backlog, tally: Tally) {
    this.backlog = backlog;
    this.#tally = tally;
  }

  abstract get endOffset(): number;
  abstract contentOf(record: StoredRecord): Content;
  abstract travelledMessageOf(record: StoredRecord): TravelledMessage;
  /** When the message expires, if ever. */
  abstract deadlineOf(record: StoredRecord): number | undefined;

  /** Undefined until `measure` has run. */
  get readyBytes(): number | undefined {
    const { bytes } = this.#tally;
    return bytes === undefined ? undefined : bytes - this.#claimedBytes;
  }

  measure(): Promise<void> {
    return this.#tally.measure();
  }

  /** Reads a claimed record again. */
  read(offset: number): Promise<StoredRecord | undefined> {
    return this.backlog.read(offset);
  }

  dropReadAhead(): void {
    this.backlog.dropReadAhead();
  }

  claim({ offset, bytes }: Position): void {
    this.backlog.claim(offset);
    this.#claimedBytes += bytes;
    if (offset >= this.claimedEnd) this.claimedEnd = offset + 1;
  }

  acknowledge({ offset, bytes }: Position): void {
    this.backlog.acknowledge(offset);
    this.#claimedBytes -= bytes;
    this.#tally.subtract(bytes);
  }

  release({ offset, bytes }: Position): void {
    this.#claimedBytes -= bytes;
    this.backlog.release(offset);
  }

  purge(): Promise<number> {
    this.#tally.reset(this.#claimedBytes);
    return this.backlog.purge();
  }
}

/** A queue's lanes, and whose turn it is. */
export interface LaneOrder {
  readonly lanes: readonly Lane[];
  /** The lane whose head is next, or undefined if all are empty. After a promise has settled, ask again. */
  next(): Lane | Promise<void> | undefined;
  /** The head of the lane that `next` named has been claimed. */
  advance(): void;
}
