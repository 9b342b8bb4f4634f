import type { LedgerId, LedgerStore } from '../ledger/ledger-store.ts';
import type { Logger } from '../logger.ts';
import { parseJson, putJson } from '../metadata/json.ts';
import { metadataKey } from '../metadata/keys.ts';
import type { MetadataStore, MetadataWrite } from '../metadata/metadata-store.ts';

const UNOWNED = 'unowned-ledgers';

/**
 * Deletes the ledgers that belong to no log. Each is marked in the metadata for as long as it has no owner, so a crash
 * leaves no orphan that the next start cannot find, and finding them needs no scan of the store.
 */
export class LedgerCollector {
  readonly #store: LedgerStore;
  readonly #metadata: MetadataStore;
  readonly #logger: Logger;
  readonly #readers = new Map<LedgerId, Set<Promise<unknown>>>();
  readonly #deletions = new Set<Promise<void>>();

  constructor(store: LedgerStore, metadata: MetadataStore, logger: Logger) {
    this.#store = store;
    this.#metadata = metadata;
    this.#logger = logger;
  }

  /** Goes in the commit that takes a ledger from its log. */
  static disown(id: LedgerId): MetadataWrite {
    return putJson(metadataKey(UNOWNED, id), id);
  }

  /** Goes in the commit that gives a ledger to a log. */
  static adopt(id: LedgerId): MetadataWrite {
    return { type: 'delete', key: metadataKey(UNOWNED, id) };
  }

  /** The id for a ledger that the next start deletes, unless a log adopts it first. */
  async allocateUnowned(): Promise<LedgerId> {
    const id = await this.#store.allocateId();
    await this.#metadata.commit([LedgerCollector.disown(id)]);
    return id;
  }

  /** Starts to delete what an earlier run left. Call it before anything is allocated. */
  async collectLeftovers(): Promise<void> {
    for (const entry of await this.#metadata.list(UNOWNED)) this.collect(parseJson<LedgerId>(entry));
  }

  /** Keeps the ledger from deletion until `read` ends. */
  async whileReading<T>(id: LedgerId, read: () => Promise<T>): Promise<T> {
    const readers = this.#readers.get(id) ?? new Set();
    const reading = read();
    this.#readers.set(id, readers.add(reading));
    try {
      return await reading;
    } finally {
      readers.delete(reading);
      if (readers.size === 0) this.#readers.delete(id);
    }
  }

  /** Deletes an unowned ledger in the background, after its readers. */
  collect(id: LedgerId): void {
    const deletion = this.#delete(id)
      .catch((err: unknown) => this.#logger.warn({ ledger: id, err }, 'could not delete a ledger; the next start will'))
      .finally(() => this.#deletions.delete(deletion));
    this.#deletions.add(deletion);
  }

  async drained(): Promise<void> {
    while (this.#deletions.size > 0) await Promise.all(this.#deletions);
  }

  async #delete(id: LedgerId): Promise<void> {
    await Promise.allSettled(this.#readers.get(id) ?? []);
    await this.#store.delete(id);
    await this.#metadata.commit([{ type: 'delete', key: metadataKey(UNOWNED, id) }]);
  }
}
