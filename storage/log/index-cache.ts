import type { LedgerId, LedgerStore } from '../ledger/ledger-store.ts';
import { loadLedgerState } from './checkpoint.ts';
import type { LedgerSummary } from './ledger-chain.ts';
import type { LedgerIndex } from './ledger-index.ts';

/** An index takes about 2 KiB of memory per MiB of ledger, so this comes to 32 MiB. */
const MAX_INDEXED_BYTES = 16 * 1024 ** 3;
const MAX_INDEXES = 4096;

/** The indexes of the closed ledgers that were read most recently. */
export class IndexCache {
  readonly #store: LedgerStore;
  /** Least recently used first. */
  readonly #indexes = new Map<LedgerId, { readonly index: Promise<LedgerIndex>; readonly ledgerBytes: number }>();
  #indexedBytes = 0;

  constructor(store: LedgerStore) {
    this.#store = store;
  }

  get(ledger: LedgerSummary): Promise<LedgerIndex> {
    const index = this.#indexes.get(ledger.ledgerId)?.index ?? this.#load(ledger);
    this.forget(ledger.ledgerId);
    this.#indexes.set(ledger.ledgerId, { index, ledgerBytes: ledger.totals.sizeBytes });
    this.#indexedBytes += ledger.totals.sizeBytes;
    for (const id of this.#indexes.keys()) {
      if (this.#indexes.size <= MAX_INDEXES && this.#indexedBytes <= MAX_INDEXED_BYTES) break;
      this.forget(id);
    }
    return index;
  }

  forget(id: LedgerId): void {
    this.#indexedBytes -= this.#indexes.get(id)?.ledgerBytes ?? 0;
    this.#indexes.delete(id);
  }

  async #load(ledger: LedgerSummary): Promise<LedgerIndex> {
    try {
      return (await loadLedgerState(this.#store, ledger)).index;
    } catch (error) {
      this.forget(ledger.ledgerId);
      throw error;
    }
  }
}
