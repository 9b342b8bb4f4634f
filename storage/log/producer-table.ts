import { StorageError } from '../errors.ts';
import { readInt16, readInt32 } from '../integers.ts';
import type { NumberReader } from '../number-list.ts';
import { BatchField, baseOffsetOf, maxTimestampOf, offsetSpanOf, producerIdOf } from '../records/batch.ts';
import { isAbortMarker, isMarker, isTransactional } from '../records/marker.ts';
import type { AbortedTransaction, AppendResult, ProducerState } from './log.ts';

/** As many as a Kafka producer may have in flight. */
const REMEMBERED_BATCHES = 5;
/** Kafka's `producer.id.expiration.ms`. */
export const PRODUCER_EXPIRY_MS = 24 * 60 * 60 * 1000;
/** Past this many producers in one log, the one that has been silent longest is forgotten. */
export const MAX_PRODUCERS_PER_LOG = 10_000;
const SEQUENCE_MODULUS = 2 ** 31;

interface RememberedBatch extends AppendResult {
  readonly firstSequence: number;
  readonly lastSequence: number;
}

interface Producer {
  readonly epoch: number;
  lastAppendMs: number;
  /** Oldest first. Empty if only a marker has been stored in this epoch. */
  readonly batches: RememberedBatch[];
}

export const producerEpochOf = (batch: Buffer): number => readInt16(batch, BatchField.producerEpoch);
const firstSequenceOf = (batch: Buffer): number => readInt32(batch, BatchField.baseSequence);
export const lastSequenceOf = (batch: Buffer): number =>
  (firstSequenceOf(batch) + offsetSpanOf(batch) - 1) % SEQUENCE_MODULUS;

/** The latest sequence numbers of a log's idempotent producers, and their open transactions. */
export class ProducerTable {
  /** In order of last append. */
  readonly #producers = new Map<number, Producer>();

  /** The first offset of each producer's open transaction, oldest first. */
  readonly #openTransactions = new Map<number, number>();

  get oldestTransactionOffset(): number | undefined {
    return this.#openTransactions.size === 0 ? undefined : this.#openTransactions.values().next().value;
  }

  describe(): ProducerState[] {
    return [...this.#producers].map(([id, { epoch, lastAppendMs, batches }]) => ({
      id,
      epoch,
      lastSequence: batches.at(-1)?.lastSequence ?? -1,
      lastAppendMs,
      transactionOffset: this.#openTransactions.get(id),
    }));
  }

  get size(): number {
    return this.#producers.size;
  }

  /** Returns the first copy's result if the batch is a repeat, nothing if it is to be stored, and throws if it is refused. */
  check(batch: Buffer): AppendResult | undefined {
    const id = producerIdOf(batch);
    const producer = this.#producers.get(id);
    // A forgotten producer may go on from any sequence, or expiry and retention would break it.
    if (!producer) return undefined;

    const epoch = producerEpochOf(batch);
    if (epoch < producer.epoch) {
      throw new StorageError('STALE_PRODUCER_EPOCH', `producer ${id} has epoch ${producer.epoch}, not ${epoch}`);
    }
    if (isMarker(batch)) return undefined;
    if (this.#openTransactions.has(id) && (epoch > producer.epoch || !isTransactional(batch))) {
      throw new StorageError('TRANSACTION_OPEN', `producer ${id} has a transaction open in epoch ${producer.epoch}`);
    }
    const sequence = firstSequenceOf(batch);
    const known = epoch === producer.epoch ? producer.batches : [];
    const expected = ((known.at(-1)?.lastSequence ?? -1) + 1) % SEQUENCE_MODULUS;
    if (sequence === expected) return undefined;

    const last = lastSequenceOf(batch);
    const original = known.find((earlier) => earlier.firstSequence === sequence && earlier.lastSequence === last);
    if (original) return { baseOffset: original.baseOffset, maxTimestampMs: original.maxTimestampMs };
    throw new StorageError('OUT_OF_ORDER_SEQUENCE', `producer ${id} sent sequence ${sequence}, not ${expected}`);
  }

  /**
   * Notes a batch that has its offset, and returns the transaction that it aborts, if any. Replaying a ledger through
   * this rebuilds the table.
   */
  add(batch: Buffer, appendTimeMs: number): AbortedTransaction | undefined {
    const id = producerIdOf(batch);
    if (id < 0) return undefined;
    const epoch = producerEpochOf(batch);
    const known = this.#producers.get(id);
    const producer: Producer = known?.epoch === epoch ? known : { epoch, lastAppendMs: appendTimeMs, batches: [] };
    producer.lastAppendMs = appendTimeMs;
    this.#producers.delete(id);
    this.#producers.set(id, producer);
    const aborted = isMarker(batch) ? this.#endTransaction(id, batch) : undefined;
    if (!isMarker(batch)) this.#remember(id, producer, batch);
    if (!known) this.#forgetSilent(appendTimeMs);
    return aborted;
  }

  #remember(id: number, { batches }: Producer, batch: Buffer): void {
    const baseOffset = baseOffsetOf(batch);
    const maxTimestampMs = maxTimestampOf(batch);
    batches.push({
      firstSequence: firstSequenceOf(batch),
      lastSequence: lastSequenceOf(batch),
      baseOffset,
      maxTimestampMs,
    });
    if (batches.length > REMEMBERED_BATCHES) batches.shift();
    if (isTransactional(batch) && !this.#openTransactions.has(id)) this.#openTransactions.set(id, baseOffset);
  }

  #endTransaction(producerId: number, marker: Buffer): AbortedTransaction | undefined {
    const firstOffset = this.#openTransactions.get(producerId);
    this.#openTransactions.delete(producerId);
    if (firstOffset === undefined || !isAbortMarker(marker)) return undefined;
    return { producerId, firstOffset, lastOffset: baseOffsetOf(marker) };
  }

  #forgetSilent(nowMs: number): void {
    for (const [id, producer] of this.#producers) {
      if (this.#openTransactions.has(id)) continue;
      if (this.#producers.size <= MAX_PRODUCERS_PER_LOG && nowMs - producer.lastAppendMs < PRODUCER_EXPIRY_MS) return;
      this.#producers.delete(id);
    }
  }

  encode(out: number[]): void {
    out.push(this.#producers.size);
    for (const [id, { epoch, lastAppendMs, batches }] of this.#producers) {
      out.push(id, epoch, lastAppendMs, batches.length);
      for (const batch of batches) {
        out.push(batch.firstSequence, batch.lastSequence, batch.baseOffset, batch.maxTimestampMs);
      }
    }
    out.push(this.#openTransactions.size);
    for (const [id, firstOffset] of this.#openTransactions) out.push(id, firstOffset);
  }

  static decode(input: NumberReader): ProducerTable {
    const table = new ProducerTable();
    input.each(() => {
      const id = input.next();
      const producer: Producer = { epoch: input.next(), lastAppendMs: input.next(), batches: [] };
      input.each(() => {
        producer.batches.push({
          firstSequence: input.next(),
          lastSequence: input.next(),
          baseOffset: input.next(),
          maxTimestampMs: input.next(),
        });
      });
      table.#producers.set(id, producer);
    });
    input.each(() => table.#openTransactions.set(input.next(), input.next()));
    return table;
  }
}
