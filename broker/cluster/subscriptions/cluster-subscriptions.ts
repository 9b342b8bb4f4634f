import { metadataUnder } from '../../../storage/metadata/metadata-under.ts';
import { partitionKey } from '../../ownership.ts';
import { SharedReading } from '../../topics/shared-reading.ts';
import {
  type ManagedSubscriptions,
  SubscriptionRegistry,
  type SubscriptionRegistryOptions,
} from '../../topics/subscription-registry.ts';
import type {
  PlacedSubscription,
  StartPosition,
  SubscriptionIdentity,
  TopicBacklog,
} from '../../topics/topic-subscriptions.ts';
import type { Topic } from '../../topics/topics.ts';
import { bundleRootKey } from '../records.ts';
import { notOwner } from '../tenure.ts';

/** A registry for each bundle that this broker owns, so that losing a bundle is closing one. */
export class ClusterSubscriptions implements ManagedSubscriptions {
  readonly #options: SubscriptionRegistryOptions;
  readonly #reading: SharedReading;
  readonly #registries = new Map<number, SubscriptionRegistry>();
  readonly #leave: () => void;

  constructor(options: SubscriptionRegistryOptions) {
    this.#options = options;
    this.#reading = new SharedReading(options.cacheBytes);
    this.#leave = options.ownership.addTenant({
      prepare: (bundle) => this.#load(bundle),
      release: (bundle) => this.#release(bundle),
    });
  }

  async open(
    topic: Topic,
    partition: number,
    identity: SubscriptionIdentity,
    start: StartPosition,
  ): Promise<TopicBacklog> {
    return this.#owned(topic, partition).open(topic, partition, identity, start);
  }

  async openReader(topic: Topic, partition: number, start: StartPosition): Promise<TopicBacklog> {
    return this.#owned(topic, partition).openReader(topic, partition, start);
  }

  list(topic: Topic, partition: number): SubscriptionIdentity[] {
    return this.#find(topic, partition)?.list(topic, partition) ?? [];
  }

  ownedBy(owner: string): PlacedSubscription[] {
    return [...this.#registries.values()].flatMap((registry) => registry.ownedBy(owner));
  }

  async delete(topic: Topic, partition: number, identity: SubscriptionIdentity): Promise<void> {
    return this.#owned(topic, partition).delete(topic, partition, identity);
  }

  isOverLimit(topic: Topic, partition: number): boolean {
    return this.#options.limit !== undefined && this.#find(topic, partition)?.isOverLimit(topic, partition) === true;
  }

  mayDropFrom(topic: Topic, partition: number): boolean {
    return this.#find(topic, partition)?.mayDropFrom(topic, partition) ?? false;
  }

  async prepareForRetention(topic: Topic, partition: number): Promise<void> {
    return this.#owned(topic, partition).prepareForRetention(topic, partition);
  }

  floorOf(topic: Topic, partition: number): number {
    return this.#find(topic, partition)?.floorOf(topic, partition) ?? 0;
  }

  async close(): Promise<void> {
    this.#leave();
    await Promise.all([...this.#registries.keys()].map((bundle) => this.#release(bundle)));
  }

  async #load(bundle: number): Promise<void> {
    const storage = this.#options.storage.of(bundle);
    const share = { bundle, metadata: metadataUnder(bundleRootKey(bundle), storage.metadata), reading: this.#reading };
    this.#registries.set(bundle, await SubscriptionRegistry.open({ ...this.#options, storage, share }));
  }

  async #release(bundle: number): Promise<void> {
    const registry = this.#registries.get(bundle);
    this.#registries.delete(bundle);
    await registry?.close();
  }

  #bundleOf(topic: Topic, partition: number): number {
    return this.#options.ownership.bundleOf(partitionKey(topic.id, partition));
  }

  #find(topic: Topic, partition: number): SubscriptionRegistry | undefined {
    return this.#registries.get(this.#bundleOf(topic, partition));
  }

  #owned(topic: Topic, partition: number): SubscriptionRegistry {
    const registry = this.#find(topic, partition);
    if (!registry) throw notOwner(this.#bundleOf(topic, partition));
    return registry;
  }
}
