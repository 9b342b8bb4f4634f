import { background } from '../../../storage/background-pacer.ts';
import { BufferLoan } from '../../../storage/buffer-loan.ts';
import { BATCH_HEADER_BYTES, endOffsetOf, recordCountOf } from '../../../storage/records/batch.ts';
import { MAX_FETCH_DROPPED_BYTES } from '../limits.ts';
import { Pacer } from '../pacer.ts';
import { LOG_CLOSED } from '../partitions.ts';
import { Refusal, refusalFor } from '../refusal.ts';
import type { RequestContext } from '../request-handler.ts';
import type { PartitionRead } from './partition-read.ts';

/** The least that is read at a time on the way through emptied batches, however little room the client has. */
const MIN_STRIDE_BYTES = 64 * 1024;
/** A read from disk that holds more than this for each byte that it adds to the response is copied out of its memory. */
const MAX_HELD_PER_SENT_BYTE = 4;

export interface PollLimits {
  readonly minBytes: number;
  readonly maxBytes: number;
  readonly maxWaitMs: number;
}

/** Gathers batches for one Fetch. After a wake-up it reads on from where it was, so no batch is read twice. */
export class LongPoll {
  readonly #reads: readonly PartitionRead[];
  readonly #limits: PollLimits;
  readonly #copies = new BufferLoan();
  readonly #loans = [this.#copies];
  readonly #pacer = new Pacer();
  #sizeBytes = 0;
  /** Room that full partitions could not use. It counts towards `minBytes`, since waiting would not fill it. */
  #unusableBytes = 0;
  #droppedBytes = 0;
  /** The response is full, a partition has failed, or time is up. */
  #mustAnswer = false;
  #wake: (() => void) | undefined;

  constructor(reads: readonly PartitionRead[], limits: PollLimits) {
    this.#reads = reads;
    this.#limits = limits;
  }

  /** Resolves when the reads hold `minBytes`, or there is a reason not to wait for that. */
  async run(context: RequestContext): Promise<void> {
    await this.#readNews();
    if (this.#isSatisfied() || this.#limits.maxWaitMs <= 0 || this.#reads.length === 0) return;
    const wake = (): void => this.#wake?.();
    const giveUp = (): void => {
      this.#mustAnswer = true;
      wake();
    };
    const timer = context.broker.livenessClock.setTimer(this.#limits.maxWaitMs, giveUp);
    const withdrawals = [context.onClose(giveUp), ...this.#reads.map(({ log }) => log.watch(wake))];
    try {
      while (!this.#isSatisfied()) await this.#waitAndRead();
    } finally {
      timer.cancel();
      for (const withdraw of withdrawals) withdraw();
    }
  }

  /** The batches may not be used after this. */
  giveBack(): void {
    for (const loan of this.#loans) loan.giveBack();
  }

  #isSatisfied(): boolean {
    return this.#mustAnswer || this.#sizeBytes + this.#unusableBytes >= this.#limits.minBytes;
  }

  async #waitAndRead(): Promise<void> {
    // A batch that arrived during the last read woke nobody.
    if (!this.#reads.some((read) => read.hasNews)) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    await this.#readNews();
  }

  async #readNews(): Promise<void> {
    for (const read of this.#reads) {
      const pause = read.hasNews && this.#pacer.step();
      if (pause) await pause;
      if (!read.hasNews) continue;
      const { log, readableEnd, nextOffset: fromOffset } = read;
      const firstNew = read.batches.length;
      while (read.hasNews) {
        const roomBytes = this.#roomFor(read);
        if (log.closed) this.#refuse(read, LOG_CLOSED);
        else if (this.#sizeBytes > 0 && roomBytes < BATCH_HEADER_BYTES) this.#markFull(read, BATCH_HEADER_BYTES);
        else {
          const wantedBytes = read.emptiedBatch ? Math.max(roomBytes, MIN_STRIDE_BYTES) : roomBytes;
          const cached = log.readCached(read.nextOffset, wantedBytes, this.#copies);
          if (cached) this.#take(read, cached, roomBytes, readableEnd);
          else await this.#takeFromDisk(read, wantedBytes, roomBytes, readableEnd);
        }
        // kafkajs never steps over a batch with no records, so a read goes on until it has one.
        if (read.batches.length > 0 || read.nextOffset >= readableEnd) break;
      }
      const finding = read.findAborted(firstNew, fromOffset);
      const refusal = finding && (await finding);
      if (refusal) this.#refuse(read, refusal);
    }
  }

  /** A read also brings in what lies before its offset and past the stable one, so it may keep little of its memory. */
  async #takeFromDisk(read: PartitionRead, wantedBytes: number, roomBytes: number, readableEnd: number): Promise<void> {
    const { batches, sizeBytes } = read;
    const firstNew = batches.length;
    const loan = new BufferLoan();
    const found = await read.log.read(read.nextOffset, wantedBytes, loan).catch(refusalFor);
    if (found instanceof Refusal) return this.#refuse(read, found);
    this.#take(read, found, roomBytes, readableEnd);
    // A reader that has reached the end is live itself.
    if (read.nextOffset < readableEnd) await background.share(read.sizeBytes - sizeBytes);
    if (loan.heldBytes <= (read.sizeBytes - sizeBytes) * MAX_HELD_PER_SENT_BYTE) {
      this.#loans.push(loan);
      return;
    }
    for (const batch of batches.splice(firstNew)) batches.push(this.#copies.take(batch.length).fill(batch));
    read.emptiedBatch &&= Buffer.from(read.emptiedBatch);
    loan.giveBack();
  }

  #roomFor(read: PartitionRead): number {
    return Math.max(Math.min(read.maxBytes - read.sizeBytes, this.#limits.maxBytes - this.#sizeBytes), 0);
  }

  #take(read: PartitionRead, batches: readonly Buffer[], roomBytes: number, readableEnd: number): void {
    const limitBytes = read.sizeBytes + roomBytes;
    if (batches.length === 0) read.nextOffset = readableEnd;
    for (const batch of batches) {
      const endOffset = endOffsetOf(batch);
      if (endOffset > readableEnd) {
        read.nextOffset = readableEnd;
        return;
      }
      // The response's first batch passes every limit, or a consumer could never get past a large one.
      if (this.#sizeBytes > 0 && read.sizeBytes + batch.length > limitBytes) {
        this.#droppedBytes += batch.length;
        this.#markFull(read, batch.length);
        return;
      }
      read.nextOffset = endOffset;
      if (read.batches.length === 0 && recordCountOf(batch) === 0) read.emptiedBatch = batch;
      else {
        read.batches.push(batch);
        read.sizeBytes += batch.length;
        this.#sizeBytes += batch.length;
      }
    }
  }

  #markFull(read: PartitionRead, nextBatchBytes: number): void {
    read.isFull = true;
    this.#unusableBytes += Math.max(read.maxBytes - read.sizeBytes, 0);
    const hasRoom = this.#sizeBytes + nextBatchBytes <= this.#limits.maxBytes;
    if (hasRoom && this.#droppedBytes < MAX_FETCH_DROPPED_BYTES) return;
    // Counting the response as full spares the remaining partitions a read whose result would likely be dropped.
    this.#sizeBytes = Math.max(this.#sizeBytes, this.#limits.maxBytes);
    this.#mustAnswer = true;
  }

  #refuse(read: PartitionRead, refusal: Refusal): void {
    read.refusal = refusal;
    this.#mustAnswer = true;
  }
}
