import type { AbortedTransaction, Log } from '../../../storage/log/log.ts';
import { baseOffsetOf, producerIdOf, recordCountOf } from '../../../storage/records/batch.ts';
import { isMarker, isTransactional } from '../../../storage/records/marker.ts';
import { firstIndexWhere } from '../../../storage/sorted.ts';
import { ErrorCode } from '../error-codes.ts';
import { READ_COMMITTED, readableEndOf } from '../partitions.ts';
import { Refusal, refusalFor } from '../refusal.ts';

export const OUT_OF_RANGE = new Refusal(ErrorCode.OffsetOutOfRange, 'the offset is outside the log');

/**
 * The transactions that these batches have records of, in the order of those records. kafkajs takes up one listed
 * transaction for each record, so with any other list it can deliver aborted records, or drop committed ones.
 */
function withRecordsIn(batches: readonly Buffer[], aborted: readonly AbortedTransaction[]): AbortedTransaction[] {
  const byProducer = new Map<number, AbortedTransaction[]>();
  for (const transaction of aborted) {
    const own = byProducer.get(transaction.producerId) ?? [];
    own.push(transaction);
    byProducer.set(transaction.producerId, own);
  }
  return batches.flatMap((batch) => {
    const own = byProducer.get(producerIdOf(batch)) ?? [];
    const offset = baseOffsetOf(batch);
    const next = own[firstIndexWhere(0, own.length, (index) => (own[index] as AbortedTransaction).lastOffset > offset)];
    return next && next.firstOffset <= offset ? [next] : [];
  });
}

const holdsTransactionalRecords = (batch: Buffer): boolean =>
  isTransactional(batch) && !isMarker(batch) && recordCountOf(batch) > 0;

/** What one Fetch has gathered from one partition. */
export class PartitionRead {
  readonly log: Log;
  readonly maxBytes: number;
  readonly #isolationLevel: number;
  /** The first of these has records. */
  readonly batches: Buffer[] = [];
  /** The last batch that compaction has emptied, of those ahead of any record. */
  emptiedBatch: Buffer | undefined;
  /** By first offset. */
  #aborted: Map<number, AbortedTransaction> | undefined;
  nextOffset: number;
  sizeBytes = 0;
  /** The next batch does not fit. */
  isFull = false;
  refusal: Refusal | undefined;

  constructor(log: Log, offset: number, maxBytes: number, isolationLevel: number) {
    this.log = log;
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

  get aborted(): AbortedTransaction[] {
    return this.#aborted ? [...this.#aborted.values()] : [];
  }

  /**
   * Looks up the aborts of the batches from this index on, which were just read from `fromOffset`. It cannot be left until
   * the Fetch is answered: the log forgets a transaction that it deletes or compacts, whose records would pass for committed.
   */
  findAborted(firstIndex: number, fromOffset: number): Promise<Refusal | undefined> | undefined {
    if (this.#isolationLevel !== READ_COMMITTED) return undefined;
    const batches = this.batches.slice(firstIndex).filter(holdsTransactionalRecords);
    if (batches.length === 0) return undefined;
    return this.log.abortedBetween(fromOffset, this.nextOffset).then((aborted) => {
      if (this.log.startOffset > fromOffset) return OUT_OF_RANGE;
      for (const transaction of withRecordsIn(batches, aborted)) {
        this.#aborted ??= new Map();
        this.#aborted.set(transaction.firstOffset, transaction);
      }
      return undefined;
    }, refusalFor);
  }
}
