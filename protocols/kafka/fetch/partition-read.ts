import type { AbortedTransaction, Log } from '../../../storage/log/log.ts';
import { baseOffsetOf, producerIdOf, recordCountOf } from '../../../storage/records/batch.ts';
import { isMarker, isTransactional } from '../../../storage/records/marker.ts';
import { firstIndexWhere } from '../../../storage/sorted.ts';
import { ErrorCode } from '../error-codes.ts';
import { readableEndOf } from '../partitions.ts';
import { Refusal, refusalFor } from '../refusal.ts';

export const OUT_OF_RANGE = new Refusal(ErrorCode.OffsetOutOfRange, 'the offset is outside the log');

/**
 * kafkajs takes up one listed transaction for each record. Told of some whose records it is not sent, it can pass a
 * marker before taking up its transaction, and then drops that producer's committed records.
 */
function withRecordsIn(batches: readonly Buffer[], aborted: readonly AbortedTransaction[]): AbortedTransaction[] {
  const offsetsByProducer = new Map<number, number[]>();
  for (const batch of batches) {
    if (!isTransactional(batch) || isMarker(batch) || recordCountOf(batch) === 0) continue;
    const offsets = offsetsByProducer.get(producerIdOf(batch)) ?? [];
    offsets.push(baseOffsetOf(batch));
    offsetsByProducer.set(producerIdOf(batch), offsets);
  }
  return aborted.filter(({ producerId, firstOffset, lastOffset }) => {
    const offsets = offsetsByProducer.get(producerId) ?? [];
    const offset = offsets[firstIndexWhere(0, offsets.length, (index) => (offsets[index] as number) >= firstOffset)];
    return offset !== undefined && offset < lastOffset;
  });
}

/** What one Fetch has gathered from one partition. */
export class PartitionRead {
  readonly log: Log;
  readonly maxBytes: number;
  readonly #fromOffset: number;
  readonly #isolationLevel: number;
  /** The first of these has records. */
  readonly batches: Buffer[] = [];
  /** The last batch that compaction has emptied, of those ahead of any record. */
  emptiedBatch: Buffer | undefined;
  aborted: readonly AbortedTransaction[] = [];
  nextOffset: number;
  sizeBytes = 0;
  /** The next batch does not fit. */
  isFull = false;
  refusal: Refusal | undefined;

  constructor(log: Log, offset: number, maxBytes: number, isolationLevel: number) {
    this.log = log;
    this.#fromOffset = offset;
    this.nextOffset = offset;
    this.maxBytes = Math.max(maxBytes, 0);
    this.#isolationLevel = isolationLevel;
  }

  get readableEnd(): number {
    return readableEndOf(this.log, this.#isolationLevel);
  }

  get hasNews(): boolean {
    return !this.refusal && (this.log.closed || (!this.isFull && this.nextOffset < this.readableEnd));
  }

  /** With nothing else to send, an emptied batch is what takes a client to the end of the log. */
  get records(): readonly Buffer[] {
    return this.batches.length === 0 && this.emptiedBatch ? [this.emptiedBatch] : this.batches;
  }

  get holdsTransactions(): boolean {
    return this.batches.some(isTransactional);
  }

  async findAborted(): Promise<void> {
    const aborted = await this.log.abortedBetween(this.#fromOffset, this.nextOffset).catch(refusalFor);
    if (aborted instanceof Refusal) this.refusal = aborted;
    // The log forgets the transactions that it deletes, whose records would then pass for committed.
    else if (this.log.startOffset > this.#fromOffset) this.refusal = OUT_OF_RANGE;
    else this.aborted = withRecordsIn(this.batches, aborted);
  }
}
