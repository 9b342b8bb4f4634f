import { type Topic, TopicError } from '../../../broker/topics/topics.ts';
import type { BrokerView } from '../../handler.ts';
import { Refusal } from '../wire/errors.ts';
import { checkNamespace, formatTopicName, parseTopicName, splitPartition, type TopicName } from '../wire/topic-name.ts';
import { checkOwned, Owners } from './owners.ts';
import type { TopicOperation, TopicRights } from './topic-rights.ts';

/** Java's client finds the transaction coordinators by this topic. */
const COORDINATOR_TOPIC = 'persistent://pulsar/system/transaction_coordinator_assign';
export const NO_TRANSACTIONS = 'Pulsar transactions are not supported; Kafka transactions are';

export interface TopicPartition {
  readonly topic: Topic;
  readonly partition: number;
  /** Whether the client named the partition. A topic's own name stands for its partition 0. */
  readonly isPartitionName: boolean;
}

/** Who wants a topic, and for what. */
export interface TopicUse {
  readonly rights: TopicRights;
  readonly operation: TopicOperation;
  /** Whether a missing one is to be created. */
  readonly create?: boolean;
}

/** Maps Pulsar's names on to the broker's topics. Failures are `Refusal`s. */
export class TopicResolver {
  readonly owners: Owners;
  readonly #broker: BrokerView;
  readonly #autoCreate: boolean;

  constructor(broker: BrokerView, autoCreate: boolean) {
    this.owners = new Owners(broker);
    this.#broker = broker;
    this.#autoCreate = autoCreate;
  }

  /** A partition has the rights of its topic. A client without them is refused alike whether or not the topic exists. */
  find(text: string, { rights, operation }: TopicUse): TopicPartition | undefined {
    const named = parseTopicName(text);
    const found = this.locate(named);
    rights.check(operation, found?.topic ?? { ...named, name: splitPartition(named.name)?.name ?? named.name }, named);
    return found;
  }

  /** As `find`, with no check of rights. */
  locate({ namespace, name }: TopicName): TopicPartition | undefined {
    const { topics } = this.#broker;
    const split = splitPartition(name);
    const parent = split && topics.get(split.name, namespace);
    const literal = topics.get(name, namespace);
    // A topic with one partition is never addressed by partition, so it need not hide another topic of that name.
    if (parent && split.partition < parent.partitionCount && !(literal && parent.partitionCount === 1)) {
      return { topic: parent, partition: split.partition, isPartitionName: true };
    }
    return literal && { topic: literal, partition: 0, isPartitionName: false };
  }

  /** Creates a missing topic if both `use` and the broker allow it. Naming a partition creates nothing. */
  async resolve(text: string, use: TopicUse): Promise<TopicPartition> {
    const name = parseTopicName(text);
    if (text.startsWith(COORDINATOR_TOPIC) && !this.locate(name)) throw new Refusal('NotAllowedError', NO_TRANSACTIONS);
    const found = this.find(text, use);
    if (found) return found;
    if (use.create && this.#autoCreate && !splitPartition(name.name)) {
      use.rights.check('create', name);
      await this.#create(name);
    }
    const created = this.find(text, use);
    if (!created) throw new Refusal('TopicNotFound', `the topic ${formatTopicName(name)} does not exist`);
    return created;
  }

  /** As `resolve`, for a partition that this broker is to serve. */
  async resolveOwned(text: string, use: TopicUse): Promise<TopicPartition> {
    const found = await this.resolve(text, use);
    const { ownership } = this.#broker;
    if (ownership.isCluster) await this.owners.of(found);
    checkOwned(ownership, found);
    return found;
  }

  /** Those that the client may look up, as Pulsar lists them: a partitioned topic by its partitions. */
  list(namespace: string, rights: TopicRights): string[] {
    checkNamespace(namespace);
    return this.#broker.topics.list(namespace).flatMap((topic) => {
      if (!rights.may('describe', topic)) return [];
      if (topic.partitionCount === 1) return formatTopicName(topic);
      return Array.from({ length: topic.partitionCount }, (_, partition) => formatTopicName(topic, partition));
    });
  }

  async #create(name: TopicName): Promise<void> {
    try {
      await this.#broker.topics.create(name);
    } catch (error) {
      if (!(error instanceof TopicError)) throw error;
      // Python's client retries InvalidTopicName until it times out.
      if (error.code !== 'EXISTS') throw new Refusal('NotAllowedError', error.message);
    }
  }
}
