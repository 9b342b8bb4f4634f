import kafkajs from 'kafkajs';
import t from 'tap';
import { newPassword } from '../../../../broker/users/passwords.ts';
import { eventually } from '../../../../compat-tests/support/eventually.ts';
import { InProcessCluster } from '../../../../src/test-support/in-process-cluster.ts';
import { startKafkaBroker } from '../../test-support/kafka-broker.ts';
import { batchOf, KafkaSession } from '../../test-support/kafka-fixture.ts';
import { acl } from '../../test-support/logins.ts';
import { ConsumerClient, settle } from '../test-support/consumer-client.ts';
import { GroupClient } from '../test-support/group-client.ts';

const PAGE = { limit: 100, maxValueBytes: 100 };
const FORCE = { force: true };
const idOf = (name) => ({ kind: 'group', scope: 'public/default', name });
const textOf = ({ messages }) => messages.map(({ value }) => String(value)).join('');

const broker = await startKafkaBroker();
const session = await KafkaSession.connect(broker.endpoint);
t.teardown(() => session.client.close().finally(() => broker.stop()));
const source = await broker.view.operations.backlogs.get('group');

async function seeded(...values) {
  const topic = await session.createTopic();
  await session.produce(topic, batchOf(...values));
  return topic;
}

t.test('a kafkajs consumer that is stuck on a record gets past it, and can be sent back', async (t) => {
  const topic = await seeded('a', 'poison', 'c');
  const kafka = new kafkajs.Kafka({ brokers: [broker.endpoint], logLevel: kafkajs.logLevel.NOTHING });
  const retry = { initialRetryTime: 10, maxRetryTime: 20, retries: 10_000 };
  const consumer = kafka.consumer({ groupId: 'stuck', heartbeatInterval: 20, maxWaitTimeInMs: 20, retry });
  t.teardown(() => consumer.disconnect());
  const read = [];
  await consumer.subscribe({ topic: topic.name, fromBeginning: true });
  await consumer.run({
    async eachMessage({ message, heartbeat }) {
      await heartbeat();
      if (String(message.value) === 'poison') throw new Error('cannot parse');
      read.push(String(message.value));
    },
  });
  const id = idOf('stuck');
  await eventually(async () => (await source.describe('broker', id)).messages === 2, 'the consumer to be stuck');
  const detail = await source.describe('broker', id);
  t.has(detail, { state: 'Stable', consumers: 1, topics: [topic.name], members: [{ client: 'kafkajs' }] });
  t.has(detail.positions, [{ offset: 1, endOffset: 3, consumer: detail.members[0].id }]);
  const [poison, next] = (await source.peek('broker', id, PAGE)).messages;
  t.equal(String(poison.value), 'poison');

  await t.rejects(source.skip('broker', id, [poison.id], {}), { code: 'busy' });
  await t.rejects(source.delete('broker', id), { code: 'busy' });
  t.match(await source.skip('broker', id, [next.id], FORCE), { failed: [{ reason: /^1 more/ }] });
  await source.skip('broker', id, [poison.id], { ...FORCE, dryRun: true });
  t.equal((await source.describe('broker', id)).attributes.generation, detail.attributes.generation);
  t.strictSame(await source.skip('broker', id, [poison.id], FORCE), { done: [poison.id], failed: [] });
  await eventually(async () => (await source.describe('broker', id)).messages === 0, 'the consumer to catch up');
  t.strictSame(read, ['a', 'c']);

  t.match(await source.seek('broker', id, [{ to: { by: -1 } }], FORCE), [{ from: 3, to: 2, repeated: 1 }]);
  await eventually(() => read.length === 3, 'the replay');
  t.strictSame(read, ['a', 'c', 'c']);
});

t.test('a commit from before a forced move cannot undo it, under either protocol', async (t) => {
  const topic = await seeded('a', 'b', 'c');
  const move = [{ topic: topic.name, to: { offset: 2 } }];
  const classic = new GroupClient(session, 'classic', 'static');
  await classic.join();
  await classic.sync([classic]);
  await source.seek('broker', idOf('classic'), move, FORCE);
  t.equal(await classic.commit(topic, 1), 25);
  t.equal(await classic.committed(topic), 2);

  const modern = new ConsumerClient(session, 'modern', { subscribedTopicNames: [topic.name] });
  await settle(modern);
  t.has(await source.describe('broker', idOf('modern')), {
    messages: 3,
    positions: [{ offset: null, consumer: modern.memberId }],
  });
  const oldEpoch = modern.epoch;
  await source.seek('broker', idOf('modern'), move, FORCE);
  t.equal(await modern.commit(topic, 1), 25);
  Object.assign(modern, { epoch: 0, owned: [] });
  await settle(modern);
  t.equal(await modern.commit(topic, 1, oldEpoch), 113, 'nor once the member is back under the same id');
  t.equal(textOf(await source.peek('broker', idOf('modern'), PAGE)), 'c');
});

t.test('the rights are those of the requests that would do the same', async (t) => {
  const topic = await seeded('a');
  const { users, acls } = broker.view;
  const [id, user] = [idOf('guarded'), { name: 'user' }];
  await source.seek('broker', id, [{ topic: topic.name, to: 'earliest' }], {});
  await users.put({ ...user, tags: [], password: await newPassword('unused') });
  const forbidden = (attempt) => t.rejects(attempt, { code: 'forbidden' });
  t.strictSame(await source.list(user, {}), []);
  await forbidden(source.describe(user, id));
  await acls.add(acl('user', 'describe', 'group', 'guarded'));
  t.hasStrict(await source.describe(user, id), { messages: 0 });
  t.strictSame(
    (await source.list(user, {})).map(({ name, topics }) => [name, topics]),
    [['guarded', []]],
  );
  await acls.add(acl('user', 'describe', 'topic', topic.name));
  await forbidden(source.peek(user, id, PAGE));
  await forbidden(source.purge(user, id, {}));
  await acls.add(acl('user', 'read', 'group', 'guarded'));
  await forbidden(source.purge(user, id, {}));
  await forbidden(source.skip(user, id, [`${topic.name}:0:0`], {}));
  await acls.add(acl('user', 'read', 'topic', topic.name));
  t.equal(await source.purge(user, id, {}), 1);
  await forbidden(source.delete(user, id));
});

t.test('traffic is counted in records', async (t) => {
  const before = { ...broker.view.operations.trafficOf('kafka') };
  await session.fetch(await seeded('a', 'b'));
  const { messagesIn, messagesOut, bytesIn, bytesOut } = broker.view.operations.trafficOf('kafka');
  t.strictSame([messagesIn - before.messagesIn, messagesOut - before.messagesOut], [2, 2]);
  t.strictSame([bytesIn - before.bytesIn, bytesOut - before.bytesOut], Array(2).fill(batchOf('a', 'b').length));
});

t.test('any broker of a cluster can create, show, move and delete a group', async (t) => {
  const cluster = await InProcessCluster.start(2, { bundles: 4 });
  t.teardown(() => cluster.stop());
  const { view } = cluster.otherThanOwnerOf('far');
  const [far, near] = await Promise.all(
    [view, cluster.ownerOf('far').view].map(({ operations }) => operations.backlogs.get('group')),
  );
  const id = idOf('far');
  await view.topics.create({ name: 'wide', partitionCount: 6 });
  const messages = [...'abcdefg'].map((value, index) => ({
    key: null,
    value: Buffer.from(value),
    headers: [],
    partition: index % 6,
  }));
  await (await view.operations.targets.get('topic')).publish('broker', 'public/default', 'wide', messages);

  await t.rejects(far.seek('broker', id, [{ to: 'earliest' }], {}), { code: 'not_found' });
  await t.rejects(far.seek('broker', id, [{ topic: 'wide', partition: 6, to: 'earliest' }], {}), { code: 'not_found' });
  await t.rejects(far.seek('broker', idOf(''), [{ topic: 'wide', to: 'earliest' }], {}), { code: 'invalid' });
  const moves = [
    { topic: 'wide', to: 'earliest' },
    { topic: 'wide', partition: 1, to: 'latest' },
  ];
  t.equal((await far.seek('broker', id, moves, { dryRun: true })).length, 6);
  t.strictSame(await far.list('broker', {}), []);
  await far.seek('broker', id, moves, {});
  t.match(await far.list('broker', {}), [{ name: 'far', state: 'Empty', messages: 6 }]);
  const local = await Promise.all([far, near].map((each) => each.list('broker', { localOnly: true })));
  t.strictSame(
    local.map(({ length }) => length),
    [0, 1],
  );
  t.equal(textOf(await far.peek('broker', id, PAGE)), 'agcdef');
  t.strictSame((await far.skip('broker', id, ['wide:0:1', 'wide:0:0', 'wide:1:0', 'wide:2:7'], {})).done, [
    'wide:0:0',
    'wide:0:1',
  ]);
  t.equal(await far.purge('broker', id, {}), 4);
  t.equal((await near.describe('broker', id)).messages, 0);
  await far.delete('broker', id);
  await t.rejects(far.delete('broker', id), { code: 'not_found' });
});
