import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { DescribeCluster } from '../admin/describe-cluster.ts';
import { ErrorCode } from '../error-codes.ts';
import { DescribeGroups } from '../groups/requests/describe-groups.ts';
import { ListGroups } from '../groups/requests/list-groups.ts';
import { ConsumerClient, settle } from '../groups/test-support/consumer-client.ts';
import { GroupClient } from '../groups/test-support/group-client.ts';
import { CreateTopics } from '../requests/create-topics.ts';
import { DeleteTopics } from '../requests/delete-topics.ts';
import { Fetch } from '../requests/fetch-api.ts';
import { Produce } from '../requests/produce.ts';
import {
  batchOf,
  fetchRequest,
  newTopic,
  produceRequest,
  uniqueName,
  valuesIn,
} from '../test-support/kafka-fixture.ts';
import { acl, securedKafka } from '../test-support/logins.ts';
import { TransactionalClient } from '../transactions/test-support/transactional-client.ts';

const kafka = await securedKafka(t);
const { root } = kafka;
const { acls, users, topics } = kafka.view;
const DENIED = { errorCode: ErrorCode.TopicAuthorizationFailed };
const [PREFIXED, DENY] = [{ patternType: 'prefixed' }, { permission: 'deny' }];

async function userWith(...rules) {
  const name = uniqueName();
  for (const rule of rules) await acls.add(acl(name, ...rule));
  return Object.assign(await kafka.as(name), { name });
}

t.test('a refusal does not tell whether a topic exists', async (t) => {
  const [user, topic] = [await userWith(), await root.createTopic()];
  const answersFor = async (name) => {
    const answers = [
      await user.describe(name),
      await user.produce({ name }, batchOf('x')),
      await user.fetch({ name }),
      await user.listOffset({ name }, -1),
      await user.send(CreateTopics, 7, { topics: [newTopic(name)] }),
      await user.send(DeleteTopics, 6, { topics: [{ name }] }),
    ];
    return JSON.stringify(answers).replaceAll(name, '');
  };
  t.equal(await answersFor(topic.name), await answersFor(uniqueName()));
});

t.test('in one request, what is allowed is served and the rest refused', async (t) => {
  const [mine, theirs] = [await root.createTopic(), await root.createTopic()];
  const user = await userWith(['write', 'topic', mine.name]);
  const topicData = [theirs, mine].flatMap((topic) => produceRequest(topic, batchOf('x')).topicData);
  const { responses } = await user.send(Produce, 13, { acks: -1, topicData });
  t.has(responses, [{ partitionResponses: [DENIED] }, { partitionResponses: [{ errorCode: 0 }] }]);
  user.client.sendOneWay(Produce, 12, produceRequest(theirs, batchOf('x'), { acks: 0 }));
  await user.client.closed;
  t.equal((await root.listOffset(theirs, -1)).offset, 0);
  t.match(kafka.lines.findLast(({ fields }) => fields.errorCode === 29).fields, {
    cause: user.name,
    topic: theirs.name,
  });
});

t.test('a transaction takes in none of its partitions if one is forbidden', async (t) => {
  const [mine, theirs] = [await root.createTopic(), await root.createTopic()];
  const user = await userWith(['write', 'topic', mine.name], ['write', 'transactional-id', '*']);
  const producer = new TransactionalClient(user);
  await producer.init();
  const send = (api, version, request) =>
    user.send(api, version, {
      ...request,
      v3AndBelowTopics: [mine, theirs].map(({ name }) => ({ name, partitions: [0] })),
    });
  t.equal(await Object.assign(producer, { transport: { send } }).add(mine), ErrorCode.OperationNotAttempted);
  t.has(await producer.describe(), { transactionState: 'Empty' });
});

t.test('a parked fetch, and the rest of its session, get nothing once the right is gone', async (t) => {
  const topic = await root.createTopic();
  const user = await userWith(['read', 'topic', topic.name]);
  const { sessionId } = await user.send(Fetch, 12, fetchRequest(topic, [{}], { sessionEpoch: 0 }));
  const next = async (sessionEpoch) =>
    (await user.send(Fetch, 12, { sessionId, sessionEpoch, maxWaitMs: 60_000, minBytes: 1 })).responses[0]
      .partitions[0];
  const stranger = () => root.send(Fetch, 12, { sessionId, sessionEpoch: 1 });
  t.has(await stranger(), { errorCode: ErrorCode.FetchSessionIdNotFound });
  const parked = next(1);
  const twin = await kafka.as(user.name);
  // A request in the wrong epoch changes nothing, and the login before it has given the fetch time to arrive.
  t.has(await twin.send(Fetch, 12, { sessionId, sessionEpoch: 1 }), { errorCode: ErrorCode.InvalidFetchSessionEpoch });
  await acls.remove(acl(user.name, 'read', 'topic', topic.name));
  await root.produce(topic, batchOf('later'));
  for (const answer of [await parked, await next(2)]) {
    t.strictSame([answer.errorCode, answer.highWatermark, answer.records.length], [DENIED.errorCode, -1, 0]);
  }
  await acls.add(acl(user.name, 'read', 'topic', topic.name));
  t.strictSame(await valuesIn(await next(3)), ['later']);
});

t.test("a pattern matches only its own member's topics, and follows their rights", async (t) => {
  const stem = uniqueName();
  const [open, closed] = [await root.createTopic({}, `${stem}-open`), await root.createTopic({}, `${stem}-closed`)];
  const user = await userWith(['read', 'group', stem], ['read', 'topic', open.name]);
  const [member, admin] = [user, root].map(
    (each) => new ConsumerClient(each, stem, { subscribedTopicRegex: `${stem}.*` }),
  );
  const owns = (who, expected, ...others) =>
    eventually(async () => {
      await settle(who, ...others);
      return who.owned.map(({ topicId }) => topicId).join() === expected.topicId;
    }, `an assignment of only ${expected.name}`);
  await t.resolves(owns(member, open));
  await t.resolves(owns(admin, closed, member));
  await acls.add(acl(user.name, 'read', 'topic', closed.name));
  await acls.remove(acl(user.name, 'read', 'topic', open.name));
  await t.resolves(owns(member, closed, admin));
});

t.test('an idempotent producer needs the right to write to some topic', async (t) => {
  const cases = [
    [true, ['write', 'topic', 'a']],
    [false, ['read', 'topic', 'a']],
    [false, ['write', 'topic', 'ab'], ['write', 'topic', 'a', { ...PREFIXED, ...DENY }]],
    [true, ['write', 'topic', 'a', PREFIXED], ['write', 'topic', 'a', DENY]],
    [false, ['all', 'topic', '*'], ['write', 'topic', '*', DENY]],
  ];
  for (const [isAllowed, ...rules] of cases) {
    t.equal((await (await userWith(...rules)).initProducerId()).errorCode, isAllowed ? 0 : 31, JSON.stringify(rules));
  }
});

t.test("a RabbitMQ permission in / counts, and another virtual host's does not", async (t) => {
  const [user, name] = [await userWith(), uniqueName()];
  const patterns = { user: user.name, configure: name, write: name, read: '' };
  await users.putPermission({ ...patterns, virtualHost: 'other' });
  t.has(await user.describe(name, { allowAutoTopicCreation: true }), DENIED);
  await users.putPermission({ ...patterns, virtualHost: '/' });
  t.has(await user.describe(name, { allowAutoTopicCreation: true }), { errorCode: 0 });
  t.has(
    [await user.initProducerId(), await user.produce({ name }, batchOf('x'))],
    [{ errorCode: 0 }, { errorCode: 0 }],
  );
  t.has(await user.fetch({ name }), DENIED);
});

t.test('rights on the cluster stand in for those on all topics and groups', async (t) => {
  const [user, name] = [
    await userWith(['create', 'cluster'], ['delete', 'cluster'], ['describe', 'cluster']),
    uniqueName(),
  ];
  const [created] = (await user.send(CreateTopics, 7, { topics: [newTopic(name)] })).topics;
  t.has(created, { errorCode: 0, topicConfigErrorCode: DENIED.errorCode, numPartitions: -1 });
  t.strictSame(created.configs, []);
  await new GroupClient(root, name).commit(created, 0);
  t.ok((await user.send(ListGroups, 5, {})).groups.some(({ groupId }) => groupId === name));
  await user.send(DeleteTopics, 6, { topics: [{ name }] });
  t.equal(topics.get(name), undefined);
});

t.test('authorized operations are what the user may do', async (t) => {
  const topic = await root.createTopic();
  const user = await userWith(['write', 'topic', topic.name], ['read', 'group', 'g'], ['create', 'cluster']);
  const bits = (...codes) => codes.reduce((sum, code) => sum + 2 ** code, 0);
  const ofCluster = async () =>
    (await user.send(DescribeCluster, 2, { includeClusterAuthorizedOperations: true })).clusterAuthorizedOperations;
  t.has(await user.describe(topic.name, { includeTopicAuthorizedOperations: true }), {
    topicAuthorizedOperations: bits(4, 8),
  });
  const { groups } = await user.send(DescribeGroups, 5, { groups: ['g'], includeAuthorizedOperations: true });
  t.equal(groups[0].authorizedOperations, bits(3, 8));
  t.equal(await ofCluster(), 0);
  await acls.add(acl(user.name, 'describe', 'cluster'));
  t.equal(await ofCluster(), bits(5, 8));
});
