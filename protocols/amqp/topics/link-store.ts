import type { SubscriptionIdentity } from '../../../broker/topics/topic-subscriptions.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import type { MetadataWrite } from '../../../storage/metadata/metadata-store.ts';
import { ROOT } from '../topology/topology-store.ts';
import type { HostTopics } from './host-topics.ts';

const OWNER = 'amqp-queue';

/** One stay of a queue on a topic. */
export interface StoredLink {
  /** The name of its subscription on every partition. */
  readonly subscription: string;
  /** Until it is left, whichever topic has this name. */
  readonly topic: string;
  /** Set once the queue has left, and reads only what is below each partition's end at that time. */
  readonly left?: { readonly topicId: string; readonly ends: readonly number[] };
}

export const identityOf = ({ subscription }: StoredLink): SubscriptionIdentity => ({
  owner: OWNER,
  name: subscription,
});

export const partitionsOf = ({ partitionCount }: Topic): number[] =>
  Array.from({ length: partitionCount }, (_, partition) => partition);

/**
 * The links of a virtual host's durable queues. A link is stored after its subscriptions are made, and removed before they
 * are. So a subscription with no link is what a crash left, and a link's missing subscription is for a new partition.
 */
export class LinkStore {
  readonly #topics: HostTopics;
  readonly #virtualHost: string;
  readonly #byQueue = new Map<string, readonly StoredLink[]>();

  constructor(topics: HostTopics, virtualHost: string) {
    this.#topics = topics;
    this.#virtualHost = virtualHost;
  }

  async load(): Promise<void> {
    const { broker, namespace } = this.#topics;
    for (const entry of await broker.metadata.list(metadataKey(ROOT, 'joins', this.#virtualHost))) {
      const { queueId, links } = parseJson<{ queueId: string; links: StoredLink[] }>(entry);
      this.#byQueue.set(queueId, links);
    }
    const linked = new Set([...this.#byQueue.values()].flat().map(({ subscription }) => subscription));
    for (const { topicId, partition, ...identity } of broker.subscriptions.ownedBy(OWNER)) {
      const topic = linked.has(identity.name) ? undefined : broker.topics.getById(topicId);
      if (topic?.namespace === namespace) await broker.subscriptions.delete(topic, partition, identity);
    }
  }

  /** The links that a queue had at the start, once. */
  take(queueId: string): readonly StoredLink[] | undefined {
    const links = this.#byQueue.get(queueId);
    this.#byQueue.delete(queueId);
    return links;
  }

  put(queueId: string, links: readonly StoredLink[]): Promise<void> {
    const write = links.length > 0 ? putJson(this.#key(queueId), { queueId, links }) : this.deletion(queueId);
    return this.#topics.broker.metadata.commit([write]);
  }

  deletion(queueId: string): MetadataWrite {
    return { type: 'delete', key: this.#key(queueId) };
  }

  #key(queueId: string): string {
    return metadataKey(ROOT, 'joins', this.#virtualHost, queueId);
  }
}
