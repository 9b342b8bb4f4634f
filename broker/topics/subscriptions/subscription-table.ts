import { partitionKey } from '../../ownership.ts';
import type { SubscriptionIdentity } from '../topic-subscriptions.ts';
import type { DurableSubscription } from './durable-subscription.ts';

export const nameOf = ({ owner, name }: SubscriptionIdentity): string => JSON.stringify([owner, name]);

/** Durable subscriptions by partition, and then by name. A partition that has none takes no memory. */
export class SubscriptionTable {
  readonly #partitions = new Map<string, Map<string, DurableSubscription>>();

  all(): DurableSubscription[] {
    return [...this.#partitions.values()].flatMap((named) => [...named.values()]);
  }

  of(topicId: string, partition: number): DurableSubscription[] {
    return [...(this.#partitions.get(partitionKey(topicId, partition))?.values() ?? [])];
  }

  get(topicId: string, partition: number, identity: SubscriptionIdentity): DurableSubscription | undefined {
    return this.#partitions.get(partitionKey(topicId, partition))?.get(nameOf(identity));
  }

  has(subscription: DurableSubscription): boolean {
    const { record } = subscription;
    return this.get(record.topicId, record.partition, record) === subscription;
  }

  add(subscription: DurableSubscription): void {
    const { record } = subscription;
    const key = partitionKey(record.topicId, record.partition);
    this.#partitions.set(key, (this.#partitions.get(key) ?? new Map()).set(nameOf(record), subscription));
  }

  remove({ record }: DurableSubscription): void {
    const key = partitionKey(record.topicId, record.partition);
    const named = this.#partitions.get(key);
    named?.delete(nameOf(record));
    if (named?.size === 0) this.#partitions.delete(key);
  }
}
