import { SubscriptionType } from '../../protocols/native/wire/commands.ts';
import { Connection } from '../../src/client/connection.ts';
import { ClientError, type Consumer } from '../../src/client/index.ts';
import { transportFor } from '../../src/client/transport.ts';
import { eventually } from '../support/eventually.ts';
import { createTopic, SHORT_RETENTION } from './kafka-loads.ts';
import { freshName, type Load, settle } from './load.ts';
import type { Site } from './site.ts';
import { Tally } from './tally.ts';

const WAIT = { timeoutMs: 30_000 };
const TYPES = ['exclusive', 'failover', 'shared', 'keyShared'] as const;

async function receiveInto(tally: Tally, consumer: Consumer<Buffer>): Promise<void> {
  const acks: Promise<boolean>[] = [];
  while (!tally.isSettled) {
    const message = await consumer.receive(WAIT);
    tally.receive(message.value);
    acks.push(consumer.ack(message));
  }
  await Promise.all(acks);
}

/** The client always says goodbye, so this drives its connection directly. */
async function takeAndVanish(site: Site, topic: string, subscription: string): Promise<void> {
  const [url, { tls, login }] = [new URL(site.broker.endpoints.native), site.nativeOptions];
  const timeouts = { requestTimeoutMs: WAIT.timeoutMs, keepAliveMs: WAIT.timeoutMs };
  const connection = new Connection(url, { ...timeouts, login, transport: transportFor(url, tls) });
  await connection.ready;
  let hasMessages = false;
  const receive = (): void => {
    hasMessages = true;
  };
  const consumerId = connection.listen({ receive, lost() {} });
  const wish = { topic, subscription, subscriptionType: SubscriptionType.shared, consumerId };
  await connection.request('success', (requestId) => ({ type: 'subscribe', ...wish, requestId }));
  connection.send({ type: 'flow', consumerId, permits: 100 });
  await eventually(() => hasMessages, 'a delivery');
  connection.close(new ClientError('Closed', 'cut off'));
}

const steady: Load = {
  name: 'native: short retention',
  everyMs: 100,
  async open(site) {
    const [admin, client, tally, topic] = [site.kafka().admin(), site.native(), new Tally(), 'native'];
    await createTopic(admin, topic, 1, SHORT_RETENTION).finally(() => admin.disconnect());
    const consumer = await client.subscribe({ topic, subscription: 'steady', type: 'keyShared' });
    const producer = await client.createProducer({ topic, compression: 'lz4' });
    const step = async (): Promise<number> => {
      const sends = tally.batch(20, 1000).map((value) => producer.send(value, { key: freshName('key') }));
      await Promise.all([...sends, receiveInto(tally, consumer)]);
      return settle(tally, 20);
    };
    return { step, close: () => client.close() };
  },
};

const topicsAndSubscriptions: Load = {
  name: 'native: topics and subscriptions',
  everyMs: 400,
  async open(site) {
    const admin = site.kafka().admin();
    let turn = 0;
    const step = async (): Promise<number> => {
      const [client, tally, topic] = [site.native(), new Tally(), freshName('topic')];
      const consumer = await client.subscribe({ topic, subscription: 'one', type: TYPES[turn++ % TYPES.length] });
      const producer = await client.createProducer({ topic });
      await Promise.all(tally.batch(10, 500).map((value) => producer.send(value, { key: 'key' })));
      await receiveInto(tally, consumer);
      await (await client.createReader({ topic })).receive(WAIT);
      await client.close();
      await admin.deleteTopics({ topics: [topic] });
      return settle(tally);
    };
    return { step, close: () => admin.disconnect() };
  },
};

const dropouts: Load = {
  name: 'native: dropped with deliveries',
  everyMs: 400,
  async open(site) {
    const [admin, client, topic] = [site.kafka().admin(), site.native(), 'handed-on'];
    await createTopic(admin, topic, 1, SHORT_RETENTION).finally(() => admin.disconnect());
    const producer = await client.createProducer({ topic });
    const step = async (): Promise<number> => {
      const [tally, subscription] = [new Tally(), freshName('subscription')];
      const subscribe = () => client.subscribe({ topic, subscription, type: 'shared' });
      await (await subscribe()).close();
      await Promise.all(tally.batch(10, 500).map((value) => producer.send(value)));
      await takeAndVanish(site, `persistent://public/default/${topic}`, subscription);
      const heir = await subscribe();
      await receiveInto(tally, heir);
      await heir.unsubscribe();
      return settle(tally);
    };
    return { step, close: () => client.close() };
  },
};

export const NATIVE_LOADS = [steady, topicsAndSubscriptions, dropouts];
