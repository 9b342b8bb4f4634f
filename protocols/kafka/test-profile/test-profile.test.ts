import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { guardedWorld } from '../acls/test-support/guarded-world.ts';
import { DescribeGroups } from '../groups/requests/describe-groups.ts';
import { ListGroups } from '../groups/requests/list-groups.ts';
import { ConsumerClient, settle } from '../groups/test-support/consumer-client.ts';
import { GroupClient } from '../groups/test-support/group-client.ts';
import { interceptedKafka } from '../test-support/intercepted-kafka.ts';
import { ListTransactions } from '../transactions/requests/list-transactions.ts';

const fetching = (kafka, groupId) =>
  eventually(async () => (await kafka.controls.notFetching(groupId)).length === 0, `${groupId} to fetch`);

async function reading(kafka, groupId, topic) {
  const consumer = await kafka.consumer(groupId);
  const read = { values: [], joins: 0 };
  consumer.on(consumer.events.GROUP_JOIN, () => read.joins++);
  await consumer.subscribe({ topic: topic.name });
  void consumer.run({ eachMessage: async ({ message }) => void read.values.push(String(message.value)) });
  return read;
}

t.test('once a group is fetching it sees what is produced, though another with its client id was first', async (t) => {
  const kafka = await interceptedKafka(t);
  const topic = await (await kafka.session()).createTopic({ numPartitions: 2 });
  const producer = await kafka.producer();
  t.strictSame(await kafka.controls.notFetching('first'), ['no consumer has joined the group']);
  await reading(kafka, 'first', topic);
  await fetching(kafka, 'first');

  let release: () => void;
  kafka.once('ListOffsets', {
    kind: 'delay',
    until: new Promise<void>((resolve) => {
      release = resolve;
    }),
  });
  kafka.seen.length = 0;
  const second = await reading(kafka, 'second', topic);
  const fetchesSinceDelay = () => {
    const delayed = kafka.seen.findIndex(({ type }) => type === 'ListOffsets');
    return delayed < 0 ? [] : kafka.seen.slice(delayed).filter(({ type }) => type === 'Fetch');
  };
  await eventually(() => fetchesSinceDelay().length > 1, 'the first group to fetch again');
  t.match(await kafka.controls.notFetching('second'), [/has not fetched partition 0/, /has not fetched partition 1/]);
  release();
  await fetching(kafka, 'second');
  await producer.send({ topic: topic.name, messages: [0, 1].map((partition) => ({ partition, value: 'x' })) });
  await eventually(() => second.values.length === 2, 'both messages');

  await kafka.controls.rebalance('second');
  t.match(await kafka.controls.notFetching('second'), [/rebalancing/]);
  await fetching(kafka, 'second');
  t.equal(second.joins, 2);
  await t.rejects(kafka.controls.rebalance('third'), { code: 'not_found' });

  await kafka.controls.reset();
  await fetching(kafka, 'second');
  t.equal(second.joins, 3, 'a consumer that outlives a reset joins afresh');
});

t.test('a member of the consumer protocol counts as fetching once it asks for a valid offset', async (t) => {
  const kafka = await interceptedKafka(t);
  const session = await kafka.session();
  const topic = await session.createTopic();
  const member = new ConsumerClient(session, 'modern', { subscribedTopicNames: [topic.name] });
  await session.fetch(topic);
  await settle(member);
  t.equal((await member.beat()).heartbeatIntervalMs, 100);
  await session.fetch(topic, { fetchOffset: 5 });
  t.match(await kafka.controls.notFetching('modern'), [/has not fetched partition 0/]);
  await session.fetch(topic, {}, { maxWaitMs: 600_000 });
  t.strictSame(await kafka.controls.notFetching('modern'), []);
  await kafka.controls.rebalance('modern');
  t.equal((await member.beat()).errorCode, 25);
});

t.test('a member is out once its last connection closes, unless it is static or a fault closed that', async (t) => {
  const kafka = await interceptedKafka(t);
  const observer = await kafka.session();
  const joined = async (groupId, instanceId = null) => {
    const member = new GroupClient(await kafka.session(), groupId, instanceId);
    await member.join({ sessionTimeoutMs: 600_000 });
    await member.sync([member]);
    return member;
  };
  const sizeOf = async (groupId) =>
    (await observer.send(DescribeGroups, 5, { groups: [groupId] })).groups[0].members.length;
  const [plain, fixed, cut, twice] = [
    await joined('plain'),
    await joined('static', 'one'),
    await joined('cut'),
    await joined('twice'),
  ];
  const modernSession = await kafka.session();
  await settle(new ConsumerClient(modernSession, 'modern', { subscribedTopicNames: ['any'] }));

  kafka.once('Heartbeat', { kind: 'disconnect' });
  await t.rejects(cut.heartbeat(), /closed/);
  const firstOfTwo = twice.transport;
  twice.transport = await kafka.session();
  await twice.heartbeat();
  for (const { client } of [fixed.transport, firstOfTwo, modernSession, plain.transport]) await client.close();
  await eventually(async () => (await sizeOf('plain')) === 0, 'the classic member to go');
  await eventually(
    async () => (await new ConsumerClient(observer, 'modern', {}).describe()).members.length === 0,
    'the other',
  );
  t.strictSame([await sizeOf('static'), await sizeOf('cut'), await sizeOf('twice')], [1, 1, 1]);
  await twice.transport.client.close();
  await eventually(async () => (await sizeOf('twice')) === 0, 'the member with two connections to go');
});

t.test('a month on the message clock ends no membership, transaction or connection', async (t) => {
  const messageClock = new ManualClock(Date.now());
  const kafka = await interceptedKafka(t, { messageClock });
  const { topic, member, consumer, producer } = await guardedWorld({ root: await kafka.session(), view: kafka.view });
  messageClock.advance(30 * 24 * 3_600_000);
  t.equal(await member.heartbeat(), 0);
  t.equal((await consumer.beat()).errorCode, 0);
  t.equal(await producer.add(topic), 0);
  t.has(await producer.describe(), { transactionState: 'Ongoing' });
});

t.test('a reset leaves no group, offset or transaction', async (t) => {
  const kafka = await interceptedKafka(t);
  const root = await kafka.session();
  const { topic, idle, member } = await guardedWorld({ root, view: kafka.view });
  await kafka.controls.reset();
  t.strictSame((await root.send(ListGroups, 5, {})).groups, []);
  t.strictSame((await root.send(ListTransactions, 0, {})).transactionStates, []);
  t.equal(await idle.committed(topic), -1);
  t.equal(await member.heartbeat(), 25);
});
