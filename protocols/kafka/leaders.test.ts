import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { StorageError } from '../../storage/errors.ts';
import { DescribeTopicPartitions } from './admin/describe-topic-partitions.ts';
import { ErrorCode } from './error-codes.ts';
import { FindCoordinator } from './groups/requests/find-coordinator.ts';
import { ListGroups } from './groups/requests/list-groups.ts';
import { CreateTopics } from './requests/create-topics.ts';
import { Fetch } from './requests/fetch-api.ts';
import { Metadata } from './requests/metadata.ts';
import { Produce } from './requests/produce.ts';
import { DEPARTURES, failNextAppend, KafkaCluster, keyOf } from './test-support/kafka-cluster.ts';
import {
  batchOf,
  fetchRequest,
  fromProducer,
  newTopic,
  produceRequest,
  valuesIn,
} from './test-support/kafka-fixture.ts';
import { ListTransactions } from './transactions/requests/list-transactions.ts';
import { ZERO_UUID } from './wire/schema.ts';

const { None, NotLeaderOrFollower, RequestTimedOut, NotEnoughReplicas, OutOfOrderSequenceNumber } = ErrorCode;

async function setUp(t) {
  const cluster = await KafkaCluster.start(t, 2);
  const [leader, other] = cluster.live;
  const topic = await cluster.topicOn(leader);
  return { cluster, leader, other, topic, direct: await cluster.connect(leader), kafka: cluster.router() };
}

const numbered = (sequence) => fromProducer(batchOf(`v${sequence}`), 7, sequence);
const endpointOf = ({ id, endpoints }) => ({ nodeId: id, port: Number(endpoints.kafka.split(':')[1]) });

for (const [name, departure] of Object.entries(DEPARTURES)) {
  t.test(`after ${name} the next leader has the records, the producers and a higher epoch`, async (t) => {
    const { cluster, leader, other, topic, kafka } = await setUp(t);
    const bystander = await cluster.connect(other);
    const [before] = (await bystander.describe(topic.name)).partitions;
    await kafka.produce(topic, numbered(0));
    await cluster.depart(leader, departure);
    const [after] = (await bystander.describe(topic.name)).partitions;
    t.same([before.leaderId, after.leaderId, after.leaderEpoch], [leader.id, other.id, before.leaderEpoch + 1]);
    t.has(await kafka.produce(topic, numbered(0)), { errorCode: None, baseOffset: 0 });
    t.has(await kafka.produce(topic, numbered(1)), { errorCode: None, baseOffset: 1 });
    t.same(await valuesIn(await kafka.fetch(topic, { currentLeaderEpoch: after.leaderEpoch })), ['v0', 'v1']);
    t.has(await kafka.fetch(topic, { currentLeaderEpoch: before.leaderEpoch }), {
      errorCode: ErrorCode.FencedLeaderEpoch,
    });
  });
}

t.test('a broker that is still registered is hidden once its successor has its address', async (t) => {
  const { cluster, leader, other, topic } = await setUp(t);
  const bystander = await cluster.connect(other);
  const { started } = await cluster.restartInPlace(leader);
  await eventually(() => other.view.ownership.brokers().length === 3, 'the successor to register');
  const successorId = other.view.ownership.brokers()[2].id;
  for (const kafka of [bystander, await cluster.connect(leader)]) {
    const { brokers, topics } = await kafka.send(Metadata, 12, { topics: [{ name: topic.name, topicId: ZERO_UUID }] });
    t.same(
      brokers.map(({ nodeId }) => nodeId),
      [other.id, successorId],
    );
    t.has(topics[0].partitions[0], { errorCode: ErrorCode.LeaderNotAvailable, leaderId: -1 });
  }
  await leader.stores.expire();
  await started;
  await cluster.settled();
  t.has(await cluster.router().produce(topic, batchOf('a')), { errorCode: None });
});

t.test('a leader that has been replaced without knowing it acknowledges nothing', async (t) => {
  const { cluster, leader, topic, direct, kafka } = await setUp(t);
  await direct.produce(topic, batchOf('a'));
  await cluster.depart(leader, DEPARTURES['a session that ends unnoticed']);
  await kafka.produce(topic, batchOf('b'));
  t.has(await direct.produce(topic, batchOf('lost')), { errorCode: RequestTimedOut });
  t.same(await valuesIn(await kafka.fetch(topic)), ['a', 'b']);
});

t.test('a broker that gains a partition again serves what was written meanwhile', async (t) => {
  const { cluster, leader, other, topic, kafka } = await setUp(t);
  await kafka.produce(topic, batchOf('a'));
  await cluster.depart(leader, ({ stores }) => stores.expire());
  await kafka.produce(topic, batchOf('b'));
  await leader.stores.reconnect();
  cluster.live.push(leader);
  await cluster.depart(other, DEPARTURES['a stop']);
  const returned = cluster.router();
  t.has(await returned.produce(topic, batchOf('c')), { errorCode: None, baseOffset: 2 });
  t.same(await valuesIn(await returned.fetch(topic)), ['a', 'b', 'c']);
});

t.test('a misdirected request, and a long poll that is cut short, are told the leader', async (t) => {
  const { cluster, leader, other, topic, direct } = await setUp(t);
  const refused = await (await cluster.connect(other)).send(Produce, 10, produceRequest(topic, batchOf('x')));
  t.has(refused.responses[0].partitionResponses, [
    { errorCode: NotLeaderOrFollower, currentLeader: { leaderId: leader.id } },
  ]);
  t.has(refused.nodeEndpoints, [endpointOf(leader)]);

  const log = await leader.view.topics.log(leader.view.topics.get(topic.name), 0);
  const watches = t.capture(log, 'watch', log.watch);
  const polling = direct.send(Fetch, 16, fetchRequest(topic, [{}], { maxWaitMs: 500_000 }));
  await eventually(() => watches().length > 0, 'the fetch to wait');
  await cluster.depart(leader, DEPARTURES['a stop']);
  const { responses, nodeEndpoints } = await polling;
  const currentLeader = { leaderId: other.id, leaderEpoch: log.epoch + 1 };
  t.has(responses[0].partitions, [{ errorCode: NotLeaderOrFollower, currentLeader }]);
  t.has(nodeEndpoints, [endpointOf(other)]);
});

t.test('a bundle with no owner has no leader and no coordinator, and leaves lists incomplete', async (t) => {
  const { cluster, leader, other, topic } = await setUp(t);
  const groupId = cluster.nameOn(leader, 'group');
  other.stores.metadata.commit = () => Promise.reject(new StorageError('UNAVAILABLE', 'made to fail'));
  await leader.crash();
  const { ownership } = other.view;
  await eventually(() => ownership.brokers().length === 1, 'the crash to be noticed');
  const ask = async (api, version, request) => (await cluster.connect(other)).send(api, version, request);
  const [described, paged, found, groups, transactions, created, autoCreated] = await Promise.all([
    cluster.connect(other).then((session) => session.describe(topic.name)),
    ask(DescribeTopicPartitions, 0, { topics: [{ name: topic.name }] }),
    ask(FindCoordinator, 3, { key: groupId }),
    ask(ListGroups, 5, {}),
    ask(ListTransactions, 0, {}),
    ask(CreateTopics, 7, { topics: [newTopic('wanted')] }),
    cluster.connect(other).then((session) => session.describe('asked', { allowAutoTopicCreation: true })),
  ]);
  const leaderless = { errorCode: None, partitions: [{ errorCode: ErrorCode.LeaderNotAvailable, leaderId: -1 }] };
  t.has([described, paged.topics[0]], [leaderless, leaderless]);
  t.has(found, { errorCode: ErrorCode.CoordinatorNotAvailable, nodeId: -1 });
  t.same([groups.errorCode, transactions.errorCode], Array(2).fill(ErrorCode.CoordinatorLoadInProgress));
  t.same([created.topics[0].errorCode, autoCreated.errorCode], [ErrorCode.NotController, ErrorCode.LeaderNotAvailable]);
});

for (const isStored of [true, false]) {
  t.test(
    `a first batch that fails ${isStored ? 'after' : 'before'} it is stored is not overtaken or doubled`,
    async (t) => {
      const { leader, topic, direct } = await setUp(t);
      failNextAppend(leader, isStored);
      t.has(await direct.produce(topic, numbered(0)), { errorCode: RequestTimedOut });
      t.has(await direct.produce(topic, numbered(1)), { errorCode: NotEnoughReplicas });
      const retries = await Promise.all([0, 1].map((sequence) => direct.produce(topic, numbered(sequence))));
      t.has(retries, [{ baseOffset: 0 }, { baseOffset: 1 }]);
      t.same(await valuesIn(await direct.fetch(topic)), ['v0', 'v1']);
    },
  );
}

t.test('the batches in flight behind a failed one are told to try again, and no others', async (t) => {
  const { leader, topic, direct } = await setUp(t);
  const errorOf = async (batch) => (await direct.produce(topic, batch)).errorCode;
  for (const batch of [numbered(0), fromProducer(batchOf('other'), 8, 0)]) await direct.produce(topic, batch);
  failNextAppend(leader, false);
  t.equal(await errorOf(numbered(1)), RequestTimedOut);
  t.equal(await errorOf(fromProducer(batchOf('gap'), 8, 2)), OutOfOrderSequenceNumber, 'another producer');
  for (const sequence of [2, 3, 4, 5]) t.equal(await errorOf(numbered(sequence)), NotEnoughReplicas);
  t.equal(await errorOf(numbered(2)), OutOfOrderSequenceNumber, 'a producer that has given the failed one up');
  for (const sequence of [1, 2]) t.equal(await errorOf(numbered(sequence)), None);
  t.same(await valuesIn(await direct.fetch(topic)), ['v0', 'other', 'v1', 'v2']);
});

t.test(
  'a first batch that came before its partition did holds back the next, unless the leader stored it',
  async (t) => {
    const { cluster, leader, other, topic, direct } = await setUp(t);
    const early = await cluster.connect(other);
    const batch = (producerId, sequence) => fromProducer(batchOf('x'), producerId, sequence);
    for (const producerId of [1, 2]) await early.produce(topic, batch(producerId, 0));
    await direct.produce(topic, batch(2, 0));
    await cluster.depart(leader, DEPARTURES['a stop']);
    t.equal(cluster.ownerOf(keyOf(topic)), other);
    t.has(await early.produce(topic, batch(1, 1)), { errorCode: NotEnoughReplicas });
    t.has(await early.produce(topic, batch(2, 1)), { errorCode: None });
  },
);

t.test('brokers that race give out different producer ids, and create one topic', async (t) => {
  const cluster = await KafkaCluster.start(t);
  const sessions = await Promise.all(cluster.live.map((member) => cluster.connect(member)));
  const producers = await Promise.all(sessions.map((session) => session.initProducerId()));
  t.equal(new Set(producers.map(({ producerId }) => producerId)).size, 3);
  const topics = await Promise.all(
    sessions.map((session) => session.describe('raced', { allowAutoTopicCreation: true })),
  );
  t.has(topics, Array(3).fill({ errorCode: None, topicId: topics[0].topicId }));
});
