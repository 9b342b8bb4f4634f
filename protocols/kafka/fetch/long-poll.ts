import type { BufferLoan } from '../../../storage/buffer-loan.ts';
import { BATCH_HEADER_BYTES, endOffsetOf, recordCountOf } from '../../../storage/records/batch.ts';
import { ErrorCode } from '../error-codes.ts';
import { MAX_FETCH_DROPPED_BYTES } from '../limits.ts';
import { Pacer } from '../pacer.ts';
import { Refusal, refusalFor } from '../refusal.ts';
import type { RequestContext } from '../request-handler.ts';
import type { PartitionRead } from './partition-read.ts';

const LOG_CLOSED = new Refusal(ErrorCode.NotLeaderOrFollower, 'the partition was deleted or has moved');
/** The least that is read at a time on the way through emptied batches, however little room the client has. */
const MIN_STRIDE_BYTES = 64 * 1024;

export interface PollLimits {
  readonly minBytes: number;
  readonly maxBytes: number;
  readonly maxWaitMs: number;
}

/** Gathers batches for one Fetch. After a wake-up it reads on from where it was, so no batch is read twice. */
export class LongPoll {
  readonly #reads: readonly PartitionRead[];
  readonly #limits: PollLimits;
  readonly #loan: BufferLoan;
  readonly #pacer = new Pacer();
  #sizeBytes = 0;
  /** Room that full partitions could not use. It counts towards `minBytes`, since waiting would not fill it. */
  #unusableBytes = 0;
  #droppedBytes = 0;
  /** The response is full, a partition has failed, or time is up. */
  #mustAnswer = false;
  #wake: (() => void) | undefined;

  constructor(reads: readonly PartitionRead[], limits: PollLimits, loan: BufferLoan) {
    this.#reads = reads;
    this.#limits = limits;
    this.#loan = loan;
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
      const { log, readableEnd } = read;
      while (read.hasNews) {
        const roomBytes = this.#roomFor(read);
        if (log.closed) this.#refuse(read, LOG_CLOSED);
        else if (this.#sizeBytes > 0 && roomBytes < BATCH_HEADER_BYTES) this.#markFull(read, BATCH_HEADER_BYTES);
        else {
          const wantedBytes = read.emptiedBatch ? Math.max(roomBytes, MIN_STRIDE_BYTES) : roomBytes;
          const batches =
            log.readCached(read.nextOffset, wantedBytes) ??
            (await log.read(read.nextOffset, wantedBytes, this.#loan).catch(refusalFor));
          if (batches instanceof Refusal) this.#refuse(read, batches);
          else this.#take(read, batches, roomBytes, readableEnd);
        }
        // kafkajs never steps over a batch with no records, so a read goes on until it has one.
        if (read.batches.length > 0 || read.nextOffset >= readableEnd) break;
      }
    }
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
