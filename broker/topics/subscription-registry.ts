import { randomUUID } from 'node:crypto';
import { Cursor } from '../../storage/cursor/cursor.ts';
import type { CursorStore } from '../../storage/cursor/cursor-store.ts';
import { StorageError } from '../../storage/errors.ts';
import { KeyedQueue } from '../../storage/keyed-queue.ts';
import type { Logger } from '../../storage/logger.ts';
import { parseJson, putJson } from '../../storage/metadata/json.ts';
import { metadataKey } from '../../storage/metadata/keys.ts';
import type { MetadataStore } from '../../storage/metadata/metadata-store.ts';
import type { BundleStorage } from '../../storage/storage.ts';
import { type Ownership, partitionKey } from '../ownership.ts';
import { type BacklogLimit, offsetWithin } from './backlog-size.ts';
import { DurableSubscription, type SubscriptionRecord } from './durable-subscription.ts';
import { offsetAt, PartitionBacklog } from './partition-backlog.ts';
import { SharedReading } from './shared-reading.ts';
import { partitionLogId, type TopicRegistry } from './topic-registry.ts';
import type {
  PlacedSubscription,
  StartPosition,
  SubscriptionIdentity,
  TopicBacklog,
  TopicSubscriptions,
} from './topic-subscriptions.ts';
import { topicKey } from './topic-table.ts';
import type { Topic } from './topics.ts';

const SUBSCRIPTIONS = 'subscriptions';

export interface SubscriptionRegistryOptions {
  readonly storage: BundleStorage;
  readonly topics: TopicRegistry;
  readonly ownership: Ownership;
  readonly logger: Logger;
  /** For parsed batches, and as much again for reading ahead. */
  readonly cacheBytes: number;
  readonly limit?: BacklogLimit | undefined;
  readonly share?: SubscriptionShare;
}

/** Makes a registry that of one bundle in a cluster, for one tenure. */
export interface SubscriptionShare {
  readonly bundle: number;
  /** The bundle's own keys. */
  readonly metadata: MetadataStore;
  readonly reading: SharedReading;
}

/** The subscriptions as the broker's own upkeep sees them. */
export interface ManagedSubscriptions extends TopicSubscriptions {
  /** Whether `prepareForRetention` could move a subscription on. */
  mayDropFrom(topic: Topic, partition: number): boolean;
  /** Makes `floorOf` exact, and moves on the subscriptions that are over a limit which says to drop. */
  prepareForRetention(topic: Topic, partition: number): Promise<void>;
  /** No durable subscription wants anything below this offset. */
  floorOf(topic: Topic, partition: number): number;
  close(): Promise<void>;
}

const nameOf = ({ owner, name }: SubscriptionIdentity): string => JSON.stringify([owner, name]);
const keyOf = ({ id }: SubscriptionRecord): string => metadataKey(SUBSCRIPTIONS, id);

/**
 * A subscription ends when its record is marked as deleted, or when its topic is gone. Either is one commit. Its cursor
 * and then its record are removed afterwards, if need be by the next start.
 */
export class SubscriptionRegistry implements ManagedSubscriptions {
  readonly #options: SubscriptionRegistryOptions;
  readonly #metadata: MetadataStore;
  readonly #shared: SharedReading;
  /** By partition key, and then by name. */
  readonly #partitions = new Map<string, Map<string, DurableSubscription>>();
  readonly #changes = new KeyedQueue();
  readonly #removals = new Set<Promise<void>>();
  readonly #unwatch: () => void;
  #closed = false;

  private constructor(options: SubscriptionRegistryOptions) {
    this.#options = options;
    this.#metadata = options.share?.metadata ?? options.storage.metadata;
    this.#shared = options.share?.reading ?? new SharedReading(options.cacheBytes);
    this.#unwatch = options.topics.onDeleted((topic) => this.#forgetTopic(topic));
  }

  /** Opens no log, unless there is a limit: that has to hold from the first produce. A bundle does not wait for them. */
  static async open(options: SubscriptionRegistryOptions): Promise<SubscriptionRegistry> {
    const entries = await (options.share ?? options.storage).metadata.list(SUBSCRIPTIONS);
    const registry = new SubscriptionRegistry(options);
    for (const entry of entries) {
      const record = parseJson<SubscriptionRecord>(entry);
      if (record.deleted) registry.#removeInBackground(record);
      else registry.#add(record);
    }
    options.topics.afterLoading(() => void registry.#forgetOrphans());
    const loading = options.limit && registry.#loadAll();
    if (!options.share) await loading;
    return registry;
  }

  open(topic: Topic, partition: number, identity: SubscriptionIdentity, start: StartPosition): Promise<TopicBacklog> {
    return this.#change(topic, partition, identity, async (known) => {
      const subscription = known ?? (await this.#create(topic, partition, identity, start));
      const log = await this.#options.topics.log(topic, partition);
      const cursors = await this.#cursorsOf(subscription.record);
      this.#checkExists(topic);
      this.#checkOpen();
      subscription.load(log, cursors);
      return subscription.open(this.#shared);
    });
  }

  async openReader(topic: Topic, partition: number, start: StartPosition): Promise<TopicBacklog> {
    const log = await this.#options.topics.log(topic, partition);
    const cursor = new Cursor();
    cursor.moveTo(offsetAt(log, start));
    return new PartitionBacklog(log, cursor, this.#shared);
  }

  list(topic: Topic, partition: number): SubscriptionIdentity[] {
    return this.#of(topic, partition).map(({ record: { owner, name } }) => ({ owner, name }));
  }

  ownedBy(owner: string): PlacedSubscription[] {
    return this.#all()
      .filter(({ record }) => record.owner === owner)
      .map(({ record: { topicId, partition, name } }) => ({ topicId, partition, owner, name }));
  }

  delete(topic: Topic, partition: number, identity: SubscriptionIdentity): Promise<void> {
    return this.#change(topic, partition, identity, async (subscription) => {
      if (!subscription) return;
      await this.#metadata.commit([putJson(keyOf(subscription.record), { ...subscription.record, deleted: true })]);
      this.#forget(subscription);
    });
  }

  isOverLimit(topic: Topic, partition: number): boolean {
    const { limit } = this.#options;
    if (limit?.action !== 'refuse') return false;
    let lowestAllowed: number | undefined;
    return this.#of(topic, partition).some(({ log, floor }) => {
      lowestAllowed ??= log && offsetWithin(log.ledgers, limit.bytes);
      return log !== undefined && floor < (lowestAllowed as number);
    });
  }

  mayDropFrom(topic: Topic, partition: number): boolean {
    return this.#options.limit?.action === 'drop' && this.#partitions.has(partitionKey(topic.id, partition));
  }

  async prepareForRetention(topic: Topic, partition: number): Promise<void> {
    const { limit, logger } = this.#options;
    await this.#load(topic, partition);
    if (limit?.action !== 'drop') return;
    for (const subscription of this.#of(topic, partition)) {
      const { log, floor, record } = subscription;
      const keptFrom = log ? Math.min(offsetWithin(log.ledgers, limit.bytes), log.stableOffset) : 0;
      if (floor >= keptFrom) continue;
      subscription.dropBefore(keptFrom);
      const fields = { topic: topic.name, partition, subscription: record.name, fromOffset: floor, toOffset: keptFrom };
      logger.warn(fields, 'dropped the oldest records of a subscription that is over the backlog limit');
    }
  }

  floorOf(topic: Topic, partition: number): number {
    return this.#of(topic, partition).reduce((lowest, { floor }) => Math.min(lowest, floor), Number.POSITIVE_INFINITY);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#unwatch();
    await this.#changes.drained();
    for (const subscription of this.#all()) subscription.close();
    await Promise.all(this.#removals);
  }

  #all(): DurableSubscription[] {
    return [...this.#partitions.values()].flatMap((named) => [...named.values()]);
  }

  #of(topic: Topic, partition: number): DurableSubscription[] {
    return [...(this.#partitions.get(partitionKey(topic.id, partition))?.values() ?? [])];
  }

  #change<T>(
    topic: Topic,
    partition: number,
    identity: SubscriptionIdentity,
    change: (known: DurableSubscription | undefined) => Promise<T>,
  ): Promise<T> {
    const key = partitionKey(topic.id, partition);
    const name = nameOf(identity);
    return this.#changes.run(key + name, async () => {
      this.#checkOpen();
      return change(this.#partitions.get(key)?.get(name));
    });
  }

  async #create(
    topic: Topic,
    partition: number,
    { owner, name }: SubscriptionIdentity,
    start: StartPosition,
  ): Promise<DurableSubscription> {
    const log = await this.#options.topics.log(topic, partition);
    const onFirst = this.#partitions.get(partitionKey(topic.id, 0))?.get(nameOf({ owner, name }));
    // All that an added partition holds was written after the subscription began on the others.
    const wasAdded = partition >= (onFirst?.record.partitionCount ?? Number.POSITIVE_INFINITY);
    const startOffset = offsetAt(log, wasAdded && start === 'latest' ? 'earliest' : start);
    const key = this.#options.share && { topicKey: topicKey(topic.namespace, topic.name) };
    const place = { topicId: topic.id, ...key, partition, partitionCount: topic.partitionCount };
    const record: SubscriptionRecord = { id: randomUUID(), ...place, owner, name, startOffset, startEpoch: log.epoch };
    await this.#metadata.commit([putJson(keyOf(record), record)]);
    // Added whatever has become of the topic: a deletion that is still under way may fail.
    const subscription = this.#add(record);
    if (this.#options.share ? this.#options.topics.isGone(topic.id) : log.closed) this.#forget(subscription);
    this.#checkExists(topic);
    return subscription;
  }

  async #loadAll(): Promise<void> {
    const { topics, logger } = this.#options;
    for (const { record } of this.#all()) {
      const topic = topics.getById(record.topicId);
      if (!topic || this.#closed) continue;
      await this.#load(topic, record.partition).catch((err: unknown) => {
        if (this.#closed) return;
        logger.error({ topic: topic.name, subscription: record.name, err }, 'could not load a subscription');
      });
    }
  }

  async #load(topic: Topic, partition: number): Promise<void> {
    const unloaded = this.#of(topic, partition).find(({ log }) => !log);
    if (!unloaded) return;
    const log = await this.#options.topics.log(topic, partition);
    const cursors = await this.#cursorsOf(unloaded.record);
    for (const subscription of this.#of(topic, partition)) subscription.load(log, cursors);
  }

  #checkExists(topic: Topic): void {
    if (!this.#options.topics.getById(topic.id)) throw new StorageError('CLOSED', `topic ${topic.name} was deleted`);
  }

  #checkOpen(): void {
    const { share } = this.#options;
    if (share && this.#closed) throw new StorageError('NOT_OWNER', `this broker has let bundle ${share.bundle} go`);
  }

  async #cursorsOf({ topicId, partition }: SubscriptionRecord): Promise<CursorStore> {
    const { storage, ownership, share } = this.#options;
    const bundle = share?.bundle ?? ownership.bundleOf(partitionKey(topicId, partition));
    return storage.of(bundle).cursors(bundle);
  }

  #add(record: SubscriptionRecord): DurableSubscription {
    const key = partitionKey(record.topicId, record.partition);
    const subscription = new DurableSubscription(record);
    this.#partitions.set(key, (this.#partitions.get(key) ?? new Map()).set(nameOf(record), subscription));
    return subscription;
  }

  async #forgetOrphans(): Promise<void> {
    const { topics, logger } = this.#options;
    for (const subscription of this.#all()) {
      const { topicId, topicKey: key, name } = subscription.record;
      if (this.#closed || !topics.isGone(topicId)) continue;
      try {
        if (key) await topics.catchUp(key);
        if (!this.#closed && topics.isGone(topicId)) this.#forget(subscription);
      } catch (err) {
        logger.warn({ subscription: name, err }, "could not look for a subscription's topic; the next owner will");
      }
    }
  }

  #forgetTopic(topic: Topic): void {
    for (let partition = 0; partition < topic.partitionCount; partition++) {
      for (const subscription of this.#of(topic, partition)) this.#forget(subscription);
    }
  }

  #forget(subscription: DurableSubscription): void {
    const { record } = subscription;
    const key = partitionKey(record.topicId, record.partition);
    const named = this.#partitions.get(key);
    named?.delete(nameOf(record));
    if (named?.size === 0) this.#partitions.delete(key);
    subscription.close();
    this.#removeInBackground(record);
  }

  #removeInBackground(record: SubscriptionRecord): void {
    const removal = this.#remove(record)
      .catch((err: unknown) => {
        this.#options.logger.warn({ subscription: record.name, err }, 'could not delete a cursor; the next start will');
      })
      .finally(() => this.#removals.delete(removal));
    this.#removals.add(removal);
  }

  async #remove(record: SubscriptionRecord): Promise<void> {
    await (await this.#cursorsOf(record)).remove(partitionLogId({ id: record.topicId }, record.partition), record.id);
    await this.#metadata.commit([{ type: 'delete', key: keyOf(record) }]);
  }
}
