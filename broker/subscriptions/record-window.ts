import { BufferLoan } from '../../storage/buffer-loan.ts';
import type { Log } from '../../storage/log/log.ts';
import { endOffsetOf } from '../../storage/records/batch.ts';
import type { StoredRecord } from '../../storage/records/record.ts';
import { readRecords } from '../../storage/records/record-reader.ts';
import { firstIndexWhere } from '../../storage/sorted.ts';

/** A stretch of a log that has been read ahead. */
export interface ReadAhead<Item extends StoredRecord> {
  /**
   * The record at `offset`. If the log has a gap there, the offset at which to look next. Undefined if the answer needs
   * a `load`.
   */
  find(offset: number): Item | number | undefined;
  /** Brings `find` closer to an answer. It may take more than one call. */
  load(offset: number): Promise<void>;
  clear(): void;
}

/** The batch that holds `offset`, or else the first after it. */
export function batchFor(batches: readonly Buffer[], offset: number): Buffer | undefined {
  return batches[firstIndexWhere(0, batches.length, (index) => endOffsetOf(batches[index] as Buffer) > offset)];
}

/** The record at `offset` among those of a batch that ends at `endOffset`, or else the offset at which to look next. */
export function recordFor<Item extends StoredRecord>(
  records: readonly Item[],
  offset: number,
  endOffset: number,
): Item | number {
  const next = records[firstIndexWhere(0, records.length, (index) => (records[index] as Item).offset >= offset)];
  if (!next) return endOffset;
  return next.offset === offset ? next : next.offset;
}

/** For a log of plain, uncompressed batches. Only the batch in use is parsed. */
export class RecordWindow implements ReadAhead<StoredRecord> {
  readonly #log: Log;
  readonly #maxBytes: number;
  readonly #lendsRecords: boolean;
  #loan: BufferLoan | undefined;
  #start = 0;
  #end = 0;
  #batches: readonly Buffer[] = [];
  #parsedBatch: Buffer | undefined;
  #records: readonly StoredRecord[] = [];

  /** With `lendsRecords`, a record that the window has moved on from is good only until the next microtask. */
  constructor(log: Log, maxBytes: number, lendsRecords = false) {
    this.#lendsRecords = lendsRecords;
    this.#log = log;
    this.#maxBytes = maxBytes;
  }

  find(offset: number): StoredRecord | number | undefined {
    const near = this.#records[offset - (this.#records[0]?.offset ?? 0)];
    if (near?.offset === offset) return near;
    if (offset < this.#log.startOffset) return this.#log.startOffset;
    if (offset < this.#start || offset >= this.#end) {
      const loan = this.#lendsRecords ? new BufferLoan() : undefined;
      const cached = this.#log.readCached(offset, this.#maxBytes, loan);
      if (!cached) return undefined;
      this.#hold(offset, cached, this.#log.endOffset);
      this.#loan = loan;
    }
    return this.#search(offset);
  }

  async load(offset: number): Promise<void> {
    const { endOffset } = this.#log;
    // A loan takes a large slab however little is read, so it is only for a reader in the middle of a long backlog.
    const heldBytes = this.#batches.reduce((sum, batch) => sum + batch.length, 0);
    const loan = this.#lendsRecords && heldBytes > this.#maxBytes / 4 ? new BufferLoan() : undefined;
    this.#hold(offset, await this.#log.read(offset, this.#maxBytes, loan), endOffset);
    this.#loan = loan;
  }

  clear(): void {
    if (this.#end > 0) this.#hold(0, [], 0);
  }

  #hold(start: number, batches: readonly Buffer[], logEndOffset: number): void {
    const last = batches.at(-1);
    this.#start = start;
    this.#end = last ? endOffsetOf(last) : logEndOffset;
    this.#batches = batches;
    this.#parsedBatch = undefined;
    this.#records = [];
    const loan = this.#loan;
    this.#loan = undefined;
    if (loan) void Promise.resolve().then(() => loan.giveBack());
  }

  #search(offset: number): StoredRecord | number {
    const batch = batchFor(this.#batches, offset);
    if (!batch) return this.#end;
    if (batch !== this.#parsedBatch) this.#records = readRecords(batch);
    this.#parsedBatch = batch;
    return recordFor(this.#records, offset, endOffsetOf(batch));
  }
}
