import type { Backend } from './backend.ts';
import type { Clock } from './clock.ts';
import { CursorStore } from './cursor/cursor-store.ts';
import type { Latencies } from './latencies.ts';
import type { Durability } from './ledger/ledger-store.ts';
import type { SpillingLedgerStore } from './ledger/spilling-ledger-store.ts';
import type { InFlightMeter } from './log/log-services.ts';
import { LogStore } from './log/log-store.ts';
import type { Logger } from './logger.ts';
import { parseJson, putJson } from './metadata/json.ts';
import { metadataKey } from './metadata/keys.ts';
import { MemoryMetadataStore } from './metadata/memory/memory-metadata-store.ts';
import type { MetadataStore, MetadataWrite } from './metadata/metadata-store.ts';
import { metadataUnder } from './metadata/metadata-under.ts';
import { openOnce } from './open-once.ts';
import { CompactedStateLog } from './state/compacted-state-log.ts';
import { StorageMemory, type StorageMemoryOptions } from './storage-memory.ts';

const DELETED_LOGS = 'deleted-logs';

export interface StorageOptions extends StorageMemoryOptions {
  readonly durability: Durability;
  readonly inFlight: InFlightMeter;
  readonly messageClock: Clock;
  readonly livenessClock: Clock;
  readonly logger: Logger;
}

/** A log to delete, with the cursors that stand in it. */
export interface DoomedLog {
  readonly logId: string;
  readonly cursors: readonly { readonly bundle: number; readonly name: string }[];
}

/** Makes a `Storage` that of one bundle in a cluster. */
export interface BundleShare {
  /** Its own keys lie under this one. */
  readonly rootKey: string;
  readonly epoch: number;
  readonly memory: StorageMemory;
}

/** The storage of the bundles that this broker owns. On a single node they all have the same. */
export interface BundleStorage {
  /** For what belongs to no bundle. */
  readonly metadata: MetadataStore;
  readonly logger: Logger;
  /** Why the store has stopped taking writes, if it has. */
  readonly failure: unknown;
  /** Only on a local disk. */
  readonly syncTimes?: Latencies | undefined;
  /** Throws `NOT_OWNER` for another broker's bundle. A bundle that is gained again has a new one. */
  of(bundle: number): Storage;
  /**
   * As `Storage.deleteLogs`, for the logs `STEM-0`, `STEM-1` and so on, in these bundles, whoever owns them. In a cluster
   * it can commit `through` one bundle's guarded metadata.
   */
  deleteSeries(
    stem: string,
    bundles: readonly number[],
    alongside: readonly MetadataWrite[],
    through?: MetadataStore,
  ): Promise<void>;
  close(): Promise<void>;
}

type Stores = Pick<Backend, 'ledgers' | 'metadata'>;

/** Logs, state logs and cursors over one backend. */
export class Storage implements BundleStorage {
  readonly metadata: MetadataStore;
  readonly logs: LogStore;
  /** Logs that end with the process, and that use the backend only when they outgrow their memory. */
  readonly transientLogs: LogStore;
  readonly #backend: Stores;
  readonly #keyPrefix: string;
  readonly #memory: StorageMemory;
  readonly #options: StorageOptions;
  readonly #transientLedgers: SpillingLedgerStore;
  readonly #stateLogs = new Map<string, Promise<CompactedStateLog>>();
  readonly #cursorStores = new Map<number, Promise<CursorStore>>();
  readonly #deletions = new Set<Promise<void>>();

  private constructor(backend: Stores, options: StorageOptions, share: BundleShare | undefined) {
    const { durability, inFlight, logger, messageClock: clock } = options;
    const memory = share?.memory ?? new StorageMemory(backend.ledgers, options);
    const shared = { cache: memory.cache, awake: memory.awake, durability, inFlight, clock, logger };
    this.#memory = memory;
    this.#keyPrefix = share ? `${share.rootKey}/` : '';
    this.#backend = backend;
    this.#options = options;
    this.metadata = backend.metadata;
    this.logs = new LogStore({
      ...shared,
      store: backend.ledgers,
      metadata: share ? metadataUnder(share.rootKey, backend.metadata) : backend.metadata,
      indexes: memory.indexes,
      epoch: share?.epoch,
    });
    this.#transientLedgers = memory.openTransient({ backing: backend.ledgers, scratch: this.logs.collector, logger });
    this.transientLogs = new LogStore({
      ...shared,
      store: this.#transientLedgers,
      metadata: new MemoryMetadataStore(),
    });
  }

  /** Opens no log. It only takes up the deletions that the last run left unfinished. The caller closes the backend. */
  static async open(backend: Stores, options: StorageOptions, share?: BundleShare): Promise<Storage> {
    const storage = new Storage(backend, options, share);
    const [doomed] = await Promise.all([
      backend.metadata.list(storage.#keyPrefix + DELETED_LOGS),
      storage.logs.collector.collectLeftovers(),
    ]);
    for (const entry of doomed) storage.#finishDeletion(parseJson<DoomedLog>(entry));
    return storage;
  }

  get logger(): Logger {
    return this.#options.logger;
  }

  get failure(): unknown {
    return this.#backend.ledgers.failure ?? this.#backend.metadata.failure;
  }

  get syncTimes(): Latencies | undefined {
    return this.#backend.ledgers.syncTimes;
  }

  of(): Storage {
    return this;
  }

  stateLog(name: string, bundle: number): Promise<CompactedStateLog> {
    const id = `state-${name}-${bundle}`;
    return openOnce(this.#stateLogs, id, () => CompactedStateLog.open(this.logs, id, this.#options.logger));
  }

  cursors(bundle: number): Promise<CursorStore> {
    const { durability, livenessClock: clock, logger } = this.#options;
    return openOnce(this.#cursorStores, bundle, async () => {
      return new CursorStore(await this.stateLog('cursors', bundle), { durability, clock, logger });
    });
  }

  /**
   * Commits the decision to delete logs, together with `alongside`. The work itself goes on in the background, and after
   * a crash at the next start.
   */
  async deleteLogs(logs: readonly DoomedLog[], alongside: readonly MetadataWrite[]): Promise<void> {
    const writes = [...logs.map((log) => putJson(this.#deletionKey(log.logId), log)), ...alongside];
    if (writes.length > 0) await this.metadata.commit(writes);
    for (const log of logs) this.#finishDeletion(log);
  }

  deleteSeries(stem: string, bundles: readonly number[], alongside: readonly MetadataWrite[]): Promise<void> {
    return this.deleteLogs(
      bundles.map((_, index) => ({ logId: `${stem}-${index}`, cursors: [] })),
      alongside,
    );
  }

  async close(): Promise<void> {
    const cursorStores = [...this.#cursorStores.values()];
    await Promise.all(this.#deletions);
    for (const outcome of await Promise.allSettled(cursorStores.map(async (store) => (await store).close()))) {
      if (outcome.status === 'rejected') this.#options.logger.error({ err: outcome.reason }, 'could not store cursors');
    }
    await this.transientLogs.close();
    await this.#memory.closeTransient(this.#transientLedgers);
    await this.logs.close();
  }

  #deletionKey(logId: string): string {
    return this.#keyPrefix + metadataKey(DELETED_LOGS, logId);
  }

  #finishDeletion(log: DoomedLog): void {
    const deletion = this.#erase(log)
      .catch((err: unknown) =>
        this.#options.logger.warn({ log: log.logId, err }, 'could not delete a log; the next start will'),
      )
      .finally(() => this.#deletions.delete(deletion));
    this.#deletions.add(deletion);
  }

  async #erase({ logId, cursors }: DoomedLog): Promise<void> {
    await this.logs.delete(logId);
    for (const { bundle, name } of cursors) await (await this.cursors(bundle)).remove(logId, name);
    await this.metadata.commit([{ type: 'delete', key: this.#deletionKey(logId) }]);
  }
}
