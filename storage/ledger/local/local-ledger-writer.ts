import type { Claim } from '../../disk/disk-reserve.ts';
import { StorageError } from '../../errors.ts';
import type { Durability, LedgerId, LedgerOptions, LedgerWriter, TailChecksum } from '../ledger-store.ts';
import type { Journal } from './journal.ts';
import type { Claimant } from './journal-queue.ts';
import { encodeRecord, RecordKind, totalBytes } from './record.ts';

const SETTLED = Promise.resolve();

/** What all writers of a store share. */
export interface WriterHost {
  readonly journal: Journal;
  readonly maxEntryBytes: number;
  /** The ledgers that may have entries which are not on disk. */
  readonly writers: Map<LedgerId, LocalLedgerWriter>;
}

export class LocalLedgerWriter implements LedgerWriter, Claimant {
  readonly claim: Claim | undefined;
  readonly #id: LedgerId;
  readonly #host: WriterHost;
  #entryCount = 0;
  #lastAppend = SETTLED;
  /** The journal's numbers for the last record, and for the last one that asked for a sync. */
  #lastNumber = 0;
  #syncThrough = 0;
  #refusal: 'closed' | 'deleted' | 'fenced' | Error | undefined;
  /** Set once an append has found no room. */
  #shortage: StorageError | undefined;

  constructor(id: LedgerId, host: WriterHost, { usesReserve, isCopy }: LedgerOptions) {
    if (usesReserve) this.claim = isCopy ? 'copy' : 'state';
    this.#id = id;
    this.#host = host;
  }

  append(parts: readonly Buffer[], durability: Durability, tail?: TailChecksum): Promise<void> {
    const { journal, maxEntryBytes } = this.#host;
    const bytes = totalBytes(parts);
    if (bytes > maxEntryBytes) {
      this.#refusal ??= new RangeError(`An entry of ${bytes} bytes is over the limit of ${maxEntryBytes}`);
    }
    if (this.#refusal !== undefined) return this.#refuse();
    this.#lastNumber = journal.nextNumber;
    // An `os` append keeps the earlier number, so that it settles after an `fsync` one but needs no sync of its own.
    if (durability === 'fsync') this.#syncThrough = this.#lastNumber;
    this.#lastAppend = journal.append(
      encodeRecord(RecordKind.Entry, this.#id, this.#entryCount++, parts, tail),
      this.#syncThrough,
      this,
    );
    return this.#lastAppend;
  }

  onRefused(shortage: StorageError): void {
    this.#shortage = shortage;
    this.#refusal ??= shortage;
  }

  async sync(): Promise<void> {
    const { journal } = this.#host;
    const lastNumber = this.#lastNumber;
    try {
      await this.#lastAppend;
    } catch (error) {
      if (error !== this.#shortage) throw error;
    }
    if (journal.syncedCount < lastNumber) await journal.syncWritten();
  }

  async close(): Promise<void> {
    await (this.#refusal === 'fenced' ? this.#refuse() : this.finish('closed'));
    if (this.#shortage !== undefined) throw this.#shortage;
  }

  /** Refuses appends from now on, and resolves once the earlier ones are on disk. */
  async finish(reason: 'closed' | 'fenced'): Promise<void> {
    this.refuseAppends(reason);
    await this.sync();
    this.#host.writers.delete(this.#id);
  }

  refuseAppends(reason: 'closed' | 'deleted' | 'fenced'): void {
    if (typeof this.#refusal !== 'string') this.#refusal = reason;
  }

  /** Fails only after the earlier appends have settled, to keep their order. */
  #refuse(): Promise<void> {
    const refusal = this.#refusal;
    const fail = (): never => {
      if (refusal instanceof Error) throw refusal;
      if (refusal !== 'fenced') throw new StorageError('CLOSED', `Ledger ${this.#id} is ${refusal}`);
      throw new StorageError('FENCED', `Ledger ${this.#id} was recovered, so its writer may not go on`);
    };
    return this.#lastAppend.then(fail, fail);
  }
}
