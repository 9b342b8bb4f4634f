import { StorageError } from '../../errors.ts';
import { checkKey, checkParent, checkWrite } from '../bounds.ts';
import { planChanges } from '../changes.ts';
import { ABSENT, type MetadataEntry, type MetadataStore, type MetadataWrite } from '../metadata-store.ts';
import { Watchers } from '../watchers.ts';
import { EntryTree } from './entry-tree.ts';

/** Metadata that lasts until the store is closed, which makes every key ephemeral. */
export class MemoryMetadataStore implements MetadataStore {
  readonly failure = undefined;
  readonly #entries = new EntryTree();
  readonly #watchers = new Watchers();
  #closed = false;

  async get(key: string): Promise<MetadataEntry | undefined> {
    this.#checkOpen();
    checkKey(key);
    return this.#entries.get(key);
  }

  async list(parent: string): Promise<MetadataEntry[]> {
    this.#checkOpen();
    checkParent(parent);
    return this.#entries.list(parent);
  }

  async commit(writes: readonly MetadataWrite[]): Promise<void> {
    this.#checkOpen();
    writes.forEach(checkWrite);
    for (const [key, change] of planChanges(writes, (key) => this.#entries.versionOf(key) ?? ABSENT)) {
      if (change === null) this.#entries.delete(key);
      else this.#entries.set(key, change.value, change.version);
      this.#watchers.notify(key);
    }
  }

  watch(parent: string, listener: (key: string) => void): () => void {
    return this.#watchers.add(parent, listener);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#entries.clear();
  }

  #checkOpen(): void {
    if (this.#closed) throw new StorageError('CLOSED', 'the metadata store is closed');
  }
}
