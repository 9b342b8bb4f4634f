import { Kafka, logLevel, Partitioners } from 'kafkajs';
import type { Test } from 'tap';
import { partitionKey } from '../../../../broker/ownership.ts';
import type { BrokerOptions } from '../../../../src/config/broker-options.ts';
import { connectTo, startCluster } from '../../test-support/cluster-rig.ts';

export const HOST = 'amqp:/';

/** Three brokers, and the topic `t`, whose first partition is on another broker than the virtual host `/`. */
export async function startWithDistantTopic(t: Test, options: BrokerOptions = {}, config = {}) {
  const { cluster, owner } = await startCluster(t, 3, options);
  const { topics } = owner.view;
  const create = () => topics.create({ name: 't', partitionCount: 1, config: new Map(Object.entries(config)) });
  let topic = await create();
  while (cluster.ownerOf(partitionKey(topic.id, 0)) === owner) {
    await topics.delete(topic);
    topic = await create();
  }
  const partitionOwner = () => cluster.ownerOf(partitionKey(topic.id, 0));
  const hostOwner = () => cluster.ownerOf(HOST);

  async function producer(settings = {}) {
    const brokers = cluster.members.map(({ endpoints }) => endpoints.kafka);
    const kafka = new Kafka({ brokers, logLevel: logLevel.NOTHING, retry: { initialRetryTime: 20 } });
    const client = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner, ...settings });
    await client.connect();
    return client;
  }

  /** As a Kafka producer, one batch for each. */
  async function produce(values: string[], partition = 0): Promise<void> {
    const client = await producer();
    try {
      for (const value of values) await client.send({ topic: 't', messages: [{ value, partition }] });
    } finally {
      await client.disconnect();
    }
  }

  /** A client of the virtual host's owner, with a durable queue on the topic. */
  async function join(queue = 'q', more = {}) {
    const client = await connectTo(hostOwner());
    await client.channel.assertQueue(queue, { arguments: { 'x-topic': 't', ...more } });
    return client;
  }

  const log = () => partitionOwner().view.topics.log(topic, 0);
  const subscriptions = () => partitionOwner().view.subscriptions.list(topic, 0);
  return { cluster, topic, partitionOwner, hostOwner, producer, produce, join, log, subscriptions };
}

/** The bodies that a consumer gets, each acknowledged. */
export async function consume({ channel }, queue: string, args = {}): Promise<string[]> {
  const bodies: string[] = [];
  await channel.prefetch(100);
  const onMessage = (message) => {
    bodies.push(message ? String(message.content).trim() : 'cancelled');
    if (message) channel.ack(message);
  };
  await channel.consume(queue, onMessage, { arguments: args });
  return bodies;
}
