import { setImmediate as nextTurn } from 'node:timers/promises';
import type { DiskReserve } from '../../disk/disk-reserve.ts';
import { nodeDisk } from '../../disk/node-disk.ts';
import { isStorageError, StorageError } from '../../errors.ts';
import { checkKey, checkParent, checkWrite } from '../bounds.ts';
import { type Change, planChanges } from '../changes.ts';
import {
  ABSENT,
  type ImmediateReads,
  type MetadataEntry,
  type MetadataStore,
  type MetadataWrite,
} from '../metadata-store.ts';
import { Watchers } from '../watchers.ts';
import { type Database, openDatabase, transact } from './database.ts';
import { Headroom } from './headroom.ts';
import { childrenRange, decodeEntry, encodeEntry, entryKey, keyOfEntry, markKey } from './layout.ts';

/** Keeps the turn that plans a transaction to some tens of milliseconds. */
const MAX_COMMITS_PER_TRANSACTION = 4096;
const NO_BYTES = Buffer.alloc(0);

interface QueuedCommit {
  readonly writes: readonly MetadataWrite[];
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
  changedKeys?: string[];
  refusal?: unknown;
}

/** The database at one moment. Until it is released, LMDB reuses no page. */
export interface MetadataSnapshot {
  /** As they are stored, in order. */
  readonly pairs: Iterable<{ readonly key: Buffer; readonly value: Buffer }>;
  release(): void;
}

export interface LocalMetadataStore extends MetadataStore {
  /** Has every commit that has resolved. To be released before the store closes. */
  snapshot(): MetadataSnapshot;
  /** From now on, commits draw on this when the disk is full. */
  useReserve(reserve: DiskReserve): void;
}

/**
 * One transaction is in flight at a time, and the commits that arrive meanwhile form the next. As nothing else writes
 * to the database, versions are checked before the transaction begins, and it never has to be rolled back.
 */
class LmdbMetadataStore implements LocalMetadataStore {
  readonly #database: Database;
  readonly #directory: string;
  readonly #headroom: Headroom;
  readonly #watchers = new Watchers();
  readonly #queue: QueuedCommit[] = [];
  #draining: Promise<void> | undefined;
  #closing: Promise<void> | undefined;
  /** After a failed write nobody knows what the disk holds, so no later commit is trusted. */
  #failure: unknown;

  constructor(database: Database, directory: string) {
    this.#database = database;
    this.#directory = directory;
    this.#headroom = new Headroom(database, directory, nodeDisk);
  }

  useReserve(reserve: DiskReserve): void {
    this.#headroom.reserve = reserve;
  }

  snapshot(): MetadataSnapshot {
    this.#checkOpen();
    this.#database.resetReadTxn();
    const transaction = this.#database.useReadTransaction();
    return { pairs: this.#database.getRange({ transaction }), release: () => transaction.done() };
  }

  get failure(): unknown {
    return this.#failure;
  }

  readonly immediate: ImmediateReads = {
    get: (key) => {
      this.#checkOpen();
      checkKey(key);
      return this.#read(key);
    },
    page: (parent, afterKey, limit) => this.#children(parent, afterKey, limit),
  };

  async get(key: string): Promise<MetadataEntry | undefined> {
    return this.immediate.get(key);
  }

  async list(parent: string): Promise<MetadataEntry[]> {
    return this.#children(parent);
  }

  commit(writes: readonly MetadataWrite[]): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#checkOpen();
      this.#queue.push({ writes: [...writes], resolve, reject });
      this.#draining ??= this.#drain();
    });
  }

  watch(parent: string, listener: (key: string) => void): () => void {
    return this.#watchers.add(parent, listener);
  }

  /** Waits for the commits already made. Ephemeral keys are removed by the next open, as they are after a crash. */
  close(): Promise<void> {
    this.#closing ??= Promise.resolve(this.#draining).then(() => this.#database.close());
    return this.#closing;
  }

  #checkOpen(): void {
    if (this.#closing !== undefined) throw new StorageError('CLOSED', 'the metadata store is closed');
  }

  #read(key: string): MetadataEntry | undefined {
    const bytes = this.#database.getBinary(entryKey(key));
    return bytes && decodeEntry(key, bytes, this.#directory);
  }

  #children(parent: string, afterKey?: string, limit?: number): MetadataEntry[] {
    this.#checkOpen();
    checkParent(parent);
    const children = this.#database.getRange({ ...childrenRange(parent, afterKey), limit });
    return Array.from(children, ({ key, value }) => decodeEntry(keyOfEntry(key), value, this.#directory));
  }

  async #drain(): Promise<void> {
    while (this.#queue.length > 0) {
      // Lets the rest of this turn's commits share the sync.
      await nextTurn();
      const commits = this.#queue.splice(0, MAX_COMMITS_PER_TRANSACTION);
      try {
        if (this.#failure !== undefined) throw this.#failure;
        await this.#write(this.#plan(commits));
        for (const commit of commits) this.#settle(commit);
      } catch (error) {
        // A transaction that found no room is dropped whole, and the store must work again once there is some.
        if (!isStorageError(error, 'FULL')) this.#failure = error;
        for (const commit of commits) commit.reject(error);
      }
    }
    this.#draining = undefined;
  }

  /** The joint effect of the commits that are not refused. */
  #plan(commits: readonly QueuedCommit[]): Map<string, Change> {
    const joint = new Map<string, Change>();
    const versionOf = (key: string): number => (joint.has(key) ? joint.get(key) : this.#read(key))?.version ?? ABSENT;
    for (const commit of commits) {
      try {
        commit.writes.forEach(checkWrite);
        const changes = planChanges(commit.writes, versionOf);
        for (const [key, change] of changes) joint.set(key, change);
        commit.changedKeys = [...changes.keys()];
      } catch (error) {
        commit.refusal = error;
      }
    }
    return joint;
  }

  async #write(changes: ReadonlyMap<string, Change>): Promise<void> {
    if (changes.size === 0) return;
    const database = this.#database;
    // Encoded beforehand, because a throw inside a transaction keeps the writes made before it.
    const operations: [key: Buffer, value: Buffer | null][] = [];
    for (const [key, change] of changes) {
      operations.push([entryKey(key), change && encodeEntry(change)]);
      operations.push([markKey(key), change?.ephemeral ? NO_BYTES : null]);
    }
    const write = (): void => {
      for (const [key, value] of operations) {
        if (value === null) database.remove(key);
        else database.put(key, value);
      }
    };
    const addedBytes = operations.reduce((sum, [key, value]) => (value ? sum + key.length + value.length : sum), 0);
    const size = { keyCount: changes.size, addedBytes, deletes: [...changes.values()].includes(null) };
    await this.#headroom.run(size, () => transact(database, this.#directory, write));
    database.resetReadTxn();
  }

  #settle(commit: QueuedCommit): void {
    for (const key of commit.changedKeys ?? []) this.#watchers.notify(key);
    if (commit.changedKeys === undefined) commit.reject(commit.refusal);
    else commit.resolve();
  }
}

/** Opens the store in `directory`, creating it if needed. The caller must keep other writers out of that directory. */
export async function openLmdbMetadataStore(directory: string): Promise<LocalMetadataStore> {
  return new LmdbMetadataStore(await openDatabase(directory), directory);
}
