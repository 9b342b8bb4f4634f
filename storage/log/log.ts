import type { BufferLoan } from '../buffer-loan.ts';
import type { Durability } from '../ledger/ledger-store.ts';

export interface AppendResult {
  readonly baseOffset: number;
  /** The batch's largest timestamp as stored. For a repeated batch both fields describe the first copy. */
  readonly maxTimestampMs: number;
}

export interface TimedOffset {
  readonly offset: number;
  readonly timestampMs: number;
  /** The epoch in which the record was written. */
  readonly epoch: number;
}

export interface EpochEnd {
  /** The highest epoch that is not above the one asked for. */
  readonly epoch: number;
  readonly endOffset: number;
}

export interface AbortedTransaction {
  readonly producerId: number;
  readonly firstOffset: number;
  /** The offset of its marker. */
  readonly lastOffset: number;
}

export interface ProducerState {
  readonly id: number;
  readonly epoch: number;
  /** -1 if it has sent no batch in this epoch. */
  readonly lastSequence: number;
  readonly lastAppendMs: number;
  /** Where its open transaction starts in this log. */
  readonly transactionOffset: number | undefined;
}

/**
 * An ordered, durable sequence of record batches. Offsets count up from 0 and may have gaps. Readers see a batch only
 * once it is as durable as its producer was promised. Failures are `StorageError`s; a log that was deleted or closed
 * answers `CLOSED`.
 */
export interface Log {
  readonly id: string;
  /** The epoch that appends are stamped with. It rises when a log that has been written to is opened again. */
  readonly epoch: number;
  /** The first offset that has not been deleted. */
  readonly startOffset: number;
  /** The offset after the last readable record. */
  readonly endOffset: number;
  /** Where the oldest open transaction starts, or else `endOffset`. Every transaction below it is decided. */
  readonly stableOffset: number;
  /** The size of the stored batches. */
  readonly sizeBytes: number;
  /** Whether the log was deleted or closed. */
  readonly closed: boolean;

  /**
   * Takes over a valid batch, stamps it with its offset and the epoch, and stores it. Offsets are given out in call
   * order, and successful appends resolve in that order. `durability` defaults to the broker's. If the batch lies in a
   * `Slab`, the caller holds that until the append settles.
   *
   * A batch with a producer id is checked first. A repeat of one of that producer's last five batches is not stored
   * again and resolves as the first copy did; otherwise it may fail with `OUT_OF_ORDER_SEQUENCE` or
   * `STALE_PRODUCER_EPOCH`, which harms no other append.
   *
   * A producer's first transactional batch opens its transaction here, and a marker (see `records/marker.ts`) ends it and
   * may raise its epoch. A marker is stored even if nothing is open. While a transaction is open, the producer's other
   * batches, and those of a later epoch, fail with `TRANSACTION_OPEN`.
   *
   * `isChecksumFresh` says that the batch's checksum has just been computed or verified. The store's own is then derived
   * from it, with no second pass over the bytes.
   *
   * An append that waits for a new ledger can succeed although an earlier one has failed. To prevent that, `mayFollow` is
   * asked after the wait, and the append fails with `UNAVAILABLE` if it says no.
   */
  append(
    batch: Buffer,
    durability?: Durability,
    isChecksumFresh?: boolean,
    mayFollow?: () => boolean,
  ): Promise<AppendResult>;

  /** Resolves once each append made so far, even one that failed, is either readable or never will be. */
  settle(): Promise<void>;

  /**
   * Whole batches, starting with the one that holds `offset` or the first after it. The first is returned whatever its
   * size, and further ones only within `maxBytes`. Empty only when nothing is stored from `offset` on. An offset outside
   * `startOffset..endOffset` fails with `OFFSET_OUT_OF_RANGE`. The caller must not change the buffers. With a `loan` they
   * are good only until it is given back.
   */
  read(offset: number, maxBytes: number, loan?: BufferLoan): Promise<Buffer[]>;

  /** What `read` would give, if that needs no I/O. Otherwise, and where `read` would fail, undefined. */
  readCached(offset: number, maxBytes: number, loan?: BufferLoan): Buffer[] | undefined;

  /** Resolves once everything appended so far is on disk, whatever durability it was appended with. */
  sync(): Promise<void>;

  /** The aborted transactions that overlap `fromOffset..toOffset`, without its end, in order of first offset. */
  abortedBetween(fromOffset: number, toOffset: number): Promise<AbortedTransaction[]>;

  /** The idempotent producers that the log remembers. */
  producers(): ProducerState[];

  /** Moves `startOffset` up to `offset`, durably. An offset beyond `endOffset` fails with `OFFSET_OUT_OF_RANGE`. */
  deleteBefore(offset: number): Promise<void>;

  /** The first record whose timestamp is at least `timestampMs`. */
  findByTime(timestampMs: number): Promise<TimedOffset | undefined>;

  /** The first record that has the log's largest timestamp. */
  findLatestTimestamp(): Promise<TimedOffset | undefined>;

  /** Where `epoch` ended: the end of the log for the current one, and undefined for a negative or future one. */
  endOfEpoch(epoch: number): EpochEnd | undefined;

  /**
   * The offset of a position that was stored as (`epoch`, `offset`), held to that epoch's end. A power cut can drop an
   * unsynced tail whose offsets are then reused, and a stored position must not skip the new records.
   */
  clampToEpoch(epoch: number, offset: number): number;

  /** Calls back after `endOffset` rises, and when the log closes. Returns the way to stop. */
  watch(listener: () => void): () => void;
}
