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

/** Where claimed messages lie that follow one another, from `offset` on. */
export interface Stretch {
  readonly lane: Lane;
  readonly offset: number;
  /** The length of each body. */
  readonly sizes: readonly number[];
  /** Their sum. */
  readonly bytes: number;
}

/** One backlog of a queue, and how its records read as messages. A queue changes nothing in it but its cursor. */
export abstract class Lane {
  readonly backlog: Backlog;
  /** The offset after the highest that has been claimed. */
  claimedEnd = 0;
  /** Records from here on have not yet had to wait for a consumer. */
  waitedEnd = 0;

  constructor(backlog: Backlog) {
    this.backlog = backlog;
  }

  abstract get endOffset(): number;
  abstract contentOf(record: StoredRecord): Content;
  abstract travelledMessageOf(record: StoredRecord): TravelledMessage;
  /** When the message expires, if ever. */
  abstract deadlineOf(record: StoredRecord): number | undefined;

  /** Undefined until `measure` has run. */
  abstract get readyBytes(): number | undefined;
  abstract measure(): Promise<void>;

  /** Reads a claimed record again. */
  read(offset: number): Promise<StoredRecord | undefined> {
    return this.backlog.read(offset);
  }

  dropReadAhead(): void {
    this.backlog.dropReadAhead();
  }

  claim({ offset }: Position): void {
    this.backlog.claim(offset);
    if (offset >= this.claimedEnd) this.claimedEnd = offset + 1;
  }

  acknowledge({ offset }: Position): void {
    this.backlog.acknowledge(offset);
  }

  /** Claims what `Backlog.freshRunEnd` offered, and counts its delivery. */
  claimRun({ offset, sizes }: Stretch): void {
    for (const [index, bytes] of sizes.entries()) {
      this.claim({ lane: this, offset: offset + index, bytes });
      this.backlog.recordDelivery(offset + index);
    }
  }

  acknowledgeRun({ offset, sizes }: Stretch): void {
    for (const [index, bytes] of sizes.entries()) this.acknowledge({ lane: this, offset: offset + index, bytes });
  }

  /** For a ready record, wherever it lies. */
  drop({ offset }: Position): void {
    this.backlog.drop(offset);
  }

  release({ offset }: Position): void {
    this.backlog.release(offset);
  }

  purge(): Promise<number> {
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
