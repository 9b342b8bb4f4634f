import type { NewRecord } from '../../../storage/records/record.ts';
import { BATCH_BYTES } from '../limits.ts';
import type { Appender, AppendScheduler } from './append-scheduler.ts';
import { PartlyDeclined, type Publication, type Publisher } from './destination.ts';
import type { QueueContents } from './queue-contents.ts';

export interface WriterTarget {
  readonly isDeleted: boolean;
  /** Undefined until the queue is open. */
  readonly contents: QueueContents | undefined;
  open(): Promise<unknown>;
}

/** Neighbours in a batch that have one publisher. It may have sent others elsewhere in between. */
interface Share {
  readonly publisher: Publisher;
  readonly sequences: number[];
  /** Each message's `bytes`, and their sum. */
  readonly sizes: number[];
  bytes: number;
}

class Batch {
  records: NewRecord[] = [];
  bytes = 0;
  hasPersistent = false;
  mustSync = false;
  readonly waiters: (() => void)[] = [];
  readonly #shares: Share[] = [];
  #lastShare: Share | undefined;

  add({ record, bytes, summary, publisher, sequence, mustSync }: Publication): void {
    if (mustSync) this.mustSync = true;
    this.records.push(record);
    this.bytes += bytes;
    this.hasPersistent ||= summary.isPersistent;
    const share = this.#lastShare;
    if (share?.publisher === publisher) {
      share.sequences.push(sequence);
      share.sizes.push(bytes);
      share.bytes += bytes;
    } else {
      this.#lastShare = { publisher, sequences: [sequence], sizes: [bytes], bytes };
      this.#shares.push(this.#lastShare);
    }
  }

  answer(failure: Error | undefined): void {
    let firstIndex = 0;
    for (const share of this.#shares) {
      if (!failure && share.publisher.onAllStored) share.publisher.onAllStored(share.sequences, share.bytes);
      else answerEach(share, firstIndex, failure);
      firstIndex += share.sequences.length;
    }
    for (const waiter of this.waiters) waiter();
  }
}

/** `firstIndex` is where the share begins in its batch. */
function answerEach({ publisher, sequences, sizes }: Share, firstIndex: number, failure: Error | undefined): void {
  for (const [step, firstSequence] of sequences.entries()) {
    const isSpared = failure instanceof PartlyDeclined && !failure.indexes.has(firstIndex + step);
    publisher.onStored(
      { publisher, firstSequence, count: 1, bytes: sizes[step] as number },
      isSpared ? undefined : failure,
    );
  }
}

/** Gathers one queue's incoming messages into batches, appends them in order, and tells their publishers. */
export class QueueWriter implements Appender {
  readonly #target: WriterTarget;
  readonly #scheduler: AppendScheduler;
  /** Not yet handed to the store. */
  readonly #waiting: Batch[] = [];
  /** Those with no outcome yet. Batches for different logs of one queue can end in any order. */
  readonly #unsettled = new Set<Batch>();

  constructor(target: WriterTarget, scheduler: AppendScheduler) {
    this.#target = target;
    this.#scheduler = scheduler;
  }

  /** Whether any message is on its way into the queue. */
  get isBusy(): boolean {
    return this.#unsettled.size > 0;
  }

  add(publication: Publication): void {
    let batch = this.#waiting.at(-1);
    if (!batch || batch.bytes >= BATCH_BYTES) {
      batch = new Batch();
      this.#unsettled.add(batch);
      if (this.#waiting.push(batch) === 1) this.#scheduler.schedule(this);
    }
    batch.add(publication);
  }

  /** Resolves once the messages added so far have been stored or have failed. */
  async settled(): Promise<void> {
    if (!this.isBusy) return;
    await Promise.all([...this.#unsettled].map(({ waiters }) => new Promise<void>((resolve) => waiters.push(resolve))));
  }

  appendNext(): boolean {
    const { contents, isDeleted } = this.#target;
    if (isDeleted) {
      this.#settleWaiting(undefined);
    } else if (contents) {
      const batch = this.#waiting.shift();
      if (batch) void this.#append(contents, batch);
      return this.#waiting.length > 0;
    } else {
      this.#target.open().then(
        () => this.#scheduler.schedule(this),
        (error: Error) => this.#settleWaiting(error),
      );
    }
    return false;
  }

  async #append(contents: QueueContents, batch: Batch): Promise<void> {
    let failure: Error | undefined;
    try {
      const appended = contents.append(batch.records, batch.hasPersistent, batch.mustSync);
      // The records are views of the sockets' chunks, which need not wait for the disk.
      batch.records = [];
      await appended;
    } catch (error) {
      failure = error as Error;
    }
    this.#settle(batch, failure);
  }

  #settleWaiting(failure: Error | undefined): void {
    for (const batch of this.#waiting.splice(0)) this.#settle(batch, failure);
  }

  #settle(batch: Batch, failure: Error | undefined): void {
    this.#unsettled.delete(batch);
    // As in RabbitMQ, a message that was deleted along with its queue has been dealt with.
    batch.answer(this.#target.isDeleted ? undefined : failure);
  }
}
