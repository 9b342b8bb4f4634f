import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import { type Admin, CompressionTypes, type Consumer, type ISocketFactory, type Kafka, Partitioners } from 'kafkajs';
import { consumeInto } from './amqp-loads.ts';
import { freshName, type Load, settle } from './load.ts';
import { Tally } from './tally.ts';

const defaultSocketFactory: () => ISocketFactory = createRequire(import.meta.url)('kafkajs/src/network/socketFactory');

const PRODUCER = { createPartitioner: Partitioners.DefaultPartitioner };
/** A transactional id is kept for a week, as in Kafka, so new ones would add up by design. */
const TRANSACTIONAL_IDS = 4;
/** Every step waits for its readers, so retention takes nothing unread unless one stalls for this long. */
export const SHORT_RETENTION = { 'retention.ms': '10000', 'segment.ms': '2000' };

export async function createTopic(admin: Admin, topic: string, numPartitions: number, config = {}): Promise<void> {
  const configEntries = Object.entries<string>(config).map(([name, value]) => ({ name, value }));
  await admin.createTopics({ topics: [{ topic, numPartitions, configEntries }], waitForLeaders: false });
}

async function readInto(tally: Tally, kafka: Kafka, topic: string, maxWaitTimeInMs: number): Promise<Consumer> {
  const consumer = kafka.consumer({ groupId: `${topic}-readers`, maxWaitTimeInMs });
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => tally.receive(message.value) });
  return consumer;
}

const records = (values: Buffer[], key?: string) => values.map((value) => ({ key, value }));
const disconnectAll = (...clients: { disconnect(): Promise<void> }[]) =>
  Promise.all(clients.map((client) => client.disconnect()));

const steady: Load = {
  name: 'kafka: short retention, a joined queue',
  everyMs: 100,
  async open(site) {
    const [kafka, tally, queueTally, topic] = [site.kafka(), new Tally(), new Tally(), 'steady'];
    const [admin, producer] = [kafka.admin(), kafka.producer({ ...PRODUCER, idempotent: true })];
    await createTopic(admin, topic, 1, SHORT_RETENTION);
    await producer.connect();
    const consumer = await readInto(tally, kafka, topic, 500);
    const connection = await site.amqp();
    const channel = await connection.createChannel();
    await channel.assertQueue('joined', { arguments: { 'x-topic': topic } });
    await consumeInto(queueTally, channel, 'joined');
    const step = async (): Promise<number> => {
      await producer.send({ topic, messages: records(tally.batch(20, 5000)) });
      queueTally.sentCount = tally.sentCount;
      return (await settle(tally, 20)) + (await settle(queueTally, 20));
    };
    return { step, close: () => Promise.all([disconnectAll(admin, producer, consumer), connection.close()]) };
  },
};

/** Each producer commits, aborts, and leaves a transaction open for the next with its id to fence. */
const transactions: Load = {
  name: 'kafka: transactions',
  everyMs: 500,
  async open(site) {
    const [kafka, tally, topic] = [site.kafka(), new Tally(), 'transactions'];
    const admin = kafka.admin();
    await createTopic(admin, topic, 1, SHORT_RETENTION);
    await createTopic(admin, 'abandoned', 1, SHORT_RETENTION);
    const consumer = await readInto(tally, kafka, topic, 500);
    let turn = 0;
    const step = async (): Promise<number> => {
      const transactionalId = `writer-${turn++ % TRANSACTIONAL_IDS}`;
      const producer = kafka.producer({ ...PRODUCER, transactionalId, idempotent: true, maxInFlightRequests: 1 });
      await producer.connect();
      const aborted = await producer.transaction();
      await aborted.send({ topic, messages: records([tally.forbidden(300)]) });
      await aborted.abort();
      const committed = await producer.transaction();
      await committed.send({ topic, messages: records(tally.batch(5, 300)) });
      const offsets = [{ topic, partitions: [{ partition: 0, offset: String(turn) }] }];
      await committed.sendOffsets({ consumerGroupId: transactionalId, topics: offsets });
      await committed.commit();
      await (await producer.transaction()).send({ topic: 'abandoned', messages: records([tally.forbidden(300)]) });
      await producer.disconnect();
      return settle(tally, 5);
    };
    return { step, close: () => disconnectAll(admin, consumer) };
  },
};

const topicsAndGroups: Load = {
  name: 'kafka: topics and groups',
  everyMs: 500,
  async open(site) {
    const admin = site.kafka().admin();
    const step = async (): Promise<number> => {
      const [kafka, tally, topic] = [site.kafka({ clientId: freshName('client') }), new Tally(), freshName('topic')];
      await createTopic(admin, topic, 3, { 'cleanup.policy': 'compact' });
      const producer = kafka.producer({ ...PRODUCER, idempotent: true });
      await producer.connect();
      await producer.send({
        topic,
        messages: records(tally.batch(10, 500), 'key'),
        compression: CompressionTypes.GZIP,
      });
      const consumer = await readInto(tally, kafka, topic, 50);
      await settle(tally);
      await disconnectAll(producer, consumer);
      await admin.deleteGroups([`${topic}-readers`]);
      await admin.deleteTopics({ topics: [topic] });
      return tally.sentCount;
    };
    return { step, close: () => admin.disconnect() };
  },
};

/** Members vanish while a fetch waits. Their groups have no offsets, and so end with their sessions. */
const dropouts: Load = {
  name: 'kafka: members that vanish',
  everyMs: 1000,
  async open(site) {
    const admin = site.kafka().admin();
    await createTopic(admin, 'silent', 2);
    const step = async (): Promise<number> => {
      const sockets: Socket[] = [];
      let isGone = false;
      const socketFactory: ISocketFactory = (options) => {
        if (isGone) throw new Error('this client is gone');
        return sockets[sockets.push(defaultSocketFactory()(options)) - 1] as Socket;
      };
      const retry = { retries: 0, restartOnFailure: async () => false };
      const member = { groupId: freshName('group'), sessionTimeout: 6000, maxWaitTimeInMs: 5000, retry };
      const consumer = site.kafka({ socketFactory, retry }).consumer(member);
      const fetching = new Promise((resolve) => consumer.on(consumer.events.FETCH_START, resolve));
      await consumer.subscribe({ topic: 'silent' });
      await consumer.run({ autoCommit: false, eachMessage: async () => {} });
      await fetching;
      // Gives the fetch the time to arrive.
      await admin.describeGroups([member.groupId]);
      isGone = true;
      for (const socket of sockets) socket.destroy(new Error('cut off'));
      await consumer.disconnect().catch(() => undefined);
      return 0;
    };
    return { step, close: () => admin.disconnect() };
  },
};

export const KAFKA_LOADS = [steady, transactions, topicsAndGroups, dropouts];
