import type { LedgerStore } from './ledger/ledger-store.ts';
import { SpillingLedgerStore, type SpillingOptions } from './ledger/spilling-ledger-store.ts';
import { AwakeLogs } from './log/awake-logs.ts';
import { BatchCache } from './log/batch-cache.ts';
import { IndexCache } from './log/index-cache.ts';

export interface StorageMemoryOptions {
  readonly cacheBytes: number;
  /** For the parts of logs that may rest. Without it, none does. */
  readonly awakeLogBytes?: number;
  readonly transientBytes: number;
}

/** What storage holds in memory. A broker has one, however many bundles it owns. */
export class StorageMemory {
  readonly cache: BatchCache;
  readonly awake: AwakeLogs;
  readonly indexes: IndexCache;
  readonly #transientBytes: number;
  readonly #transient = new Set<SpillingLedgerStore>();

  constructor(ledgers: LedgerStore, options: StorageMemoryOptions) {
    this.cache = new BatchCache(options.cacheBytes);
    this.awake = new AwakeLogs(options.awakeLogBytes ?? Number.POSITIVE_INFINITY);
    this.indexes = new IndexCache(ledgers);
    this.#transientBytes = options.transientBytes;
  }

  /** The stores that hold anything have equal shares of the memory. */
  openTransient(options: Omit<SpillingOptions, 'maxHeldBytes'>): SpillingLedgerStore {
    const shareBytes = (): number => {
      let users = 1;
      for (const other of this.#transient) if (other !== store && other.heldBytes > 0) users++;
      return this.#transientBytes / users;
    };
    const store = new SpillingLedgerStore({
      ...options,
      get maxHeldBytes(): number {
        return shareBytes();
      },
    });
    this.#transient.add(store);
    return store;
  }

  closeTransient(store: SpillingLedgerStore): Promise<void> {
    this.#transient.delete(store);
    return store.close();
  }
}
