import type { MetadataStore } from '../../../storage/metadata/metadata-store.ts';
import type { FollowedLog } from '../reached-log.ts';
import type { PlacedSubscription, SubscriptionIdentity, TopicSubscriptions } from '../topic-subscriptions.ts';
import type { Topic } from '../topics.ts';
import type { SharedReading } from './shared-reading.ts';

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

/** One subscription, told apart from an earlier or later one of its name. */
export interface SubscriptionRef extends PlacedSubscription {
  readonly id: string;
}

/** Makes a registry that of one bundle in a cluster, for one tenure. */
export interface SubscriptionShare {
  readonly bundle: number;
  /** The bundle's own keys. */
  readonly metadata: MetadataStore;
  readonly reading: SharedReading;
  /** The rest is for the partitions of other bundles. */
  follow(topic: Topic, partition: number): Promise<FollowedLog>;
  /** Resolves once no owner of the partition will apply retention without asking this bundle's. */
  hold(topic: Topic, subscription: SubscriptionRef): Promise<void>;
  unhold(topic: Topic, subscription: SubscriptionRef): Promise<void>;
  /** Asks the registry of the topic's first partition. */
  partitionCountAtStart(topic: Topic, identity: SubscriptionIdentity): Promise<number | undefined>;
}
