import { Kafka, logLevel } from 'kafkajs';
import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { AdminClient } from '../admin/client.ts';
import { handOver } from './handover.ts';
import { numbered, startSide } from './test-support/brokers.ts';

const broker = await startSide(t, { profile: 'test' });
const { channel, api, endpoints } = broker;
const kafka = new Kafka({ brokers: [endpoints.kafka], logLevel: logLevel.NOTHING });
const admin = kafka.admin();
t.teardown(() => admin.disconnect());

const run = (name, flags = {}) => handOver({ url: endpoints.http, queue: name, group: name, ...flags });
const committed = async (name) =>
  (await admin.fetchOffsets({ groupId: name, topics: [name] }))[0].partitions
    .sort((a, b) => a.partition - b.partition)
    .map(({ offset }) => Number(offset));
const join = (name) => api.put(`/policies/%2F/${name}`, { pattern: `^${name}$`, definition: { topic: name } });

async function joined(name, count, numPartitions = 1) {
  await admin.createTopics({ topics: [{ topic: name, numPartitions }] });
  await channel.assertQueue(name, { arguments: { 'x-topic': name, 'x-topic-key': 'message-id' } });
  for (const body of numbered(count)) await broker.send(name, [body], { messageId: body });
}

/** Takes messages, and acknowledges those at these places. */
async function acknowledge(queue, places) {
  const own = await broker.connection.createChannel();
  for (let place = 0; place <= Math.max(...places); place++) {
    const message = await own.get(queue);
    if (places.includes(place)) own.ack(message);
  }
  await own.close();
}

async function read(t, name) {
  const [consumer, values] = [kafka.consumer({ groupId: name, maxWaitTimeInMs: 20 }), []];
  t.teardown(() => consumer.disconnect());
  await consumer.subscribe({ topic: name });
  await consumer.run({ eachMessage: async ({ message }) => void values.push(`${message.value}`) });
  return { consumer, values };
}

t.test('a group goes on where the queue stopped, and the queue where the group did', async (t) => {
  await joined('there', 10);
  await acknowledge('there', [0, 1, 2, 5, 6]);
  t.hasStrict(await run('there', { dryRun: true }), { seenTwice: 2, partitions: [{ from: null, to: 3 }] });
  t.strictSame(await committed('there'), [-1]);
  t.hasStrict(await run('there'), { seenTwice: 2, passed: 0 });
  const { consumer, values } = await read(t, 'there');
  await eventually(() => values.length === 7, 'the rest');
  t.strictSame(values, numbered(10).slice(3));
  for (const back of [false, true]) {
    await t.rejects(run('there', { back }), { exitCode: 6, message: /group there is being read/ });
  }
  await consumer.disconnect();
  await broker.send('there', ['late']);
  t.hasStrict(await run('there', { back: true, dryRun: true }), { seenTwice: 0, passed: 5 });
  t.equal(await broker.depth('there'), 6);
  await run('there', { back: true, yes: true });
  t.strictSame(await broker.bodies('there'), ['late']);
});

t.test('a queue that is ahead of the group goes back, and the repeats are counted', async (t) => {
  await joined('behind', 5);
  await run('behind');
  await acknowledge('behind', [0, 1, 3]);
  t.hasStrict(await run('behind', { back: true }), { seenTwice: 3, passed: 0 });
  t.strictSame(await broker.bodies('behind'), numbered(5));
});

t.test('a queue is not handed back more than its length limit would keep', async (t) => {
  await joined('capped', 5);
  await run('capped');
  await api.put('/policies/%2F/capped', { pattern: '^capped$', definition: { 'max-length': 0 } });
  await eventually(async () => (await broker.depth('capped')) === 0, 'the limit to apply');
  await t.rejects(run('capped', { back: true }), { exitCode: 6, message: /room for 0 of the 5 messages/ });
  await api.delete('/policies/%2F/capped');
  await run('capped', { back: true });
  t.strictSame(await broker.bodies('capped'), numbered(5));
});

t.test('every partition gets an offset, and one without a commit is left as it is', async (t) => {
  await joined('wide', 12, 3);
  const operator = new AdminClient({
    url: endpoints.http,
    fetch,
    credentials: { username: 'guest', password: 'guest' },
  });
  await operator.seek({ kind: 'group', scope: 'public/default', name: 'wide' }, [
    { topic: 'wide', partition: 1, to: { offset: 1 } },
  ]);
  t.hasStrict(await run('wide', { back: true, yes: true }), { passed: 1, partitions: [{ partition: 1 }] });
  t.equal(await broker.depth('wide'), 11);
  await run('wide');
  t.strictSame(await committed('wide'), [0, 1, 0]);
});

t.test('nothing is handed over that would leave a message behind', async (t) => {
  await channel.assertQueue('early');
  await broker.send('early', ['from before']);
  await t.rejects(run('early'), /no position in a topic/);
  await join('early');
  await t.rejects(run('early'), { exitCode: 6, message: /holds 1 messages that are not in the topic/ });
  const { consumerTag } = await channel.consume('early', () => {}, { noAck: true });
  await t.rejects(run('early'), { exitCode: 6, message: /queue early is being read/ });
  await channel.cancel(consumerTag);

  await channel.bindQueue('early', 'amq.direct', 'early');
  for (const key of ['early', 'elsewhere']) {
    await channel.assertQueue(`retry-${key}`, { deadLetterExchange: 'amq.direct', deadLetterRoutingKey: key });
    await broker.send(`retry-${key}`, ['m']);
  }
  await t.rejects(run('early'), { exitCode: 6, message: /^messages in retry-early can come back/ });
  t.strictSame(await committed('early'), [-1]);
  await t.rejects(run('early', { back: true }), { exitCode: 4 });
  await run('early', { ignoreRetries: true });
  t.strictSame(await committed('early'), [0]);
});
