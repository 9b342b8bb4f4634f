import amqplib, { type Message } from 'amqplib';
import type { Message as KafkaMessage } from 'kafkajs';
import type { Test } from 'tap';
import { ManagementClient, path } from '../../amqp/test-support/management-client.ts';
import { KafkaFixture } from '../../kafka/test-support/fixture.ts';
import { eventually } from '../../support/eventually.ts';
import { startTestBroker } from '../../support/test-broker.ts';

export const bodies = (messages: readonly Message[]): string[] => messages.map(({ content }) => content.toString());

/** A broker of the test's own, with a client of each kind. */
export async function startFixture(t: Test, options: { dataDir?: string } = {}) {
  const broker = await startTestBroker({ logLevel: 'silent', ...options });
  t.teardown(() => broker.stop());
  const api = new ManagementClient(broker.endpoints.http);
  const kafka = new KafkaFixture(...broker.all.map((endpoints) => endpoints.kafka));
  const admin = await kafka.admin(t);
  const connection = await amqplib.connect(broker.endpoints.amqp, { noDelay: true });
  // The broker closes it when it stops.
  connection.on('error', () => {});
  const channel = await connection.createConfirmChannel();
  return {
    broker,
    api,
    kafka,
    admin,
    channel,
    define: (name: string, value: object) => api.put(path`/parameters/forwarder/${'/'}/${name}`, { value }),
    createTopic: (topic: string, numPartitions = 1) => admin.createTopics({ topics: [{ topic, numPartitions }] }),

    /** With a new producer, which knows the topic as it is now. */
    async send(topic: string, messages: KafkaMessage[]) {
      const producer = await kafka.producer(t);
      await producer.send({ topic, messages });
      await producer.disconnect();
    },

    async fanout(exchange: string, queue: string, queueArguments = {}) {
      await channel.assertExchange(exchange, 'fanout');
      await channel.assertQueue(queue, { arguments: queueArguments });
      await channel.bindQueue(queue, exchange, '');
    },

    /** Consumes until at least `count` messages have come, and returns all that did. */
    async receive(queue: string, count: number): Promise<Message[]> {
      const messages: Message[] = [];
      const { consumerTag } = await channel.consume(queue, (message) => messages.push(message), { noAck: true });
      await eventually(() => messages.length >= count, `${count} messages in ${queue}`);
      await channel.cancel(consumerTag);
      return messages;
    },
  };
}
