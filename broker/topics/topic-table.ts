import { isStorageError } from '../../storage/errors.ts';
import type { Logger } from '../../storage/logger.ts';
import { metadataKey } from '../../storage/metadata/keys.ts';
import type { ImmediateReads, MetadataEntry, MetadataStore } from '../../storage/metadata/metadata-store.ts';
import type { Topic } from './topics.ts';

export const TOPICS = 'topics';
/** A page takes about 2 ms, and the pause leaves most of the time to clients. */
export const TOPICS_PER_PAGE = 500;
const PAUSE_BETWEEN_PAGES_MS = 8;

/** No topic's name has a slash, so this is unambiguous. */
export const topicKey = (namespace: string, name: string): string => metadataKey(TOPICS, `${namespace}/${name}`);

/**
 * Every topic, by name and by id. A start waits for only the first page of them, and the rest follow in the background.
 * Meanwhile a question about one that has yet to come is answered from the store, so no caller can tell.
 */
export class TopicTable {
  readonly #parse: (entry: MetadataEntry) => Topic;
  readonly #byNamespace = new Map<string, Map<string, Topic>>();
  readonly #byId = new Map<string, Topic>();
  /** The ids of those whose deletion is being committed, and which the store may therefore still have. */
  readonly #hidden = new Set<string>();
  /** Set until the last page has been read. */
  #unread: { readonly store: ImmediateReads; lastKey?: string; readonly waiters: (() => void)[] } | undefined;

  constructor(parse: (entry: MetadataEntry) => Topic) {
    this.#parse = parse;
  }

  async load(metadata: MetadataStore, logger: Logger): Promise<void> {
    if (metadata.immediate) {
      this.#unread = { store: metadata.immediate, waiters: [] };
      this.#readPage();
      this.#readOnLater(logger);
    } else {
      for (const entry of await metadata.list(TOPICS)) this.#admit(entry);
    }
  }

  /** Calls back once no question needs the store: at once, if that is so already. */
  afterLoading(callback: () => void): void {
    if (this.#unread) this.#unread.waiters.push(callback);
    else callback();
  }

  get(namespace: string, name: string): Topic | undefined {
    const known = this.#byNamespace.get(namespace)?.get(name);
    const entry = known ? undefined : this.#unread?.store.get(topicKey(namespace, name));
    if (!entry) return known;
    this.#admit(entry);
    return this.#byNamespace.get(namespace)?.get(name);
  }

  getById(id: string): Topic | undefined {
    while (this.#unread && !this.#byId.has(id)) this.#readPage();
    return this.#byId.get(id);
  }

  /** Unlike one that is hidden, such a topic cannot come back. */
  isGone(id: string): boolean {
    return !this.getById(id) && !this.#hidden.has(id);
  }

  all(): Topic[] {
    while (this.#unread) this.#readPage();
    return [...this.#byId.values()];
  }

  set(topic: Topic): void {
    const named = this.#byNamespace.get(topic.namespace) ?? new Map<string, Topic>();
    this.#byNamespace.set(topic.namespace, named.set(topic.name, topic));
    this.#byId.set(topic.id, topic);
  }

  remove({ id, namespace, name }: Topic): void {
    const named = this.#byNamespace.get(namespace);
    if (named?.delete(name) && named.size === 0) this.#byNamespace.delete(namespace);
    this.#byId.delete(id);
  }

  /** Takes a topic out of sight, and keeps the store from bringing it back while `commit` deletes it there. */
  async delete(topic: Topic, commit: () => Promise<void>): Promise<void> {
    const { id } = topic;
    this.remove(topic);
    this.#hidden.add(id);
    try {
      await commit();
    } finally {
      this.#hidden.delete(id);
    }
  }

  /** What is in memory is never older than the store, except during a change that is about to replace it. */
  #admit(entry: MetadataEntry): void {
    const topic = this.#parse(entry);
    if (!this.#byId.has(topic.id) && !this.#hidden.has(topic.id)) this.set(topic);
  }

  #readPage(): void {
    const unread = this.#unread;
    if (!unread) return;
    const page = unread.store.page(TOPICS, unread.lastKey, TOPICS_PER_PAGE);
    for (const entry of page) this.#admit(entry);
    unread.lastKey = page.at(-1)?.key;
    if (page.length === TOPICS_PER_PAGE) return;
    this.#unread = undefined;
    // Not from within the question that happened to read the last page.
    for (const waiter of unread.waiters) setImmediate(waiter);
  }

  /** After a failure the page stays unread, so whoever needs it meets the same error. */
  #readOnLater(logger: Logger): void {
    if (!this.#unread) return;
    const readOn = (): void => {
      try {
        this.#readPage();
        this.#readOnLater(logger);
      } catch (err) {
        if (!isStorageError(err, 'CLOSED')) logger.error({ err }, 'could not load the topics');
      }
    };
    setTimeout(readOn, PAUSE_BETWEEN_PAGES_MS).unref();
  }
}
