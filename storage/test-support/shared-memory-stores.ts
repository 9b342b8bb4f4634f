import type { SharedBackend } from '../backend.ts';
import { type Deferred, deferred } from '../deferred.ts';
import { StorageError } from '../errors.ts';
import type { LedgerStore } from '../ledger/ledger-store.ts';
import { MemoryLedgerStore } from '../ledger/memory/memory-ledger-store.ts';
import { MemoryMetadataStore } from '../metadata/memory/memory-metadata-store.ts';
import type { SharedMetadataStore } from '../metadata/shared-metadata-store.ts';

/** Small, so that large batches are stored in fragments, as on bookies. */
const MAX_ENTRY_BYTES = 1024 * 1024;

const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

/** Stands in for ZooKeeper and the bookies, for brokers in one process. */
export class SharedMemoryStores {
  readonly metadata = new MemoryMetadataStore();
  readonly ledgers = new MemoryLedgerStore({ maxEntryBytes: MAX_ENTRY_BYTES });
  ledgerStoreId = 'memory';
  /** Ephemeral keys, with whose they are. */
  readonly ephemerals = new Map<string, StoreClient>();

  connect(): StoreClient {
    return new StoreClient(this);
  }
}

/** One broker's way to the stores. Every call takes a turn of the event loop each way, as over a network. */
export class StoreClient implements SharedBackend {
  readonly metadata: SharedMetadataStore;
  readonly ledgers: LedgerStore;
  readonly ledgerStoreId: string;
  /** Asked before each append. An error that it returns fails that append and the ledger, stored or not. */
  appendFault: (() => { error: Error; isStored: boolean } | undefined) | undefined;
  readonly #stores: SharedMemoryStores;
  readonly #listeners = new Set<(isLive: boolean) => void>();
  readonly #session = {
    isLive: true,
    onChange: (listener: (isLive: boolean) => void) => {
      this.#listeners.add(listener);
      return () => this.#listeners.delete(listener);
    },
  };
  /** Set while the broker is not to hear of changes. */
  #deafness: Deferred<void> | undefined;

  constructor(stores: SharedMemoryStores) {
    this.#stores = stores;
    this.ledgerStoreId = stores.ledgerStoreId;
    const { metadata, ledgers } = stores;
    const watch: SharedMetadataStore['watch'] = (parent, listener) => {
      let isWatching = true;
      const unwatch = metadata.watch(parent, async (key) => {
        await nextTurn();
        await this.#deafness?.promise;
        if (isWatching) listener(key);
      });
      return () => {
        isWatching = false;
        unwatch();
      };
    };
    this.metadata = {
      failure: undefined,
      session: this.#session,
      get: (key) => this.#inSession(() => metadata.get(key)),
      list: (parent) => this.#inSession(() => metadata.list(parent)),
      commit: (writes) =>
        this.#inSession(async () => {
          await metadata.commit(writes);
          for (const write of writes) {
            if (write.type === 'put' && write.ephemeral) stores.ephemerals.set(write.key, this);
            else if (write.type !== 'check') stores.ephemerals.delete(write.key);
          }
        }),
      catchUp: () => this.#inSession(async () => {}),
      watch,
      watchFromNow: async (parent, listener) => watch(parent, listener),
      close: () => this.close(),
    };
    this.ledgers = {
      maxEntryBytes: ledgers.maxEntryBytes,
      failure: undefined,
      allocateId: () => remotely(() => ledgers.allocateId()),
      create: (id) =>
        remotely(() => ledgers.create(id)).then((writer) => {
          let failure: Error | undefined;
          const unlessFailed = (write: () => Promise<void>) =>
            remotely(() => (failure ? Promise.reject(failure) : write()));
          return {
            append: (parts, durability) =>
              unlessFailed(() => {
                const fault = this.appendFault?.();
                if (!fault) return writer.append(parts, durability);
                failure = fault.error;
                if (fault.isStored) writer.append(parts, durability).catch(() => {});
                return Promise.reject(failure);
              }),
            sync: () => unlessFailed(() => writer.sync()),
            close: () => unlessFailed(() => writer.close()),
          };
        }),
      read: (id, range) => remotely(() => ledgers.read(id, range)),
      recover: (id) => remotely(() => ledgers.recover(id)),
      delete: (id) => remotely(() => ledgers.delete(id)),
      close: async () => {},
    };
  }

  /** Ends the session. With `isUnaware`, the broker goes on believing in it, as one whose clock had stood still would. */
  async expire({ isUnaware = false } = {}): Promise<void> {
    this.#deafness ??= deferred();
    if (!isUnaware) this.#announce(false);
    const keys = [...this.#stores.ephemerals].filter(([, owner]) => owner === this).map(([key]) => key);
    for (const key of keys) this.#stores.ephemerals.delete(key);
    await this.#stores.metadata.commit(keys.map((key) => ({ type: 'delete', key })));
  }

  /** Starts a new session. */
  async reconnect(): Promise<void> {
    await this.expire();
    this.#announce(true);
    this.#deafness?.resolve();
    this.#deafness = undefined;
  }

  async close(): Promise<void> {
    this.#listeners.clear();
    await this.expire();
  }

  #announce(isLive: boolean): void {
    if (this.#session.isLive === isLive) return;
    this.#session.isLive = isLive;
    for (const listener of this.#listeners) listener(isLive);
  }

  #inSession<T>(call: () => Promise<T>): Promise<T> {
    const noSession = () => Promise.reject(new StorageError('UNAVAILABLE', 'there is no session'));
    return remotely(() => (this.#session.isLive ? call() : noSession()));
  }
}

async function remotely<T>(call: () => Promise<T>): Promise<T> {
  await nextTurn();
  const [outcome] = await Promise.allSettled([call()]);
  await nextTurn();
  if (outcome.status === 'rejected') throw outcome.reason;
  return outcome.value;
}
