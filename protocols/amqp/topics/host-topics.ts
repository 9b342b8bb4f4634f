import { namespaceOf } from '../../../broker/topics/namespace.ts';
import { type Topic, TopicError } from '../../../broker/topics/topics.ts';
import type { BrokerView } from '../../handler.ts';
import { loadSealSecret } from './seal.ts';
import { TopicMapping } from './topic-mapping.ts';

/** The topics that one virtual host's queues can join. */
export class HostTopics {
  readonly broker: BrokerView;
  readonly namespace: string;
  readonly #mappings = new WeakMap<Topic, TopicMapping>();
  #secret: Buffer | undefined;

  constructor(broker: BrokerView, virtualHost: string) {
    this.broker = broker;
    this.namespace = namespaceOf(virtualHost);
  }

  find(name: string): Topic | undefined {
    return this.broker.topics.get(name, this.namespace);
  }

  async findOrCreate(name: string): Promise<Topic> {
    try {
      return this.find(name) ?? (await this.broker.topics.create({ name, namespace: this.namespace }));
    } catch (error) {
      if (error instanceof TopicError && error.code === 'EXISTS') return this.findOrCreate(name);
      throw error;
    }
  }

  async mappingOf(topic: Topic): Promise<TopicMapping> {
    this.#secret ??= await loadSealSecret(this.broker.metadata);
    const mapping = this.#mappings.get(topic) ?? new TopicMapping(this.#secret, topic.id);
    this.#mappings.set(topic, mapping);
    return mapping;
  }
}
