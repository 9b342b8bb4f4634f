import type { SharedBackend } from '../../storage/backend.ts';
import { isStorageError, StorageError } from '../../storage/errors.ts';
import type { LedgerStore, LedgerWriter } from '../../storage/ledger/ledger-store.ts';
import type { MetadataStore, MetadataWrite } from '../../storage/metadata/metadata-store.ts';
import { epochKey } from './records.ts';

/**
 * One broker's time as a bundle's owner, and the stores as it may use them. Two things keep a broker that has been replaced
 * from doing harm, however long it was paused: each of its commits checks the bundle's epoch, and its successor fences a
 * ledger before using the log. The session's lease only makes it notice sooner.
 */
export class Tenure {
  readonly bundle: number;
  readonly epoch: number;
  readonly metadata: MetadataStore;
  readonly ledgers: LedgerStore;
  readonly #backend: SharedBackend;
  readonly #onLost: () => void;
  #isOver = false;

  /** `onLost` is called when the tenure finds out for itself that it is over. */
  constructor(bundle: number, epoch: number, backend: SharedBackend, onLost: () => void) {
    this.bundle = bundle;
    this.epoch = epoch;
    this.#backend = backend;
    this.#onLost = onLost;
    this.metadata = this.#guardedMetadata(backend.metadata);
    this.ledgers = this.#guardedLedgers(backend.ledgers);
  }

  /** Once false, false for good. */
  get isHeld(): boolean {
    if (!this.#isOver && !this.#backend.metadata.session.isLive) this.#lose();
    return !this.#isOver;
  }

  end(): void {
    this.#isOver = true;
  }

  /** Applies the writes only if no later owner has come. */
  async commit(writes: readonly MetadataWrite[]): Promise<void> {
    this.#checkHeld();
    const { metadata } = this.#backend;
    const check = epochCheck(this.bundle, this.epoch);
    try {
      await metadata.commit([check, ...writes]);
    } catch (error) {
      if (!isStorageError(error, 'VERSION_CONFLICT')) throw error;
      if ((await metadata.get(check.key))?.version === check.ifVersion) throw error;
      this.#lose();
      throw notOwner(this.bundle);
    }
  }

  #lose(): void {
    if (this.#isOver) return;
    this.#isOver = true;
    // Not from within whoever happened to ask.
    queueMicrotask(this.#onLost);
  }

  #checkHeld(): void {
    if (!this.isHeld) throw notOwner(this.bundle);
  }

  #guardedMetadata(metadata: MetadataStore): MetadataStore {
    const failure = (): unknown => (this.isHeld ? undefined : notOwner(this.bundle));
    return {
      get failure(): unknown {
        return failure();
      },
      get: (key) => metadata.get(key),
      list: (parent) => metadata.list(parent),
      watch: (parent, listener) => metadata.watch(parent, listener),
      commit: (writes) => this.commit(writes),
      close: () => Promise.reject(new Error('only the broker closes the metadata store')),
    };
  }

  #guardedLedgers(store: LedgerStore): LedgerStore {
    return {
      maxEntryBytes: store.maxEntryBytes,
      failure: undefined,
      allocateId: async () => {
        this.#checkHeld();
        return store.allocateId();
      },
      create: async (id, options) => {
        this.#checkHeld();
        const writer = await store.create(id, options);
        // A successor that found the ledger recorded but not yet created has dropped it, and will never fence it.
        await this.commit([]).catch(async (error: unknown) => {
          // It is empty, and a log takes a missing ledger for an empty one.
          await store.delete(id).catch(() => undefined);
          throw error;
        });
        return this.#guardedWriter(writer);
      },
      read: (id, range) => store.read(id, range),
      recover: async (id) => {
        this.#checkHeld();
        return store.recover(id);
      },
      delete: async (id) => {
        // What a successor lists as unowned may be a copy that it is about to adopt.
        await this.commit([]);
        await store.delete(id);
      },
      close: () => Promise.reject(new Error('only the broker closes the ledger store')),
    };
  }

  /** Bookies forget that a ledger was fenced once it is deleted, so an answer after the tenure proves nothing. */
  #guardedWriter(writer: LedgerWriter): LedgerWriter {
    const confirm = (): void => {
      if (!this.isHeld) throw new StorageError('FENCED', `this broker lost bundle ${this.bundle} during a write`);
    };
    const guarded = (write: () => Promise<void>): Promise<void> =>
      this.isHeld ? write().then(confirm) : Promise.reject(notOwner(this.bundle));
    return {
      append: (parts, durability, tail) => guarded(() => writer.append(parts, durability, tail)),
      sync: () => guarded(() => writer.sync()),
      close: () => guarded(() => writer.close()),
      closure: writer.closure,
    };
  }
}

export function epochCheck(bundle: number, epoch: number): MetadataWrite & { type: 'check' } {
  return { type: 'check', key: epochKey(bundle), ifVersion: epoch + 1 };
}

export function notOwner(bundle: number): StorageError {
  return new StorageError('NOT_OWNER', `this broker does not own bundle ${bundle}`);
}
