import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import amqp from 'amqplib';
import { Kafka, logLevel, Partitioners } from 'kafkajs';
import t from 'tap';
import { eventually } from '../compat-tests/support/eventually.ts';
import { SmallDisk } from '../storage/disk/test-support/small-disk.ts';
import { Client } from './client/index.ts';
import { startBroker } from './index.ts';

t.setTimeout(180_000);

const MIB = 1024 * 1024;
const LARGE = Buffer.alloc(MIB / 2);

/** With no limit to keep free, nothing warns the broker: it learns of the full disk from a write that fails. */
async function setUp(t, diskFreeLimit = 0) {
  const dataDir = mkdtempSync(join(tmpdir(), 'headrace-full-'));
  const disk = new SmallDisk(dataDir);
  const closers = [];
  const stop = async () => {
    for (const close of closers.splice(0).reverse()) await close();
  };
  const start = async () => {
    const broker = await startBroker({ dataDir, diskFreeLimit, logLevel: 'silent', kafkaInitialRebalanceDelay: 0 });
    const { endpoints } = broker;
    const kafka = new Kafka({ brokers: [endpoints.kafka], logLevel: logLevel.NOTHING });
    const admin = kafka.admin();
    const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner, retry: { retries: 0 } });
    const native = new Client(endpoints.native);
    closers.push(broker.stop, admin.disconnect, producer.disconnect, () => native.close());
    await Promise.all([admin.connect(), producer.connect()]);
    await admin.createTopics({ topics: [{ topic: 'orders' }] });
    const openChannel = async () => {
      const connection = await amqp.connect(endpoints.amqp);
      closers.push(() => connection.close());
      return { connection, channel: await connection.createConfirmChannel() };
    };
    const produce = (value) => producer.send({ topic: 'orders', messages: [{ value }] });
    const isReady = async () => (await fetch(`${endpoints.http}/readyz`)).ok;
    const publishOverHttp = async (payload) => {
      const response = await fetch(`${endpoints.http}/api/exchanges/%2F/amq.default/publish`, {
        method: 'POST',
        headers: { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' },
        body: JSON.stringify({
          routing_key: 'jobs',
          properties: { delivery_mode: 2 },
          payload,
          payload_encoding: 'string',
        }),
      });
      return { status: response.status, ...(await response.json()) };
    };
    return { endpoints, kafka, admin, native, openChannel, produce, publishOverHttp, isReady };
  };
  t.teardown(async () => {
    await stop().finally(() => disk.restore());
    rmSync(dataDir, { recursive: true });
  });
  return { disk, start, stop };
}

const isConfirmed = (channel, queue, content) =>
  new Promise((resolve) => channel.sendToQueue(queue, content, { persistent: true }, (error) => resolve(!error)));

const succeeds = (promise) =>
  promise.then(
    () => true,
    () => false,
  );

async function consumeAndCommit(kafka, count) {
  const consumer = kafka.consumer({ groupId: 'readers', maxWaitTimeInMs: 50 });
  const values = [];
  await consumer.subscribe({ topic: 'orders', fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => void values.push(`${message.value.subarray(0, 20)}`) });
  await eventually(() => values.length >= count, `${count} records`);
  await consumer.disconnect();
  return values;
}

const STORAGE_ERROR = { cause: { type: 'KAFKA_STORAGE_ERROR' } };

t.test(
  'a disk that another program fills refuses producers, serves the rest, and recovers once it is freed',
  async (t) => {
    const { disk, start } = await setUp(t);
    const { kafka, admin, native, openChannel, produce, isReady } = await start();
    const [publisher, reader] = [await openChannel(), await openChannel()];
    await publisher.channel.assertQueue('jobs', { durable: true });
    await isConfirmed(publisher.channel, 'jobs', Buffer.from('before'));
    await produce('before');
    const nativeProducer = await native.createProducer({ topic: 'orders' });

    disk.leaveFree(0);
    t.equal(await isConfirmed(publisher.channel, 'jobs', Buffer.from('nacked')), false, 'AMQP: a nack');
    const blocked = once(publisher.connection, 'blocked');
    const waiting = isConfirmed(publisher.channel, 'jobs', Buffer.from('after'));
    t.same(await blocked, ['low on disk'], 'and from then on connection.blocked');
    await t.rejects(produce('refused'), STORAGE_ERROR);
    await t.rejects(native.createProducer({ topic: 'orders' }), { code: 'ProducerBlockedQuotaExceededError' });
    const held = nativeProducer.send(Buffer.from('held'));

    t.same(await consumeAndCommit(kafka, 1), ['before']);
    t.match(await admin.fetchOffsets({ groupId: 'readers', topics: ['orders'] }), [{ partitions: [{ offset: '1' }] }]);
    const job = await reader.channel.get('jobs');
    t.equal(`${job.content}`, 'before');
    reader.channel.ack(job);
    const subscriber = await native.subscribe({ topic: 'orders', subscription: 'billing', start: 'earliest' });
    const message = await subscriber.receive();
    t.equal(`${message.value}`, 'before');
    await subscriber.ack(message);
    t.ok(await isReady(), 'consumers are not sent away');

    disk.leaveFree(100 * MIB);
    t.ok(await waiting, 'the blocked publisher goes on');
    await held;
    await produce('after');
    t.same(await consumeAndCommit(kafka, 2), ['held', 'after']);
    t.equal(`${(await reader.channel.get('jobs', { noAck: true })).content}`, 'after');
    t.equal(await reader.channel.get('jobs'), false);
  },
);

t.test('each protocol is refused in its own terms when it makes the write that finds no room', async (t) => {
  const { disk, start } = await setUp(t);
  const { kafka, native, openChannel, produce, publishOverHttp } = await start();
  const { channel } = await openChannel();
  await channel.assertQueue('jobs', { durable: true });
  disk.leaveFree(0);
  t.match(await publishOverHttp('x'.repeat(MIB)), { status: 503, reason: 'the broker is out of disk space' });
  t.match(await publishOverHttp('refused'), { status: 503, reason: 'publishing is blocked by an alarm: disk' });
  disk.leaveFree(100 * MIB);
  await eventually(async () => (await publishOverHttp('after')).routed, 'room for more');
  t.match(await channel.get('jobs'), { content: Buffer.from('after'), fields: { messageCount: 0 } });

  disk.leaveFree(0);
  await t.rejects(produce(LARGE), STORAGE_ERROR);
  disk.leaveFree(100 * MIB);
  await eventually(() => succeeds(produce('kafka')), 'room for more');

  const nativeProducer = await native.createProducer({ topic: 'orders' });
  disk.leaveFree(0);
  const held = nativeProducer.send(Buffer.from('native'.padEnd(MIB / 2)));
  await eventually(async () => !(await succeeds(native.createProducer({ topic: 'orders' }))), 'the alarm');
  disk.leaveFree(100 * MIB);
  await held;
  t.same(await consumeAndCommit(kafka, 2), ['kafka', 'native'.padEnd(20)]);
});

t.test('an AMQP publisher without confirms learns of a lost message from the close of its connection', async (t) => {
  const { disk, start } = await setUp(t);
  const connection = await amqp.connect((await start()).endpoints.amqp);
  const channel = await connection.createChannel();
  await channel.assertQueue('jobs', { durable: true });
  disk.leaveFree(0);
  channel.sendToQueue('jobs', LARGE, { persistent: true });
  t.match(await once(connection, 'error'), [{ code: 506, message: /out of disk space/ }]);
});

const WAYS_TO_FREE = {
  'acknowledging a queue': async ({ channel, count }) => {
    for (let left = count; left > 0; left--) channel.ack(await channel.get('jobs'));
  },
  'purging a queue': ({ channel }) => channel.purgeQueue('jobs'),
  'deleting a queue': ({ channel }) => channel.deleteQueue('jobs'),
  'deleting records': ({ admin }) =>
    admin.deleteTopicRecords({ topic: 'bulk', partitions: [{ partition: 0, offset: '-1' }] }),
  'deleting a topic': ({ admin }) => admin.deleteTopics({ topics: ['bulk'] }),
};

for (const [way, free] of Object.entries(WAYS_TO_FREE)) {
  t.test(`a broker starts on a disk that it has filled, and takes messages again after ${way}`, async (t) => {
    const { disk, start, stop } = await setUp(t);
    const first = await start();
    const { channel: publishing } = await first.openChannel();
    await publishing.assertQueue('jobs', { durable: true });
    await first.admin.createTopics({ topics: [{ topic: 'bulk' }] });
    const producer = first.kafka.producer({
      createPartitioner: Partitioners.DefaultPartitioner,
      retry: { retries: 0 },
    });
    await producer.connect();
    const store = way.endsWith('queue')
      ? () => isConfirmed(publishing, 'jobs', LARGE)
      : () => succeeds(producer.send({ topic: 'bulk', messages: [{ value: LARGE }] }));
    await first.produce('kept');
    disk.leaveFree(5 * MIB);
    let count = 0;
    while (await store()) count++;
    await producer.disconnect();
    await stop();
    disk.leaveFree(0);

    const { kafka, admin, openChannel, produce } = await start();
    await t.rejects(produce(LARGE), STORAGE_ERROR);
    await free({ admin, count, channel: (await openChannel()).channel });
    await eventually(() => succeeds(produce('after')), 'room for more');
    t.same(await consumeAndCommit(kafka, 2), ['kept', 'after']);
  });
}

t.test('the disk alarm refuses Kafka producers before the disk is full', async (t) => {
  const { disk, start } = await setUp(t, 20 * MIB);
  disk.leaveFree(28 * MIB);
  const { produce } = await start();
  let count = 0;
  while (await succeeds(produce(LARGE))) count++;
  t.ok(count >= 4 && count <= 20, `${count} records were taken, of the 46 that would fit`);
  await t.rejects(produce('refused'), STORAGE_ERROR);
  disk.leaveFree(100 * MIB);
  t.ok(await eventually(() => succeeds(produce('after')), 'the alarm to clear'));
});
