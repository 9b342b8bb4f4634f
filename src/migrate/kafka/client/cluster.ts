import { setTimeout as delay } from 'node:timers/promises';
import type { Address } from '../../../../protocols/handler.ts';
import { FindCoordinator } from '../../../../protocols/kafka/groups/requests/find-coordinator.ts';
import { Metadata } from '../../../../protocols/kafka/requests/metadata.ts';
import type { Decoded } from '../../../../protocols/kafka/wire/schema.ts';
import { Connection, type Tls } from './connection.ts';
import { CopyFailure, check, isWorthRetrying } from './failure.ts';
import { type Login, logIn } from './sasl.ts';

const FIRST_PAUSE_MS = 20;
const MAX_PAUSE_MS = 1000;
const LAST_VERSION_WITH_ONE_KEY = 3;
const KEY_TYPES = { group: 0, transaction: 1 } as const;

export interface ClusterAccess {
  readonly bootstrap: readonly Address[];
  readonly tls?: Tls | undefined;
  readonly login?: Login | undefined;
}

export interface Patience {
  /** How long one step is tried again while a broker is away or a leader changes. */
  readonly retryMs: number;
  onRetry?(reason: string): void;
}

export type TopicMetadata = Decoded<typeof Metadata.response>['topics'][number];
type Work<Result> = (connection: Connection) => Promise<Result>;

/** Finds the broker that a request is for, and tries again after what may pass. */
export class Cluster {
  /** Names the cluster in messages. */
  readonly side: string;
  id = '';
  /** By node id, as of the last `refresh`. */
  brokers: ReadonlyMap<number, Address> = new Map();
  /** By name, as of the last `refresh`. Partitions are in order. */
  topics: ReadonlyMap<string, TopicMetadata> = new Map();
  readonly #access: ClusterAccess;
  readonly #patience: Patience;
  readonly #connections = new Map<string, { connection: Connection; ready: Promise<void> }>();
  #refreshing: Promise<void> | undefined;
  /** The broker that last gave the metadata. */
  #informant: Address | undefined;
  #isClosed = false;

  constructor(side: string, access: ClusterAccess, patience: Patience) {
    this.side = side;
    this.#access = access;
    this.#patience = patience;
  }

  /** Asks each broker at most once, so a wrong address fails at once. */
  refresh(): Promise<void> {
    this.#refreshing ??= this.#askForMetadata().finally(() => {
      this.#refreshing = undefined;
    });
    return this.#refreshing;
  }

  /** `work` must be safe to repeat. The metadata is read again before each repeat. */
  async retrying<Result>(work: () => Promise<Result>): Promise<Result> {
    let deadlineMs: number | undefined;
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
      try {
        if (deadlineMs !== undefined) await this.refresh();
        return await work();
      } catch (error) {
        deadlineMs ??= performance.now() + this.#patience.retryMs;
        if (!isWorthRetrying(error) || this.#isClosed || performance.now() >= deadlineMs) throw error;
        this.#patience.onRetry?.(error.message);
      }
      await delay(pauseMs);
    }
  }

  atAnyBroker<Result>(work: Work<Result>): Promise<Result> {
    return this.retrying(async () => work(await this.connectionTo(this.#informant)));
  }

  atCoordinator<Result>(type: keyof typeof KEY_TYPES, key: string, work: Work<Result>): Promise<Result> {
    return this.atAnyBroker(async (connection) => {
      const found = await connection.send(
        FindCoordinator,
        { key, keyType: KEY_TYPES[type] },
        LAST_VERSION_WITH_ONE_KEY,
      );
      check(found, `find the coordinator of ${key} on ${this.side}`);
      return work(await this.connectionTo(found));
    });
  }

  async connectionTo(address: Address | undefined): Promise<Connection> {
    if (!address || this.#isClosed) throw new CopyFailure('unreachable', `${this.side} has no broker to ask`);
    const key = `${address.host}:${address.port}`;
    let entry = this.#connections.get(key);
    if (!entry || entry.connection.isClosed) {
      const connection = new Connection(this.side, address, this.#access.tls);
      entry = { connection, ready: this.#greet(connection) };
      this.#connections.set(key, entry);
    }
    await entry.ready;
    return entry.connection;
  }

  close(): void {
    this.#isClosed = true;
    for (const { connection } of this.#connections.values()) connection.close();
  }

  async #greet(connection: Connection): Promise<void> {
    try {
      await connection.learnVersions();
      if (this.#access.login) await logIn(connection, this.#access.login, this.side);
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  async #askForMetadata(): Promise<void> {
    const known = [...this.brokers.values(), ...this.#access.bootstrap];
    let failure: unknown;
    for (const address of new Set(this.#informant ? [this.#informant, ...known] : known)) {
      try {
        const connection = await this.connectionTo(address);
        this.#learn(await connection.send(Metadata, { topics: null, allowAutoTopicCreation: false }));
        this.#informant = address;
        return;
      } catch (error) {
        if (!isWorthRetrying(error)) throw error;
        failure = error;
      }
    }
    throw failure;
  }

  #learn({ clusterId, brokers, topics }: Decoded<typeof Metadata.response>): void {
    if (this.id && clusterId && clusterId !== this.id) {
      throw new CopyFailure('conflict', `${this.side} was the cluster ${this.id}, and is now ${clusterId}`);
    }
    if (brokers.length === 0) throw new CopyFailure('unreachable', `${this.side} lists no brokers`);
    this.id = clusterId ?? this.id;
    this.brokers = new Map(brokers.map((broker) => [broker.nodeId, broker]));
    for (const { partitions } of topics) partitions.sort((a, b) => a.partitionIndex - b.partitionIndex);
    this.topics = new Map(topics.map((topic) => [topic.name ?? '', topic]));
  }
}
