import t from 'tap';
import { Client, codecs } from '../client/index.ts';
import {
  amqpFor,
  BRIEF,
  brokerFor,
  consumerFor,
  expiringInto,
  PATIENT,
  producerFor,
  textsOf,
} from './test-support/clients.ts';

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;

for (const store of ['memory', 'disk']) {
  t.test(`one advance follows a chain of TTLs in ${store}, each from its own time`, async (t) => {
    const broker = await brokerFor(t, store === 'disk' ? { dataDir: t.testdir() } : {});
    const queues = ['first', 'second', 'third', 'done'].map((name) => broker.queue(name));
    const depths = () => Promise.all(queues.map(async (queue) => (await queue.messages()).length));
    await queues[0].create(expiringInto('second', 10 * MINUTE_MS));
    await queues[1].create(expiringInto('third', 10 * MINUTE_MS));
    await queues[2].create(expiringInto('done', 10 * MINUTE_MS));
    await queues[3].create();
    await queues[0].seed(['a']);
    await broker.clock.advance('29m');
    t.same(await depths(), [0, 0, 1, 0]);
    await broker.clock.advance('1m');
    t.same(await depths(), [0, 0, 0, 1]);
    await queues[0].seed(['b']);
    await broker.clock.advance('30m');
    t.same(await depths(), [0, 0, 0, 2], 'exactly their sum is enough');
  });

  t.test(`retention runs at each advance in ${store}, however short`, async (t) => {
    const broker = await brokerFor(t, store === 'disk' ? { dataDir: t.testdir() } : {});
    await broker.topic('brief').create({ config: { 'retention.ms': MINUTE_MS } });
    await Promise.all(['brief', 'week'].map((name) => broker.topic(name).seed(['old'])));
    await broker.clock.advance('61s');
    t.same(await broker.topic('brief').messages(), []);
    t.same(textsOf(await broker.topic('week').messages()), ['old']);
    await broker.clock.advance('7d');
    t.same(await broker.topic('week').messages(), []);
  });
}

t.test('a record is aged by the advances after it, and by none before it', async (t) => {
  const broker = await brokerFor(t);
  const topics = ['sent', 'stamped', 'seeded', 'backdated'];
  const kept = async () => textsOf((await Promise.all(topics.map((name) => broker.topic(name).messages()))).flat());
  await broker.topic('stamped').create({ config: { 'message.timestamp.type': 'LogAppendTime' } });
  await broker.clock.advance('8d');
  const producer = await producerFor(t, broker);
  for (const topic of ['sent', 'stamped']) await producer.send({ topic, messages: [{ value: topic }] });
  const timestamp = String(Date.now() - 2 * DAY_MS);
  await producer.send({ topic: 'backdated', messages: [{ value: 'backdated', timestamp }] });
  await broker.topic('seeded').seed(['seeded']);

  await broker.clock.advance('4d');
  await broker.restart();
  t.same(await kept(), topics);
  await broker.clock.advance('2d');
  t.same(await kept(), ['sent', 'stamped', 'seeded']);
  await broker.clock.advance('25h');
  t.same(await kept(), []);
});

t.test('an advance waits for the sweep of many partitions', async (t) => {
  const broker = await brokerFor(t);
  const topic = broker.topic('wide');
  await topic.create({ partitions: 2000, config: { 'retention.ms': MINUTE_MS } });
  await topic.seed([{ value: 'old', partition: 1999 }]);
  await broker.clock.advance('61s');
  await broker.restart();
  t.same(await topic.messages(), []);
});

t.test('delayed messages are released in the order of their times', async (t) => {
  const broker = await brokerFor(t);
  const { channel } = await amqpFor(t, broker);
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.assertQueue('q');
  await channel.bindQueue('q', 'later', '');
  const delayed = (minutes) => ({ value: String(minutes), headers: { 'x-delay': minutes * MINUTE_MS } });
  await broker.exchange('later').seed([600, 5, 90, 20].map(delayed));
  await broker.clock.advance('90m');
  t.same(textsOf(await broker.queue('q').messages()), ['5', '20', '90']);
});

t.test("a native message's delay passes", async (t) => {
  const broker = await brokerFor(t);
  const client = new Client(broker.endpoints.native);
  t.teardown(() => client.close());
  const options = { topic: 't', codec: codecs.text };
  const consumer = await client.subscribe({ ...options, subscription: 's', type: 'shared' });
  const producer = await client.createProducer(options);
  await producer.send('later', { deliverAtMs: Date.now() + 60 * MINUTE_MS });
  await producer.send('now');
  t.equal((await consumer.receive({ timeoutMs: 30_000 })).value, 'now');
  await broker.clock.advance('1h');
  t.equal((await consumer.receive({ timeoutMs: 30_000 })).value, 'later');
});

t.test('what a client does in reply happens after the advance', async (t) => {
  const broker = await brokerFor(t);
  const { channel } = await amqpFor(t, broker);
  await channel.assertQueue('work', { deadLetterExchange: '', deadLetterRoutingKey: 'retry' });
  await channel.assertQueue('retry', expiringInto('work', MINUTE_MS));
  let attempts = 0;
  await channel.consume('work', (job) => ++attempts && channel.reject(job, false));
  await broker.queue('retry').seed(['job']);
  await broker.clock.advance('1d');
  await broker.queue('retry').waitForMessages(1, PATIENT);
  t.equal(attempts, 1);
});

t.test('connections, members, deliveries and transactions outlive a year', async (t) => {
  const broker = await brokerFor(t);
  await broker.topic('t').create({ config: { 'retention.ms': -1 } });
  await broker.queue('q').create();
  await broker.queue('q').seed(['held']);
  const { channel } = await amqpFor(t, broker);
  const held = await channel.get('q');
  const seen = await consumerFor(t, broker, 'g', { topic: 't', fromBeginning: true });
  const transaction = await (await producerFor(t, broker, { transactionalId: 'x', idempotent: true })).transaction();
  await transaction.send({ topic: 't', messages: [{ value: 'one' }] });

  const beforeMs = await broker.clock.now();
  await broker.clock.advance('365d');
  t.equal(Math.floor(((await broker.clock.now()) - beforeMs) / DAY_MS), 365);
  await transaction.commit();
  channel.ack(held);
  await Promise.all([broker.queue('q').waitUntilDrained(PATIENT), broker.group('g').waitUntilCaughtUp(PATIENT)]);
  t.same(seen, { values: ['one'], joins: 1 });
});

t.test("an idle group's offsets expire", async (t) => {
  const broker = await brokerFor(t);
  await broker.topic('t').create({ config: { 'retention.ms': -1 } });
  await broker.topic('t').seed(['one']);
  await t.test('it commits and leaves', async (t) => {
    await consumerFor(t, broker, 'g', { topic: 't', fromBeginning: true });
    await broker.group('g').waitUntilCaughtUp(PATIENT);
  });
  await broker.clock.advance('6d');
  await t.resolves(broker.group('g').waitUntilCaughtUp(BRIEF));
  await broker.clock.advance('2d');
  await t.rejects(broker.group('g').waitUntilCaughtUp(BRIEF), /neither partitions nor committed offsets/);
});

t.test('the clock also runs by itself, from where it was advanced to', async (t) => {
  const broker = await brokerFor(t);
  await broker.queue('done').create();
  await broker.queue('q').create(expiringInto('done', 60 * MINUTE_MS + 200));
  await broker.queue('q').seed(['a']);
  await broker.clock.advance('1h');
  t.same(textsOf(await broker.queue('done').waitForMessages(1, PATIENT)), ['a']);
});
