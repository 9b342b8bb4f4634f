import { setTimeout as delay } from 'node:timers/promises';
import { checkFormatVersion, StorageError } from '../../errors.ts';
import { calls } from '../../zookeeper/calls.ts';
import type { ZooKeeperClient } from '../../zookeeper/client.ts';
import type { Session } from '../../zookeeper/session.ts';
import { checkKey, checkParent } from '../bounds.ts';
import type { MetadataEntry, MetadataWrite } from '../metadata-store.ts';
import type { MetadataSession, SharedMetadataStore } from '../shared-metadata-store.ts';
import { Committer } from './committer.ts';
import { asStorageFailure, noSession } from './failures.ts';
import { FORMAT_VERSION, keyOf, Layout } from './layout.ts';
import { readAll } from './read-all.ts';
import { Receipt } from './receipt.ts';
import { SharedWatches } from './shared-watches.ts';

/** How long `close` waits for the commits already made. */
const DRAIN_LIMIT_MS = 3000;
const EXPIRY_POLL_MS = 20;
const RESUME_PAUSE_MS = 1000;

interface Serving {
  readonly session: Session;
  readonly committer: Committer;
}

class ZooKeeperMetadataStore implements SharedMetadataStore {
  readonly failure = undefined;
  readonly session: MetadataSession;
  readonly #client: ZooKeeperClient;
  readonly #layout: Layout;
  readonly #watches: SharedWatches;
  readonly #sessionListeners = new Set<{ readonly listener: (isLive: boolean) => void }>();
  readonly #closed = new AbortController();
  #serving: Serving | undefined;
  #lastReceipt: Receipt | undefined;
  #closing: Promise<void> | undefined;

  constructor(client: ZooKeeperClient, layout: Layout) {
    this.#client = client;
    this.#layout = layout;
    this.#watches = new SharedWatches(layout);
    const isLive = (): boolean => this.#serving?.session.isLive === true;
    this.session = {
      get isLive() {
        return isLive();
      },
      onChange: (listener) => {
        const entry = { listener };
        this.#sessionListeners.add(entry);
        return () => void this.#sessionListeners.delete(entry);
      },
    };
  }

  async get(key: string): Promise<MetadataEntry | undefined> {
    checkKey(key);
    return this.#inSession((session) => this.#read(session, key));
  }

  /** Not a snapshot: a commit made meanwhile may be seen in part. */
  async list(parent: string): Promise<MetadataEntry[]> {
    checkParent(parent);
    return this.#inSession(async (session) => {
      const entries: MetadataEntry[] = [];
      await readAll((await session.read(calls.children(this.#layout.directoryOf(parent)))) ?? [], async (name) => {
        const entry = await this.#read(session, keyOf(parent, name));
        if (entry !== undefined) entries.push(entry);
      });
      return entries.sort((left, right) => (left.key < right.key ? -1 : 1));
    });
  }

  async commit(writes: readonly MetadataWrite[]): Promise<void> {
    await this.#current().committer.commit(writes);
  }

  catchUp(): Promise<void> {
    return this.#inSession((session) => session.retrying(calls.sync()));
  }

  watch(parent: string, listener: (key: string) => void): () => void {
    return this.#watches.add(parent, listener);
  }

  watchFromNow(parent: string, listener: (key: string) => void): Promise<() => void> {
    return this.#inSession(async (session) => {
      const stop = this.watch(parent, listener);
      await this.#watches.begun(parent, session).catch((error) => {
        stop();
        throw error;
      });
      return stop;
    });
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  /** Takes calls in `session`, and in its successors. */
  async serve(session: Session): Promise<void> {
    await this.#checkFormat(session);
    // The server may call a session expired a moment before it has removed its nodes.
    while (this.#lastReceipt && (await session.read(calls.stat(this.#lastReceipt.path)))) await delay(EXPIRY_POLL_MS);
    const receipt = new Receipt(session, this.#layout);
    await receipt.create();
    this.#lastReceipt = receipt;
    await this.#watches.follow(session);
    if (!session.isLive) throw noSession();
    this.#serving = { session, committer: new Committer(session, this.#layout, receipt) };
    session.once('ended', () => void this.#resume());
    this.#tell(true);
  }

  async #close(): Promise<void> {
    this.#closed.abort();
    this.#sessionListeners.clear();
    const committer = this.#serving?.committer;
    const limit = setTimeout(() => void this.#client.close(), DRAIN_LIMIT_MS);
    await committer?.settled();
    clearTimeout(limit);
    await this.#client.close();
  }

  async #checkFormat(session: Session): Promise<void> {
    const subject = `the ZooKeeper root ${this.#layout.root}`;
    const format = await session.read(calls.get(this.#layout.format));
    if (format === undefined) throw new StorageError('CORRUPT', `${subject} is gone; restore ZooKeeper's data`);
    checkFormatVersion(subject, Number(format.data.toString()), FORMAT_VERSION);
  }

  async #resume(): Promise<void> {
    const { signal } = this.#closed;
    this.#serving = undefined;
    this.#tell(false);
    while (!signal.aborted) {
      const session = await this.#client.liveSession();
      if (session === undefined) return;
      try {
        return await this.serve(session);
      } catch (err) {
        if (signal.aborted) return;
        this.#client.logger.error({ err }, 'cannot use the metadata in ZooKeeper; trying again');
        session.abandon('the metadata cannot be used');
        await delay(RESUME_PAUSE_MS, undefined, { signal }).catch(() => undefined);
      }
    }
  }

  /** In microtasks of their own, so that a listener which throws cannot stop the next session. */
  #tell(isLive: boolean): void {
    for (const entry of this.#sessionListeners) {
      queueMicrotask(() => {
        if (this.#sessionListeners.has(entry)) entry.listener(isLive);
      });
    }
  }

  #current(): Serving {
    if (this.#closed.signal.aborted) throw new StorageError('CLOSED', 'the metadata store is closed');
    if (!this.#serving?.session.isLive) throw noSession();
    return this.#serving;
  }

  async #inSession<Result>(read: (session: Session) => Promise<Result>): Promise<Result> {
    try {
      return await read(this.#current().session);
    } catch (error) {
      throw asStorageFailure(error);
    }
  }

  async #read(session: Session, key: string): Promise<MetadataEntry | undefined> {
    const node = await session.read(calls.get(this.#layout.pathOf(key)));
    return node && { key, value: node.data, version: node.version + 1 };
  }
}

/**
 * Opens the store under `root`, creating it if needed. Its ephemeral keys live by the client's session, so a client
 * serves one store, and closing the store closes the client.
 */
export async function openZooKeeperMetadataStore(client: ZooKeeperClient, root: string): Promise<SharedMetadataStore> {
  const layout = new Layout(root);
  const store = new ZooKeeperMetadataStore(client, layout);
  const session = await client.liveSession();
  if (session === undefined) throw new StorageError('CLOSED', 'the ZooKeeper client is closed');
  try {
    await layout.create(session);
    await store.serve(session);
  } catch (error) {
    throw asStorageFailure(error);
  }
  return store;
}
