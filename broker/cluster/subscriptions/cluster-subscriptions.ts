import type { CursorPosition } from '../../../storage/cursor/cursor.ts';
import { StorageError } from '../../../storage/errors.ts';
import { partitionKey } from '../../ownership.ts';
import type { ReachedLog } from '../../topics/reached-log.ts';
import { SharedReading } from '../../topics/subscriptions/shared-reading.ts';
import type { ManagedSubscriptions } from '../../topics/subscriptions/subscription-share.ts';
import type {
  PlacedSubscription,
  StartPosition,
  SubscriptionIdentity,
  TopicBacklog,
  TopicSubscriptions,
} from '../../topics/topic-subscriptions.ts';
import type { Topic } from '../../topics/topics.ts';
import { WATCH } from '../remote/methods.ts';
import { OwnedLogs } from '../remote/owned-logs.ts';
import { serveLogs } from '../remote/serve-logs.ts';
import { WatchSessions } from '../remote/watch-sessions.ts';
import { notOwner } from '../tenure.ts';
import {
  type BundleSubscriptions,
  type ClusterSubscriptionsOptions,
  openBundleSubscriptions,
} from './bundle-subscriptions.ts';
import { FLOOR, type FloorRequest, HOLD, PARTITION_COUNT_AT_START, UNHOLD } from './methods.ts';

/** The subscriptions of each bundle that this broker owns, so that losing a bundle is closing one registry. */
export class ClusterSubscriptions implements ManagedSubscriptions {
  readonly #options: ClusterSubscriptionsOptions;
  readonly #bundles = new Map<number, BundleSubscriptions>();
  readonly #sessions: WatchSessions;
  readonly #leave: () => void;

  constructor(options: ClusterSubscriptionsOptions) {
    const { topics, ownership, peers, clock } = options;
    const reading = new SharedReading(options.cacheBytes);
    const logs = new OwnedLogs(topics, ownership);
    this.#options = options;
    this.#sessions = new WatchSessions(logs, clock);
    this.#leave = ownership.addTenant({
      prepare: async (bundle) =>
        void this.#bundles.set(bundle, await openBundleSubscriptions(bundle, reading, options)),
      release: (bundle) => this.#release(bundle),
    });
    serveLogs(peers, logs, async (topic, partition) => {
      await this.#owned(topic, partition).holds.checkLimit(topic, partition);
      return this.isOverLimit(topic, partition);
    });
    peers.serve(WATCH, (request) => this.#sessions.step(request));
    peers.serve(HOLD, ({ place, hold }) =>
      logs.use(place, (_, topic) => this.#owned(topic, place.partition).holds.add(hold)),
    );
    peers.serve(UNHOLD, ({ hold }) => this.#at(this.#bundleOf(hold.topicId, hold.partition)).holds.remove(hold));
    peers.serve(PARTITION_COUNT_AT_START, async ({ place: { topicId }, ...identity }) =>
      this.#at(this.#bundleOf(topicId, 0)).registry.partitionCountAtStart(topicId, identity),
    );
    peers.serve(FLOOR, (request) => this.#floorFor(request));
  }

  keptIn(bundle: number): TopicSubscriptions {
    return this.#at(bundle).registry;
  }

  reach(topic: Topic, partition: number): Promise<ReachedLog> {
    return this.#options.topics.log(topic, partition);
  }

  async open(
    topic: Topic,
    partition: number,
    identity: SubscriptionIdentity,
    start: StartPosition,
  ): Promise<TopicBacklog> {
    return this.#owned(topic, partition).registry.open(topic, partition, identity, start);
  }

  async openReader(topic: Topic, partition: number, start: StartPosition): Promise<TopicBacklog> {
    return this.#owned(topic, partition).registry.openReader(topic, partition, start);
  }

  async positionOf(
    topic: Topic,
    partition: number,
    identity: SubscriptionIdentity,
  ): Promise<CursorPosition | undefined> {
    return this.#owned(topic, partition).registry.positionOf(topic, partition, identity);
  }

  list(topic: Topic, partition: number): SubscriptionIdentity[] {
    return this.#keepers(topic, partition).flatMap((keeper) => keeper.list(topic, partition));
  }

  ownedBy(owner: string): PlacedSubscription[] {
    return [...this.#bundles.values()].flatMap(({ registry }) => registry.ownedBy(owner));
  }

  async delete(topic: Topic, partition: number, identity: SubscriptionIdentity): Promise<void> {
    return this.#owned(topic, partition).registry.delete(topic, partition, identity);
  }

  isOverLimit(topic: Topic, partition: number): boolean {
    if (!this.#options.limit) return false;
    return this.#keepers(topic, partition).some((keeper) => keeper.isOverLimit(topic, partition));
  }

  mayDropFrom(topic: Topic, partition: number): boolean {
    return this.#keepers(topic, partition).some((keeper) => keeper.mayDropFrom(topic, partition));
  }

  async prepareForRetention(topic: Topic, partition: number): Promise<void> {
    await Promise.all(this.#keepers(topic, partition).map((keeper) => keeper.prepareForRetention(topic, partition)));
  }

  floorOf(topic: Topic, partition: number): number {
    const floors = this.#keepers(topic, partition).map((keeper) => keeper.floorOf(topic, partition));
    return floors.length > 0 ? Math.min(...floors) : 0;
  }

  async close(): Promise<void> {
    this.#leave();
    await Promise.all([...this.#bundles.keys()].map((bundle) => this.#release(bundle)));
  }

  async #floorFor({ hold, dropBefore }: FloorRequest): Promise<number | null> {
    if (this.#options.ownership.epochOf(hold.home) < hold.homeEpoch) {
      throw new StorageError('FENCED', `bundle ${hold.home} has a later owner`);
    }
    return (await this.#at(hold.home).registry.storedFloorOf(hold, dropBefore)) ?? null;
  }

  async #release(bundle: number): Promise<void> {
    const subscriptions = this.#bundles.get(bundle);
    this.#bundles.delete(bundle);
    this.#sessions.release(bundle);
    await subscriptions?.close();
  }

  #bundleOf(topicId: string, partition: number): number {
    return this.#options.ownership.bundleOf(partitionKey(topicId, partition));
  }

  /** None for another broker's partition. */
  #keepers(topic: Topic, partition: number): BundleSubscriptions['registry' | 'holds'][] {
    const own = this.#bundles.get(this.#bundleOf(topic.id, partition));
    return own ? [own.registry, own.holds] : [];
  }

  #owned(topic: Topic, partition: number): BundleSubscriptions {
    return this.#at(this.#bundleOf(topic.id, partition));
  }

  #at(bundle: number): BundleSubscriptions {
    const subscriptions = this.#bundles.get(bundle);
    if (!subscriptions) throw notOwner(bundle);
    return subscriptions;
  }
}
