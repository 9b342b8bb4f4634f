// A shop's broker on a bad night, made with real clients, for the pictures.
import { randomBytes } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { eventually } from '../support/eventually.ts';
import { range } from '../support/target.ts';
import type { Stage } from './stage.ts';

const MINUTE_MS = 60_000;
const POISON_OFFSET = '212';

const order = (index: number): string =>
  `{"id":${9007199254740993n + BigInt(index)},"customer":"c-${1000 + ((index * 37) % 900)}","total":${(index * 13) % 240}.50,` +
  `"currency":"EUR","items":[{"sku":"tea-${index % 12}","quantity":${1 + (index % 3)}}],"coupon":null}`;

async function fill(
  { producer }: Stage,
  topic: string,
  total: number,
  minutes: number,
  contentOf = order,
): Promise<void> {
  const timeOf = (index: number): string => String(Math.round(Date.now() - minutes * MINUTE_MS * (1 - index / total)));
  for (let first = 0; first < total; first += 500) {
    const messages = range(Math.min(500, total - first)).map((step) => ({
      key: `order-${48_000 + first + step}`,
      value: contentOf(first + step),
      timestamp: timeOf(first + step),
      headers: { source: 'checkout', trace: randomBytes(8).toString('hex') },
    }));
    await producer.send({ topic, messages });
  }
}

async function openQueues({ channel }: Stage): Promise<void> {
  await channel.assertQueue('emails.dead');
  await channel.assertQueue('emails', { deadLetterExchange: '', deadLetterRoutingKey: 'emails.dead' });
  await channel.assertQueue('thumbnails');
  await channel.assertQueue('shipping', { arguments: { 'x-topic': 'orders' } });
  await channel.consume('shipping', (message) => message && channel.ack(message));
  await channel.consume('emails', (message) => {
    if (message?.content.includes('@@')) channel.reject(message, false);
    else if (message) channel.ack(message);
  });
  for (const index of range(37)) {
    const email = JSON.stringify({ to: `customer-${index}@@example.com`, template: 'receipt', order: 48_000 + index });
    channel.sendToQueue('emails', Buffer.from(email), { persistent: true, contentType: 'application/json' });
  }
  for (const _ of range(840)) channel.sendToQueue('thumbnails', randomBytes(4000), { persistent: true });
  await channel.waitForConfirms();
  await eventually(async () => (await channel.checkQueue('emails.dead')).messageCount === 37, 'the dead letters');
}

/** Goes on trading until it is disposed of. */
export async function openShop(stage: Stage): Promise<AsyncDisposable> {
  const { admin, kafka, producer, channel, native } = stage;
  await admin.createTopic({ name: 'orders', partitionCount: 3 });
  await admin.createTopic({ name: 'payments', partitionCount: 2 });
  await admin.createTopic({ name: 'clicks', config: { 'retention.ms': 30 * MINUTE_MS, 'segment.bytes': 1024 * 1024 } });
  await admin.createTopic({ name: 'stock', config: { 'cleanup.policy': 'compact' } });
  await (await native.subscribe({ topic: 'clicks', subscription: 'warehouse-export' })).close();
  await fill(
    stage,
    'clicks',
    48_200,
    310,
    (index) => `{"page":"/tea/${index % 90}","session":"${randomBytes(150).toString('hex')}"}`,
  );
  await fill(stage, 'orders', 4300, 14);
  await fill(stage, 'payments', 1260, 42);
  await admin.seek({ kind: 'group', scope: 'public/default', name: 'monthly-report' }, [
    { topic: 'payments', to: 'earliest' },
  ]);
  await openQueues(stage);
  await channel.bindQueue('emails', 'amq.topic', '#');
  await admin.createBacklog(
    { kind: 'forwarder', scope: '/', name: 'receipts' },
    { topic: 'payments', exchange: 'amq.topic' },
  );

  const consumers = await Promise.all(
    ['billing', 'search-index'].map(async (groupId) => {
      const consumer = kafka.consumer({ groupId, maxWaitTimeInMs: 200 });
      await consumer.subscribe({ topic: 'orders', fromBeginning: true });
      await consumer.run({
        async eachMessage({ topic, partition, message }) {
          if (groupId !== 'billing' || partition !== 1 || message.offset !== POISON_OFFSET) return;
          consumer.pause([{ topic, partitions: [partition] }]);
          throw new Error('cannot bill this order');
        },
      });
      return consumer;
    }),
  );
  const fraud = await native.subscribe({ topic: 'payments', subscription: 'fraud-check' });
  void (async () => {
    for await (const message of fraud) await fraud.ack(message);
  })().catch(() => {});
  const payments = await native.createProducer({ topic: 'payments' });

  let isOpen = true;
  const trading = (async () => {
    for (let tick = 0; isOpen; tick++) {
      const some = (usual: number): number[] => range(Math.round(usual * (1.2 + Math.sin(tick / usual) / 2)));
      await producer.send({ topic: 'orders', messages: some(14).map((index) => ({ value: order(index) })) });
      await Promise.all(some(4).map((index) => payments.send(Buffer.from(order(index)))));
      for (const _ of some(8)) channel.sendToQueue('emails', Buffer.from('{}'), { persistent: true });
      await delay(250);
    }
  })();
  return {
    async [Symbol.asyncDispose]() {
      isOpen = false;
      await trading;
      await Promise.all(consumers.map((consumer) => consumer.disconnect()));
    },
  };
}
