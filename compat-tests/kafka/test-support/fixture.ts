import kafkajs, {
  type Consumer,
  type ConsumerConfig,
  type KafkaMessage,
  type Producer,
  type ProducerConfig,
} from 'kafkajs';
import type { Test } from 'tap';
import { eventually } from '../../support/eventually.ts';
import { RawSocket } from '../../support/raw-socket.ts';
import { openTarget, range, uniqueName } from '../../support/target.ts';
import { Code } from './error-codes.ts';
import { RoutingWire } from './routing-wire.ts';
import { LATEST, openWire, type Wire } from './wire.ts';

type Scope = Pick<Test, 'teardown'>;

export interface RunningConsumer {
  consumer: Consumer;
  messages: (KafkaMessage & { topic: string; partition: number })[];
  /** The partitions that its latest join gave it. */
  assigned(topic: string): number[];
  /** Waits until at least `count` messages have arrived, and returns the values of all. */
  received(count: number): Promise<string[]>;
}

/** Makes clients and topics for a test, and removes them when that test ends. */
export class KafkaFixture {
  /** Of every broker. Clients are given only the first. */
  readonly endpoints: string[];
  readonly client: kafkajs.Kafka;

  constructor(...endpoints: string[]) {
    this.endpoints = endpoints;
    this.client = new kafkajs.Kafka({
      brokers: endpoints.slice(0, 1),
      logLevel: kafkajs.logLevel.NOTHING,
      connectionTimeout: 10_000,
      retry: { initialRetryTime: 50, retries: 10 },
    });
  }

  async wire(t: Scope): Promise<Wire> {
    const wire = await this.#openWire();
    t.teardown(() => wire.close());
    return wire;
  }

  /** A wire whose socket reaches the leader of the topic's first partition, for writing bytes to it. */
  async leaderWire(t: Scope, topic: string): Promise<Wire> {
    const wire = await this.wire(t);
    await wire.turnToLeader(topic);
    return wire;
  }

  /** A topic, and `count` of its partitions that one broker leads, for a request that names them all. */
  async partitionsOfOneLeader(t: Scope, count: number): Promise<[topic: string, partitions: number[]]> {
    // However these many are spread, some broker has enough of them.
    const topic = await this.topic(t, (count - 1) * this.endpoints.length + 1);
    const { partitionMetadata } = await this.#briefly((wire) => wire.describeTopic(topic));
    const ledBy = (id: number) =>
      partitionMetadata.filter(({ leader }) => leader === id).map((each) => each.partitionId);
    const found = partitionMetadata.map(({ leader }) => ledBy(leader)).find(({ length }) => length >= count);
    return [topic, found.sort((a, b) => a - b).slice(0, count)];
  }

  /** A fresh name. Whatever topic has it when the test ends is deleted. */
  topicName(t: Scope): string {
    const topic = uniqueName('topic');
    t.teardown(() => this.#briefly((wire) => wire.deleteTopic(topic)));
    return topic;
  }

  async topic(t: Scope, numPartitions = 1, configs: Record<string, string> = {}): Promise<string> {
    const topic = this.topicName(t);
    const configEntries = Object.entries(configs).map(([name, value]) => ({ name, value }));
    const errorCode = await this.#briefly((wire) => wire.createTopic(topic, { numPartitions, configEntries }));
    if (errorCode !== Code.None) throw new Error(`Creating a topic failed with error ${errorCode}`);
    await this.untilServed(topic, numPartitions);
    return topic;
  }

  /** Kafka answers CreateTopics before its broker has taken up the partitions. */
  untilServed(topic: string, numPartitions = 1): Promise<void> {
    return this.#briefly(async (wire) => {
      for (const partition of range(numPartitions)) {
        const served = async () => (await wire.listOffset(topic, LATEST, { partition })).errorCode === Code.None;
        await eventually(served, `partition ${partition} of ${topic}`);
      }
    });
  }

  /** A fresh group id whose coordinator is ready. Kafka creates and loads its offsets topic on first use. */
  async groupId(): Promise<string> {
    const groupId = uniqueName('group');
    await this.#briefly(async (wire) => {
      const found = () => wire.call('findCoordinator', { coordinatorKey: groupId, coordinatorType: 0 });
      await eventually(async () => (await found()).errorCode === Code.None, 'a coordinator');
      const loaded = () => wire.call('offsetFetch', { groupId, topics: [] });
      await eventually(async () => (await loaded()).errorCode === Code.None, 'the coordinator to load');
    });
    return groupId;
  }

  async producer(t: Scope, config: ProducerConfig = {}): Promise<Producer> {
    const producer = this.client.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner, ...config });
    t.teardown(() => producer.disconnect());
    await producer.connect();
    return producer;
  }

  async admin(t: Scope): Promise<kafkajs.Admin> {
    const admin = this.client.admin();
    t.teardown(() => admin.disconnect());
    await admin.connect();
    return admin;
  }

  /** Resolves once the consumer has joined its group. */
  async consume(
    t: Scope,
    topics: (string | RegExp)[],
    options: Partial<ConsumerConfig> & { fromBeginning?: boolean; autoCommit?: boolean } = {},
  ): Promise<RunningConsumer> {
    const { groupId = await this.groupId(), fromBeginning = true, autoCommit = true, ...config } = options;
    const consumer = this.client.consumer({ groupId, maxWaitTimeInMs: 50, heartbeatInterval: 50, ...config });
    const messages: RunningConsumer['messages'] = [];
    let assignment: Record<string, number[]> = {};
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
      assignment = payload.memberAssignment;
    });
    t.teardown(() => consumer.disconnect());
    await consumer.connect();
    await consumer.subscribe({ topics, fromBeginning });
    await consumer.run({
      autoCommit,
      eachMessage: async ({ topic, partition, message }) => void messages.push({ ...message, topic, partition }),
    });
    return {
      consumer,
      messages,
      assigned: (topic) => assignment[topic] ?? [],
      async received(count) {
        await eventually(() => messages.length >= count, `${count} messages`, { timeoutMs: 20_000 });
        return messages.map((message) => String(message.value));
      },
    };
  }

  async #briefly<T>(use: (wire: Wire) => Promise<T>): Promise<T> {
    const wire = await this.#openWire();
    try {
      return await use(wire);
    } finally {
      wire.close();
    }
  }

  async #openWire(): Promise<Wire> {
    const [endpoint] = this.endpoints;
    if (this.endpoints.length === 1) return openWire(endpoint);
    return new RoutingWire(endpoint, await RawSocket.open(endpoint), await openWire(endpoint));
  }
}

export async function useKafka(t: Scope): Promise<KafkaFixture> {
  const target = await openTarget('kafka');
  t.teardown(() => target.stop());
  return new KafkaFixture(...target.endpoint.split(','));
}
