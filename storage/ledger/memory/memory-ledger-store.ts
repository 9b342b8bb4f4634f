import { StorageError } from '../../errors.ts';
import { joinUnpooled } from '../join-unpooled.ts';
import type { LedgerId, LedgerOptions, LedgerStore, LedgerWriter, ReadRange } from '../ledger-store.ts';

const DEFAULT_MAX_ENTRY_BYTES = 128 * 1024 * 1024;
/** Beyond the limit: room for the state logs, and for a copy of what is left of a queue's ledger. */
const RESERVE_BYTES = 64 * 1024 * 1024;

export interface MemoryLedgerStoreOptions {
  /** An append that would take the store past this size fails with `FULL`. Unlimited by default. */
  readonly maxBytes?: number;
  readonly maxEntryBytes?: number;
}

interface MemoryLedger {
  readonly entries: Buffer[];
  /** Why the writer may not append any more. */
  refusal: 'closed' | 'deleted' | 'fenced' | Error | undefined;
}

/** Keeps ledgers in the process's memory, so nothing outlives it, whatever durability is asked for. */
export class MemoryLedgerStore implements LedgerStore {
  readonly maxEntryBytes: number;
  readonly failure: Error | undefined = undefined;
  readonly #maxBytes: number;
  readonly #ledgers = new Map<LedgerId, MemoryLedger>();
  #sizeBytes = 0;
  #lastId = 0;
  #closed = false;

  constructor(options: MemoryLedgerStoreOptions = {}) {
    this.#maxBytes = options.maxBytes ?? Number.POSITIVE_INFINITY;
    this.maxEntryBytes = options.maxEntryBytes ?? DEFAULT_MAX_ENTRY_BYTES;
  }

  /** The total size of all entries held. */
  get sizeBytes(): number {
    return this.#sizeBytes;
  }

  async allocateId(): Promise<LedgerId> {
    this.#checkOpen();
    return ++this.#lastId;
  }

  async create(id: LedgerId, options: LedgerOptions = {}): Promise<LedgerWriter> {
    this.#checkOpen();
    if (this.#ledgers.has(id)) throw new StorageError('FENCED', `Ledger ${id} was already created or recovered`);
    const ledger: MemoryLedger = { entries: [], refusal: undefined };
    this.#ledgers.set(id, ledger);
    return {
      append: async (parts) => this.#append(id, ledger, parts, options.usesReserve ? RESERVE_BYTES : 0),
      sync: async () => this.#checkOpen(),
      close: async () => {
        this.#checkOpen();
        if (ledger.refusal === 'fenced') throw refusalError(id, ledger.refusal);
        ledger.refusal ??= 'closed';
      },
    };
  }

  async read(id: LedgerId, range: ReadRange): Promise<Buffer[]> {
    this.#checkOpen();
    const ledger = this.#ledgers.get(id);
    if (ledger === undefined) throw new StorageError('NO_SUCH_LEDGER', `Ledger ${id} does not exist`);
    const entries: Buffer[] = [];
    let bytes = 0;
    for (let number = range.firstEntry; number <= range.lastEntry; number++) {
      const entry = ledger.entries[number];
      if (entry === undefined) break;
      entries.push(entry);
      bytes += entry.length;
      if (bytes >= range.maxBytes) break;
    }
    if (entries.length === 0) throw new RangeError(`Ledger ${id} has no entry ${range.firstEntry}`);
    return entries;
  }

  async recover(id: LedgerId): Promise<number> {
    this.#checkOpen();
    const ledger = this.#ledgers.get(id) ?? { entries: [], refusal: undefined };
    if (ledger.refusal !== 'closed') ledger.refusal = 'fenced';
    this.#ledgers.set(id, ledger);
    return ledger.entries.length;
  }

  async delete(id: LedgerId): Promise<void> {
    this.#checkOpen();
    const ledger = this.#ledgers.get(id);
    if (ledger === undefined) return;
    for (const entry of ledger.entries) this.#sizeBytes -= entry.length;
    ledger.entries.length = 0;
    ledger.refusal = 'deleted';
    this.#ledgers.delete(id);
  }

  async close(): Promise<void> {
    this.#closed = true;
  }

  #append(id: LedgerId, ledger: MemoryLedger, parts: readonly Buffer[], reserveBytes: number): void {
    this.#checkOpen();
    if (ledger.refusal !== undefined) throw refusalError(id, ledger.refusal);
    const bytes = parts.reduce((sum, part) => sum + part.length, 0);
    ledger.refusal = this.#sizeError(bytes, reserveBytes);
    if (ledger.refusal !== undefined) throw ledger.refusal;
    ledger.entries.push(joinUnpooled(parts));
    this.#sizeBytes += bytes;
  }

  #sizeError(bytes: number, reserveBytes: number): Error | undefined {
    if (bytes > this.maxEntryBytes) {
      return new RangeError(`An entry of ${bytes} bytes is over the limit of ${this.maxEntryBytes}`);
    }
    if (this.#sizeBytes + bytes <= this.#maxBytes + reserveBytes) return undefined;
    return new StorageError(
      'FULL',
      `The in-memory store is at its limit of ${this.#maxBytes} bytes. Consume or delete data, or use a data directory`,
    );
  }

  #checkOpen(): void {
    if (this.#closed) throw new StorageError('CLOSED', 'The ledger store is closed');
  }
}

function refusalError(id: LedgerId, refusal: NonNullable<MemoryLedger['refusal']>): Error {
  if (refusal instanceof Error) return refusal;
  if (refusal === 'fenced')
    return new StorageError('FENCED', `Ledger ${id} was recovered, so its writer may not go on`);
  return new StorageError('CLOSED', `Ledger ${id} is ${refusal}`);
}
