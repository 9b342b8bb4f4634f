import type { NewRecord } from '../../../storage/records/record.ts';
import { BATCH_BYTES } from '../limits.ts';
import type { Appender, AppendScheduler } from './append-scheduler.ts';
import { PartlyDeclined, type Publication, type Run } from './destination.ts';
import type { QueueContents } from './queue-contents.ts';

export interface WriterTarget {
  readonly isDeleted: boolean;
  /** Undefined until the queue is open. */
  readonly contents: QueueContents | undefined;
  open(): Promise<unknown>;
}

class Batch {
  records: NewRecord[] = [];
  readonly runs: Run[] = [];
  bytes = 0;
  hasPersistent = false;
  mustSync = false;
  /** Each message's `bytes`. */
  readonly sizes: number[] = [];
  readonly waiters: (() => void)[] = [];

  add({ record, bytes, summary, publisher, sequence, mustSync }: Publication): void {
    if (mustSync) this.mustSync = true;
    this.sizes.push(bytes);
    this.records.push(record);
    this.bytes += bytes;
    this.hasPersistent ||= summary.isPersistent;
    const run = this.runs.at(-1);
    if (run?.publisher === publisher && run.firstSequence + run.count === sequence) {
      run.count++;
      run.bytes += bytes;
    } else {
      this.runs.push({ publisher, firstSequence: sequence, count: 1, bytes });
    }
  }

  answer(failure: Error | undefined): void {
    if (failure instanceof PartlyDeclined) this.#answerEach(failure);
    else for (const run of this.runs) run.publisher.onStored(run, failure);
    for (const waiter of this.waiters) waiter();
  }

  #answerEach(declined: PartlyDeclined): void {
    let index = 0;
    for (const { publisher, firstSequence, count } of this.runs) {
      for (let step = 0; step < count; step++, index++) {
        const run = { publisher, firstSequence: firstSequence + step, count: 1, bytes: this.sizes[index] as number };
        publisher.onStored(run, declined.indexes.has(index) ? declined : undefined);
      }
    }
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
