import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import { StorageError } from '../../errors.ts';
import { calls, type Stat } from '../../zookeeper/calls.ts';
import type { Session } from '../../zookeeper/session.ts';
import { ZooKeeperError } from '../../zookeeper/zookeeper.ts';
import { checkWrite } from '../bounds.ts';
import { parentOf } from '../changes.ts';
import type { MetadataWrite } from '../metadata-store.ts';
import { asStorageFailure, noSession } from './failures.ts';
import type { Layout } from './layout.ts';
import { readAll } from './read-all.ts';
import type { Receipt } from './receipt.ts';
import { type Snapshot, Transaction } from './transaction.ts';

const MAX_QUEUED_COMMITS = 262_144;
/** By `weightOf`. A group that turns out too large for one request is halved. */
const MAX_GROUP_BYTES = 256 * 1024;
const BYTES_PER_WRITE = 128;
/** For a commit on its own, each of which was overtaken by another broker's or lost its connection. */
const MAX_ATTEMPTS = 100;
const MAX_BACKOFF_MS = 20;
/** What a multi fails with when its snapshot is out of date. */
const RACES = new Set(['NO_NODE', 'NODE_EXISTS', 'BAD_VERSION', 'NOT_EMPTY']);

interface QueuedCommit {
  readonly writes: readonly MetadataWrite[];
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
  /** Set for a commit that is out of bounds, which still settles in its turn. */
  readonly fault: unknown;
}

function weightOf({ writes }: QueuedCommit): number {
  const bytesOf = (write: MetadataWrite): number => write.key.length + (write.type === 'put' ? write.value.length : 0);
  return writes.reduce((sum, write) => sum + bytesOf(write) + BYTES_PER_WRITE, BYTES_PER_WRITE);
}

function faultIn(writes: readonly MetadataWrite[]): unknown {
  try {
    return writes.forEach(checkWrite);
  } catch (error) {
    return error;
  }
}

/**
 * The commits of one session. One multi is in flight at a time, and the commits that arrive meanwhile form the next, so
 * they apply in order and share ZooKeeper's sync. None outlives the session.
 */
export class Committer {
  readonly #session: Session;
  readonly #layout: Layout;
  readonly #receipt: Receipt;
  readonly #queue: QueuedCommit[] = [];
  #draining: Promise<void> | undefined;

  constructor(session: Session, layout: Layout, receipt: Receipt) {
    this.#session = session;
    this.#layout = layout;
    this.#receipt = receipt;
  }

  commit(writes: readonly MetadataWrite[]): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#queue.length >= MAX_QUEUED_COMMITS) {
        throw new StorageError('UNAVAILABLE', `${MAX_QUEUED_COMMITS} metadata commits are waiting for ZooKeeper`);
      }
      this.#queue.push({ writes: [...writes], resolve, reject, fault: faultIn(writes) });
      this.#draining ??= this.#drain();
    });
  }

  /** Resolves once every commit made so far has settled. */
  async settled(): Promise<void> {
    await this.#draining;
  }

  async #drain(): Promise<void> {
    while (this.#queue.length > 0) {
      // Lets the rest of this turn's commits join the group.
      await nextTurn();
      await this.#settle(this.#takeGroup());
    }
    this.#draining = undefined;
  }

  #takeGroup(): QueuedCommit[] {
    let bytes = 0;
    const end = this.#queue.findIndex((commit) => {
      bytes += weightOf(commit);
      return bytes > MAX_GROUP_BYTES;
    });
    return this.#queue.splice(0, end === -1 ? this.#queue.length : Math.max(end, 1));
  }

  /** A group that fails is halved, so that a key which brokers contend for, or a refusal, holds up few others. */
  async #settle(group: readonly QueuedCommit[]): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        if (await this.#attempt(group)) return;
        if (attempt === MAX_ATTEMPTS) throw new StorageError('UNAVAILABLE', 'ZooKeeper keeps losing the connection');
      } catch (error) {
        const isRace = error instanceof ZooKeeperError && RACES.has(error.code);
        if (group.length > 1 && !(error instanceof StorageError)) {
          await this.#settle(group.slice(0, group.length >> 1));
          return this.#settle(group.slice(group.length >> 1));
        }
        if (!isRace || attempt === MAX_ATTEMPTS) {
          for (const commit of group) commit.reject(commit.fault ?? asStorageFailure(error));
          return;
        }
        if (attempt > 1) await delay(Math.random() * Math.min(attempt, MAX_BACKOFF_MS));
      }
    }
  }

  /** Settles the commits and resolves to true, or else leaves all of them unsettled. */
  async #attempt(group: readonly QueuedCommit[]): Promise<boolean> {
    if (!this.#session.isLive) throw noSession();
    const transaction = new Transaction(this.#layout, await this.#read(group), this.#session.id);
    const refusals = group.map(({ writes, fault }) => {
      try {
        return fault ?? transaction.add(writes);
      } catch (conflict) {
        return conflict;
      }
    });
    const operations = transaction.operations();
    if (!this.#session.isLive) throw noSession();
    if (operations.length > 0 && !(await this.#receipt.apply(operations))) return false;
    for (const [index, commit] of group.entries()) {
      if (refusals[index] === undefined) commit.resolve();
      else commit.reject(refusals[index]);
    }
    return true;
  }

  /** Behind a sync, so that no commit is refused for what a lagging server holds. */
  async #read(group: readonly QueuedCommit[]): Promise<Snapshot> {
    const keys = group.flatMap(({ writes, fault }) => (fault === undefined ? writes.map(({ key }) => key) : []));
    const paths = new Set(keys.flatMap((key) => [this.#layout.pathOf(key), this.#layout.directoryOf(parentOf(key))]));
    const snapshot = new Map<string, Stat>();
    await Promise.all([
      this.#session.retrying(calls.sync()),
      readAll(paths, async (path) => {
        const stat = await this.#session.read(calls.stat(path));
        if (stat !== undefined) snapshot.set(path, stat);
      }),
    ]);
    return snapshot;
  }
}
