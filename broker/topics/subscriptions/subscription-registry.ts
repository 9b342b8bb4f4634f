import { randomUUID } from 'node:crypto';
import { Cursor, type CursorPosition } from '../../../storage/cursor/cursor.ts';
import type { CursorStore } from '../../../storage/cursor/cursor-store.ts';
import { isStorageError, StorageError } from '../../../storage/errors.ts';
import { KeyedQueue } from '../../../storage/keyed-queue.ts';
import type { Logger } from '../../../storage/logger.ts';
import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import type { MetadataStore } from '../../../storage/metadata/metadata-store.ts';
import type { BundleStorage } from '../../../storage/storage.ts';
import { type Ownership, partitionKey } from '../../ownership.ts';
import { isFollowed, type PartitionLog } from '../reached-log.ts';
import { partitionLogId, type TopicRegistry } from '../topic-registry.ts';
import type {
  PlacedSubscription,
  StartPosition,
  SubscriptionIdentity,
  TopicBacklog,
  TopicSubscriptions,
} from '../topic-subscriptions.ts';
import { topicKey } from '../topic-table.ts';
import type { Topic } from '../topics.ts';
import { type BacklogLimit, offsetKeptUnder, offsetWithin } from './backlog-size.ts';
import { DurableSubscription, type SubscriptionRecord } from './durable-subscription.ts';
import { offsetAt, PartitionBacklog } from './partition-backlog.ts';
import { SharedReading } from './shared-reading.ts';
import type { ManagedSubscriptions, SubscriptionRef, SubscriptionShare } from './subscription-share.ts';
import { nameOf, SubscriptionTable } from './subscription-table.ts';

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

const keyOf = ({ id }: SubscriptionRecord): string => metadataKey(SUBSCRIPTIONS, id);
const letGo = ({ bundle }: SubscriptionShare): StorageError =>
  new StorageError('NOT_OWNER', `this broker has let bundle ${bundle} go`);

/**
 * A subscription ends when its record is marked as deleted, or when its topic is gone. Either is one commit. Its cursor
 * and then its record are removed afterwards, if need be by the next start.
 */
export class SubscriptionRegistry implements ManagedSubscriptions {
  readonly #options: SubscriptionRegistryOptions;
  readonly #metadata: MetadataStore;
  readonly #shared: SharedReading;
  readonly #table = new SubscriptionTable();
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
    const { storage, topics, share } = options;
    const entries = await (share ?? storage).metadata.list(SUBSCRIPTIONS);
    const records = entries.map((entry) => parseJson<SubscriptionRecord>(entry));
    if (share) await topics.catchUpWith(records);
    const registry = new SubscriptionRegistry(options);
    for (const record of records) {
      if (record.deleted) registry.#removeInBackground(record);
      else registry.#table.add(new DurableSubscription(record));
    }
    topics.afterLoading(() => registry.#forgetOrphans());
    const loading = options.limit && registry.#loadAll();
    if (!share) await loading;
    return registry;
  }

  keptIn(): TopicSubscriptions {
    return this;
  }

  reach(topic: Topic, partition: number): Promise<PartitionLog> {
    const { topics, share } = this.#options;
    if (share && this.#closed) return Promise.reject(letGo(share));
    return this.#ifAway(topic.id, partition)?.follow(topic, partition) ?? topics.log(topic, partition);
  }

  open(topic: Topic, partition: number, identity: SubscriptionIdentity, start: StartPosition): Promise<TopicBacklog> {
    return this.#change(topic.id, partition, identity, async (known) => {
      const subscription = known ?? (await this.#create(topic, partition, identity, start));
      await this.#load(topic, subscription);
      return subscription.open(this.#shared);
    });
  }

  async openReader(topic: Topic, partition: number, start: StartPosition): Promise<TopicBacklog> {
    const log = await this.reach(topic, partition);
    if (isFollowed(log) && !(typeof start === 'number' && start <= log.endOffset)) await log.catchUp();
    const cursor = new Cursor();
    cursor.moveTo(offsetAt(log, start));
    return new PartitionBacklog(log, cursor, this.#shared);
  }

  async positionOf(
    topic: Topic,
    partition: number,
    identity: SubscriptionIdentity,
  ): Promise<CursorPosition | undefined> {
    const subscription = this.#table.get(topic.id, partition, identity);
    if (subscription && !subscription.log) await this.#load(topic, subscription);
    return subscription?.position;
  }

  list(topic: Topic, partition: number): SubscriptionIdentity[] {
    return this.#table.of(topic.id, partition).map(({ record: { owner, name } }) => ({ owner, name }));
  }

  ownedBy(owner: string): PlacedSubscription[] {
    return this.#table
      .all()
      .filter(({ record }) => record.owner === owner)
      .map(({ record: { topicId, partition, name } }) => ({ topicId, partition, owner, name }));
  }

  delete(topic: Topic, partition: number, identity: SubscriptionIdentity): Promise<void> {
    return this.#change(topic.id, partition, identity, async (subscription) => {
      if (!subscription) return;
      await this.#metadata.commit([putJson(keyOf(subscription.record), { ...subscription.record, deleted: true })]);
      this.#forget(subscription);
    });
  }

  /** Only a partition's own bundle can tell. */
  isOverLimit(topic: Topic, partition: number): boolean {
    const { limit } = this.#options;
    if (limit?.action !== 'refuse') return false;
    let lowestAllowed: number | undefined;
    return this.#table.of(topic.id, partition).some(({ log, floor }) => {
      if (!log || isFollowed(log)) return false;
      lowestAllowed ??= offsetWithin(log.ledgers, limit.bytes);
      return floor < lowestAllowed;
    });
  }

  mayDropFrom(topic: Topic, partition: number): boolean {
    return this.#options.limit?.action === 'drop' && this.#table.of(topic.id, partition).length > 0;
  }

  async prepareForRetention(topic: Topic, partition: number): Promise<void> {
    const { limit, topics } = this.#options;
    for (const subscription of this.#table.of(topic.id, partition)) await this.#load(topic, subscription);
    if (!limit || !this.mayDropFrom(topic, partition)) return;
    const keptFrom = offsetKeptUnder(limit, await topics.log(topic, partition));
    for (const subscription of this.#table.of(topic.id, partition)) this.#dropBefore(keptFrom, topic, subscription);
  }

  /** For its partition's owner, once a creation under way has ended. Undefined if there is no such subscription. */
  storedFloorOf(ref: SubscriptionRef, dropBefore: number): Promise<number | undefined> {
    return this.#change(ref.topicId, ref.partition, ref, async (subscription) => {
      if (subscription?.record.id !== ref.id) return undefined;
      const topic = this.#checkExists(ref.topicId);
      await this.#load(topic, subscription);
      this.#dropBefore(dropBefore, topic, subscription);
      return subscription.storedFloor();
    });
  }

  /** How many partitions the topic had when a subscription of this name began on the first, if it is kept here. */
  partitionCountAtStart(topicId: string, identity: SubscriptionIdentity): number | undefined {
    return this.#table.get(topicId, 0, identity)?.record.partitionCount;
  }

  floorOf(topic: Topic, partition: number): number {
    return this.#table
      .of(topic.id, partition)
      .reduce((lowest, { floor }) => Math.min(lowest, floor), Number.POSITIVE_INFINITY);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#unwatch();
    await this.#changes.drained();
    for (const subscription of this.#table.all()) subscription.close();
    await Promise.all(this.#removals);
  }

  #change<T>(
    topicId: string,
    partition: number,
    identity: SubscriptionIdentity,
    change: (known: DurableSubscription | undefined) => Promise<T>,
  ): Promise<T> {
    return this.#changes.run(partitionKey(topicId, partition) + nameOf(identity), async () => {
      this.#checkOpen();
      return change(this.#table.get(topicId, partition, identity));
    });
  }

  /** The share, if the partition is another bundle's. */
  #ifAway(topicId: string, partition: number): SubscriptionShare | undefined {
    const { share, ownership } = this.#options;
    return share && share.bundle !== ownership.bundleOf(partitionKey(topicId, partition)) ? share : undefined;
  }

  async #create(
    topic: Topic,
    partition: number,
    { owner, name }: SubscriptionIdentity,
    start: StartPosition,
  ): Promise<DurableSubscription> {
    const { topics, share } = this.#options;
    const ref: SubscriptionRef = { id: randomUUID(), topicId: topic.id, partition, owner, name };
    // All that an added partition holds was written after the subscription began on the others.
    const wasAdded = start === 'latest' && (await this.#wasAdded(topic, ref));
    await this.#ifAway(topic.id, partition)?.hold(topic, ref);
    const log = await this.#caughtUpLog(topic, partition);
    const record: SubscriptionRecord = {
      ...ref,
      ...(share && { topicKey: topicKey(topic.namespace, topic.name) }),
      partitionCount: topic.partitionCount,
      startOffset: offsetAt(log, wasAdded ? 'earliest' : start),
      startEpoch: log.epoch,
    };
    await this.#metadata.commit([putJson(keyOf(record), record)]);
    // Added whatever has become of the topic: a deletion that is still under way may fail.
    const subscription = new DurableSubscription(record);
    this.#table.add(subscription);
    if (share ? topics.isGone(topic.id) : log.closed) this.#forget(subscription);
    this.#checkExists(topic.id);
    return subscription;
  }

  async #wasAdded(topic: Topic, ref: SubscriptionRef): Promise<boolean> {
    if (ref.partition === 0) return false;
    let count = this.partitionCountAtStart(topic.id, ref);
    // One that is kept with its partition has its first with that one.
    if (!this.#ifAway(topic.id, ref.partition))
      count ??= await this.#ifAway(topic.id, 0)?.partitionCountAtStart(topic, ref);
    return count !== undefined && ref.partition >= count;
  }

  async #caughtUpLog(topic: Topic, partition: number): Promise<PartitionLog> {
    const log = await this.reach(topic, partition);
    if (isFollowed(log)) await log.catchUp();
    return log;
  }

  async #loadAll(): Promise<void> {
    const { topics, logger } = this.#options;
    for (const subscription of this.#table.all()) {
      const { topicId, partition, name } = subscription.record;
      const topic = topics.getById(topicId);
      if (!topic || this.#closed || this.#ifAway(topicId, partition)) continue;
      await this.#load(topic, subscription).catch((err: unknown) => {
        if (!this.#closed)
          logger.error({ topic: topic.name, subscription: name, err }, 'could not load a subscription');
      });
    }
  }

  async #load(topic: Topic, subscription: DurableSubscription): Promise<void> {
    const { record } = subscription;
    if (!subscription.log) {
      const log = await this.#caughtUpLog(topic, record.partition);
      const cursors = await this.#cursorsOf(record);
      // The cursor of one that was deleted meanwhile would never be removed.
      if (this.#table.has(subscription)) subscription.load(log, cursors);
    }
    this.#checkExists(topic.id);
    this.#checkOpen();
  }

  #dropBefore(offset: number, topic: Topic, subscription: DurableSubscription): void {
    const { log, floor, record } = subscription;
    if (!log || floor >= offset) return;
    subscription.dropBefore(offset);
    const fields = { topic: topic.name, partition: record.partition, subscription: record.name };
    this.#options.logger.warn(
      { ...fields, fromOffset: floor, toOffset: offset },
      'dropped the oldest records of a subscription that is over the backlog limit',
    );
  }

  #checkExists(topicId: string): Topic {
    const topic = this.#options.topics.getById(topicId);
    if (!topic) throw new StorageError('CLOSED', 'the topic was deleted');
    return topic;
  }

  #checkOpen(): void {
    const { share } = this.#options;
    if (share && this.#closed) throw letGo(share);
  }

  async #cursorsOf({ topicId, partition }: SubscriptionRecord): Promise<CursorStore> {
    const { storage, ownership, share } = this.#options;
    const bundle = share?.bundle ?? ownership.bundleOf(partitionKey(topicId, partition));
    return storage.of(bundle).cursors(bundle);
  }

  #forgetOrphans(): void {
    if (this.#closed) return;
    for (const subscription of this.#table.all()) {
      if (this.#options.topics.isGone(subscription.record.topicId)) this.#forget(subscription);
    }
  }

  #forgetTopic(topic: Topic): void {
    for (let partition = 0; partition < topic.partitionCount; partition++) {
      for (const subscription of this.#table.of(topic.id, partition)) this.#forget(subscription);
    }
  }

  #forget(subscription: DurableSubscription): void {
    this.#table.remove(subscription);
    subscription.close();
    this.#removeInBackground(subscription.record);
  }

  #removeInBackground(record: SubscriptionRecord): void {
    const removal = this.#remove(record)
      .catch((err: unknown) => {
        if (isStorageError(err, 'NOT_OWNER')) return;
        this.#options.logger.warn({ subscription: record.name, err }, 'could not delete a cursor; the next start will');
      })
      .finally(() => this.#removals.delete(removal));
    this.#removals.add(removal);
  }

  async #remove(record: SubscriptionRecord): Promise<void> {
    await (await this.#cursorsOf(record)).remove(partitionLogId({ id: record.topicId }, record.partition), record.id);
    // The holds on a deleted topic go with it.
    const topic = this.#options.topics.getById(record.topicId);
    if (topic) await this.#ifAway(topic.id, record.partition)?.unhold(topic, record);
    await this.#metadata.commit([{ type: 'delete', key: keyOf(record) }]);
  }
}
