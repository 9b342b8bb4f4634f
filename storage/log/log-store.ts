import { StorageError } from '../errors.ts';
import type { MetadataStore } from '../metadata/metadata-store.ts';
import { closeOpening, openOnce } from '../open-once.ts';
import { IndexCache } from './index-cache.ts';
import { LedgerChain } from './ledger-chain.ts';
import { LedgerCollector } from './ledger-collector.ts';
import type { LogOptions, LogServices } from './log-services.ts';
import { SegmentedLog } from './segmented-log.ts';

export interface LogStoreOptions extends Omit<LogServices, 'collector' | 'indexes'> {
  readonly indexes?: IndexCache;
  /** The epoch of every log, above all that they have had. Without it each counts its own openings. */
  readonly epoch?: number;
}

/** Twice what one topic can have. A broker learns of a deletion long before this many others have followed. */
const MAX_RETIRED_LOGS = 20_000;

/** All the logs over one ledger store and one metadata store. A log exists by being used, and opens on first use. */
export class LogStore {
  readonly collector: LedgerCollector;
  readonly #metadata: MetadataStore;
  readonly #services: LogServices;
  readonly #logs = new Map<string, Promise<SegmentedLog>>();
  readonly #deleting = new Set<string>();
  readonly #retired = new Set<string>();
  readonly #epoch: number | undefined;
  #closed = false;

  constructor(options: LogStoreOptions) {
    this.#metadata = options.metadata;
    this.#epoch = options.epoch;
    this.collector = new LedgerCollector(options.store, options.metadata, options.logger);
    this.#services = {
      ...options,
      collector: this.collector,
      indexes: options.indexes ?? new IndexCache(options.store),
    };
  }

  /** Every call for one log returns the same promise, unless opening failed. */
  open(id: string, options: LogOptions): Promise<SegmentedLog> {
    if (this.#closed) return Promise.reject(new StorageError('CLOSED', 'the store is closed'));
    if (this.#deleting.has(id) || this.#retired.has(id)) {
      return Promise.reject(new StorageError('CLOSED', `the log ${id} is being deleted`));
    }
    return openOnce(this.#logs, id, async () => {
      try {
        return await SegmentedLog.open(id, await this.inspect(id), this.#services, options);
      } catch (err) {
        this.#services.logger.error({ log: id, err }, 'could not open a log');
        throw err;
      }
    });
  }

  /** The log, if it is open or opening. */
  opened(id: string): Promise<SegmentedLog> | undefined {
    return this.#logs.get(id);
  }

  /** What the metadata says of a log, without opening it. */
  inspect(id: string): Promise<LedgerChain> {
    return LedgerChain.load(id, this.#metadata, this.collector, this.#epoch);
  }

  async epochOf(id: string): Promise<number> {
    if (!this.#logs.has(id)) {
      const epoch = await LedgerChain.nextEpochOf(id, this.#metadata);
      // Had the log been opened and written to meanwhile, the metadata would already name the epoch after its own.
      if (!this.#logs.has(id)) return epoch;
    }
    return (await (this.#logs.get(id) as Promise<SegmentedLog>)).epoch;
  }

  /** Keeps a log from being opened again by someone who has yet to hear that its topic is gone. */
  retire(id: string): void {
    if (this.#retired.add(id).size > MAX_RETIRED_LOGS)
      this.#retired.delete(this.#retired.values().next().value as string);
  }

  /** Deletes a log with its ledgers. After a crash part of it may be left, for another call to finish. */
  async delete(id: string): Promise<void> {
    this.#deleting.add(id);
    try {
      await closeOpening(this.#logs.get(id));
      await (await this.inspect(id)).erase();
      this.#logs.delete(id);
    } finally {
      this.#deleting.delete(id);
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#logs.values()].map(closeOpening));
    await this.collector.drained();
  }
}
