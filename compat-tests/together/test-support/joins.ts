import { mkdtemp, readdir, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import amqplib, { type Message, type Options } from 'amqplib';
import type { Message as KafkaMessage } from 'kafkajs';
import type { Test } from 'tap';
import { Client } from '../../../src/client/index.ts';
import type { BrokerOptions } from '../../../src/index.ts';
import { ManagementClient, path } from '../../amqp/test-support/management-client.ts';
import { KafkaFixture } from '../../kafka/test-support/fixture.ts';
import { eventually } from '../../support/eventually.ts';
import { startTestBroker } from '../../support/test-broker.ts';

/** A broker on disk with a client of each protocol, all of which are new after a restart. */
export class Together {
  broker;
  api: ManagementClient;
  kafka: KafkaFixture;
  native: Client;
  admin;
  channel: amqplib.ConfirmChannel;
  readonly dataDir: string;
  readonly #t: Test;
  readonly #options: BrokerOptions;

  private constructor(t: Test, dataDir: string, options: BrokerOptions) {
    this.#t = t;
    this.dataDir = dataDir;
    this.#options = options;
  }

  static async start(t: Test, options: BrokerOptions = {}): Promise<Together> {
    const together = new Together(t, await mkdtemp(join(tmpdir(), 'headrace-together-')), options);
    t.teardown(async () => {
      await together.stop();
      await rm(together.dataDir, { recursive: true });
    });
    await together.#start();
    return together;
  }

  async stop(): Promise<void> {
    await this.native.close();
    await this.broker.stop();
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.#start();
  }

  /** Right after a restart. */
  async storedBytes(): Promise<number> {
    if (this.broker.cluster) {
      const { closedLedgerBytes } = await import('../../cluster/test-support/stored-bytes.ts');
      return closedLedgerBytes(this.broker.cluster);
    }
    // The journal is a buffer that is reused, and the reserve only holds space. Neither is a copy.
    const files = (await readdir(this.dataDir, { recursive: true })).filter((name) => !/journal|reserve/.test(name));
    const sizes = await Promise.all(files.map(async (name) => (await stat(join(this.dataDir, name))).size));
    return sizes.reduce((sum, size) => sum + size);
  }

  async newChannel(url = this.broker.endpoints.amqp): Promise<amqplib.ConfirmChannel> {
    const connection = await amqplib.connect(url, { noDelay: true });
    // The broker closes it when it stops, and a refusal also rejects the call that met it.
    connection.on('error', () => {});
    return (await connection.createConfirmChannel()).on('error', () => {});
  }

  declare(queue: string, queueArguments = {}, options: Options.AssertQueue = {}) {
    return this.channel.assertQueue(queue, { arguments: queueArguments, ...options });
  }

  createTopic(topic: string, numPartitions = 1, config = {}) {
    const configEntries = Object.entries(config).map(([name, value]) => ({ name, value: `${value}` }));
    return this.admin.createTopics({ topics: [{ topic, numPartitions, configEntries }] });
  }

  putPolicy(pattern: string, definition: object, api = this.api) {
    return api.request('PUT', path`/policies/${'/'}/joins`, { pattern, definition, 'apply-to': 'queues' });
  }

  deletePolicy() {
    return this.api.request('DELETE', path`/policies/${'/'}/joins`);
  }

  /** Sends them all at once, and resolves to whether each was confirmed. */
  publish(exchange: string, key: string, texts: readonly string[], options: Options.Publish = {}): Promise<boolean[]> {
    const send = (text: string) =>
      new Promise<boolean>((resolve) =>
        this.channel.publish(exchange, key, Buffer.from(text), options, (error) => resolve(!error)),
      );
    return Promise.all(texts.map(send));
  }

  async produce(topic: string, messages: readonly (KafkaMessage | string)[], options = {}): Promise<void> {
    const producer = await this.kafka.producer(this.#t);
    const records = messages.map((each) => (typeof each === 'string' ? { value: each } : each));
    await producer.send({ topic, messages: records, ...options });
    await producer.disconnect();
  }

  async count(queue: string): Promise<number> {
    return (await this.channel.checkQueue(queue)).messageCount;
  }

  async takeAll(queue: string): Promise<Message[]> {
    const take = () => this.channel.get(queue, { noAck: true });
    const messages: Message[] = [];
    for (let next = await take(); next; next = await take()) messages.push(next);
    return messages;
  }

  async drain(queue: string): Promise<string[]> {
    return (await this.takeAll(queue)).map(({ content }) => `${content}`);
  }

  async recordCount(topic: string): Promise<number> {
    return (await this.admin.fetchTopicOffsets(topic)).reduce((sum, { high }) => sum + Number(high), 0);
  }

  /** Reads the topic from its start in a Kafka group, until `count` records have come. */
  async consume(topic: string, count: number) {
    const consumer = this.kafka.client.consumer({ groupId: `${topic}-${Math.random()}`, maxWaitTimeInMs: 50 });
    const records = [];
    await consumer.subscribe({ topic, fromBeginning: true });
    await consumer.run({
      eachBatch: async ({ batch }) => {
        records.push(...batch.messages.map((message) => ({ ...message, partition: batch.partition })));
      },
    });
    await eventually(() => records.length >= count, `${count} records`).finally(() => consumer.disconnect());
    return records;
  }

  /** Reads the topic from its start in a native subscription. */
  async receive(topic: string, count: number, options = {}) {
    const consumer = await this.native.subscribe({ topic, subscription: 'reader', start: 'earliest', ...options });
    const messages = [];
    while (messages.length < count) messages.push(await consumer.receive({ timeoutMs: 20_000 }));
    await consumer.close();
    return messages;
  }

  async #start(): Promise<void> {
    this.broker = await startTestBroker({
      dataDir: this.dataDir,
      kafkaInitialRebalanceDelay: 0,
      logLevel: 'silent',
      ...this.#options,
    });
    const { endpoints, all } = this.broker;
    this.api = new ManagementClient(endpoints.http);
    this.kafka = new KafkaFixture(...all.map(({ kafka }) => kafka));
    this.native = new Client(endpoints.native);
    this.admin = await this.kafka.admin(this.#t);
    this.channel = await this.newChannel();
  }
}
