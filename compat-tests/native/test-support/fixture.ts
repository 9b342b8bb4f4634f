import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Admin, Kafka, type Message as KafkaMessage, logLevel, Partitioners } from 'kafkajs';
import type { Test } from 'tap';
import { Client, type ClientOptions, codecs, type Message, type ReceiveOptions } from '../../../src/client/index.ts';
import type { BrokerOptions } from '../../../src/index.ts';
import { startTestBroker } from '../../support/test-broker.ts';

/** A broker on disk that keeps its ports over a restart. All that it opens is closed when the test ends. */
export async function openFixture(t: Test, options: BrokerOptions = {}) {
  const dataDir = await mkdtemp(join(tmpdir(), 'headrace-native-'));
  const settings: BrokerOptions = { dataDir, kafkaInitialRebalanceDelay: 0, logLevel: 'silent', ...options };
  let broker = await startTestBroker(settings);
  const { native: url, kafka: kafkaAddress } = broker.endpoints;
  const kafka = new Kafka({ brokers: [kafkaAddress], logLevel: logLevel.NOTHING });
  const clients: Client[] = [];
  t.teardown(async () => {
    await Promise.all(clients.map((client) => client.close()));
    await broker.stop();
    await rm(dataDir, { recursive: true });
  });

  const connect = (clientOptions?: ClientOptions, to = url): Client => {
    const client = new Client(to, clientOptions);
    clients.push(client);
    return client;
  };
  const admin = async <T>(use: (admin: Admin) => Promise<T>): Promise<T> => {
    const opened = kafka.admin();
    await opened.connect();
    return use(opened).finally(() => opened.disconnect());
  };
  const client = connect();
  return {
    url,
    /** Of every broker. */
    urls: broker.all.map(({ native }) => native),
    kafka,
    client,
    connect,
    admin,
    async restart(whileDown?: () => unknown): Promise<void> {
      await broker.stop();
      await whileDown?.();
      broker = await startTestBroker(settings, broker);
    },
    createTopic(topic: string, numPartitions = 1, config: Record<string, string> = {}) {
      const configEntries = Object.entries(config).map(([name, value]) => ({ name, value }));
      return admin((opened) => opened.createTopics({ topics: [{ topic, numPartitions, configEntries }] }));
    },
    async produceWithKafka(topic: string, messages: KafkaMessage[]): Promise<void> {
      const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
      await producer.connect();
      await producer.send({ topic, messages }).finally(() => producer.disconnect());
    },
    readAll: (topic: string) => readAll(client, topic),
  };
}

/** Everything that the topic holds, as text. */
export async function readAll(client: Client, topic: string): Promise<Message<string>[]> {
  const reader = await client.createReader({ topic, codec: codecs.text });
  const messages: Message<string>[] = [];
  while (await reader.hasNext()) messages.push(...(await take(reader, 1)));
  await reader.close();
  return messages;
}

export async function take<T>(from: { receive(options: ReceiveOptions): Promise<T> }, count: number): Promise<T[]> {
  const messages: T[] = [];
  while (messages.length < count) messages.push(await from.receive({ timeoutMs: 20_000 }));
  return messages;
}

export const valuesOf = <T>(messages: readonly Message<T>[]): T[] => messages.map(({ value }) => value);
export const numerals = (count: number, from = 0): string[] =>
  Array.from({ length: count }, (_, index) => `${from + index}`);
