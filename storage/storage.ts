import type { Backend } from './backend.ts';
import type { Clock } from './clock.ts';
import { CursorStore } from './cursor/cursor-store.ts';
import type { Durability } from './ledger/ledger-store.ts';
import { SpillingLedgerStore } from './ledger/spilling-ledger-store.ts';
import { AwakeLogs } from './log/awake-logs.ts';
import { BatchCache } from './log/batch-cache.ts';
import type { InFlightMeter } from './log/log-services.ts';
import { LogStore } from './log/log-store.ts';
import type { Logger } from './logger.ts';
import { parseJson, putJson } from './metadata/json.ts';
import { metadataKey } from './metadata/keys.ts';
import { MemoryMetadataStore } from './metadata/memory/memory-metadata-store.ts';
import type { MetadataStore, MetadataWrite } from './metadata/metadata-store.ts';
import { openOnce } from './open-once.ts';
import { CompactedStateLog } from './state/compacted-state-log.ts';

const DELETED_LOGS = 'deleted-logs';

export interface StorageOptions {
  readonly durability: Durability;
  readonly cacheBytes: number;
  /** For the parts of logs that may rest. Without it, none does. */
  readonly awakeLogBytes?: number;
  readonly transientBytes: number;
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

/** Logs, state logs and cursors over one backend. */
export class Storage {
  readonly metadata: MetadataStore;
  readonly logs: LogStore;
  /** Logs that end with the process, and that use the backend only when they outgrow their memory. */
  readonly transientLogs: LogStore;
  readonly #backend: Backend;
  readonly #options: StorageOptions;
  readonly #transientLedgers: SpillingLedgerStore;
  readonly #stateLogs = new Map<string, Promise<CompactedStateLog>>();
  readonly #cursorStores = new Map<number, Promise<CursorStore>>();
  readonly #deletions = new Set<Promise<void>>();

  private constructor(backend: Backend, options: StorageOptions) {
    const { durability, inFlight, logger, messageClock: clock } = options;
    const awake = new AwakeLogs(options.awakeLogBytes ?? Number.POSITIVE_INFINITY);
    const shared = { cache: new BatchCache(options.cacheBytes), awake, durability, inFlight, clock, logger };
    this.#backend = backend;
    this.#options = options;
    this.metadata = backend.metadata;
    this.logs = new LogStore({ ...shared, store: backend.ledgers, metadata: backend.metadata });
    this.#transientLedgers = new SpillingLedgerStore({
      backing: backend.ledgers,
      scratch: this.logs.collector,
      maxHeldBytes: options.transientBytes,
      logger,
    });
    this.transientLogs = new LogStore({
      ...shared,
      store: this.#transientLedgers,
      metadata: new MemoryMetadataStore(),
    });
  }

  /** Opens no log. It only takes up the deletions that the last run left unfinished. The caller closes the backend. */
  static async open(backend: Backend, options: StorageOptions): Promise<Storage> {
    const storage = new Storage(backend, options);
    await storage.logs.collector.collectLeftovers();
    for (const entry of await backend.metadata.list(DELETED_LOGS)) storage.#finishDeletion(parseJson<DoomedLog>(entry));
    return storage;
  }

  get logger(): Logger {
    return this.#options.logger;
  }

  /** Why the store has stopped taking writes, if it has. */
  get failure(): unknown {
    return this.#backend.ledgers.failure ?? this.#backend.metadata.failure;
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
    const writes = [...logs.map((log) => putJson(metadataKey(DELETED_LOGS, log.logId), log)), ...alongside];
    if (writes.length > 0) await this.metadata.commit(writes);
    for (const log of logs) this.#finishDeletion(log);
  }

  async close(): Promise<void> {
    const cursorStores = [...this.#cursorStores.values()];
    await Promise.all(this.#deletions);
    for (const outcome of await Promise.allSettled(cursorStores.map(async (store) => (await store).close()))) {
      if (outcome.status === 'rejected') this.#options.logger.error({ err: outcome.reason }, 'could not store cursors');
    }
    await this.transientLogs.close();
    await this.#transientLedgers.close();
    await this.logs.close();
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
    await this.metadata.commit([{ type: 'delete', key: metadataKey(DELETED_LOGS, logId) }]);
  }
}
