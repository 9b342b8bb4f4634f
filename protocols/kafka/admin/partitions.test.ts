import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { ErrorCode } from '../error-codes.ts';
import { MAX_PARTITIONS_CREATED_PER_REQUEST, MAX_PARTITIONS_PER_PAGE } from '../limits.ts';
import { Metadata } from '../requests/metadata.ts';
import {
  batchOf,
  fromProducer,
  kafkaFor,
  onlyOnHeadrace,
  uniqueName,
  valuesIn,
  versionsOf,
} from '../test-support/kafka-fixture.ts';
import { CreatePartitions } from './create-partitions.ts';
import { DeleteRecords } from './delete-records.ts';
import { DescribeCluster } from './describe-cluster.ts';
import { DescribeLogDirs } from './describe-log-dirs.ts';
import { DescribeProducers } from './describe-producers.ts';
import { DescribeTopicPartitions } from './describe-topic-partitions.ts';
import { ElectLeaders } from './elect-leaders.ts';
import { ListPartitionReassignments } from './list-partition-reassignments.ts';

const kafka = await (await kafkaFor(t))();
const timeoutMs = 30_000;
const codesOf = (items) => items.map(({ errorCode }) => errorCode);

async function grow(topics, { version = 3, validateOnly = false } = {}) {
  const wanted = topics.map((topic) => ({ assignments: null, ...topic }));
  return codesOf((await kafka.send(CreatePartitions, version, { topics: wanted, timeoutMs, validateOnly })).results);
}

async function trim({ name }, offset, { version = 2, partitionIndex = 0 } = {}) {
  const topics = [{ name, partitions: [{ partitionIndex, offset }] }];
  const [{ errorCode, lowWatermark }] = (await kafka.send(DeleteRecords, version, { topics, timeoutMs })).topics[0]
    .partitions;
  return [errorCode, lowWatermark];
}

t.test('every version of CreatePartitions adds partitions and keeps the records', async (t) => {
  const topic = await kafka.createTopic();
  await kafka.produce(topic, batchOf('a'));
  for (const version of versionsOf(CreatePartitions)) {
    const assignments = version === 0 ? [{ brokerIds: [1] }] : null;
    t.same(await grow([{ name: topic.name, count: version + 2, assignments }], { version }), [0]);
  }
  await eventually(async () => (await kafka.produce(topic, batchOf('b'), { index: 4 })).errorCode === 0, 'partition 4');
  t.equal((await kafka.describe(topic.name)).partitions.length, 5);
  t.same(await valuesIn(await kafka.fetch(topic)), ['a']);
});

t.test("CreatePartitions' refusals, and validateOnly, change nothing", async (t) => {
  const { name } = await kafka.createTopic({ numPartitions: 2 });
  const cases = [
    [{ count: 2 }, 'InvalidPartitions'],
    [{ count: -1 }, 'InvalidPartitions'],
    [{ count: 4, assignments: [{ brokerIds: [1] }] }, 'InvalidReplicaAssignment'],
    [{ count: 3, assignments: [{ brokerIds: [77] }] }, 'InvalidReplicaAssignment'],
    [{ count: 3, name: uniqueName() }, 'UnknownTopicOrPartition'],
  ];
  for (const [fields, error] of cases) t.same(await grow([{ name, ...fields }]), [ErrorCode[error]], error);
  t.same(await grow(Array(2).fill({ name, count: 3 })), [ErrorCode.InvalidRequest]);
  t.same(await grow([{ name, count: 3 }], { validateOnly: true }), [0]);
  t.equal((await kafka.describe(name)).partitions.length, 2);
});

t.test(
  'one request adds only so many partitions',
  onlyOnHeadrace('so many partitions take it long to create'),
  async (t) => {
    const [first, second] = [await kafka.createTopic(), await kafka.createTopic()];
    const adding = (count) => [
      { name: first.name, count: 1 + MAX_PARTITIONS_CREATED_PER_REQUEST / 2 },
      { name: second.name, count: 1 + count },
    ];
    t.same(await grow(adding(MAX_PARTITIONS_CREATED_PER_REQUEST / 2), { validateOnly: true }), [0, 0]);
    t.same(await grow(adding(MAX_PARTITIONS_CREATED_PER_REQUEST / 2 + 1)), Array(2).fill(ErrorCode.PolicyViolation));
    t.equal((await kafka.describe(first.name)).partitions.length, 1);
  },
);

t.test('every version of DeleteRecords moves the start, also into a batch, and never back', async (t) => {
  for (const version of versionsOf(DeleteRecords)) {
    const topic = await kafka.createTopic();
    for (const batch of [batchOf('a'), batchOf('b', 'c'), batchOf('d')]) await kafka.produce(topic, batch);
    t.same(
      [await trim(topic, 2, { version }), await trim(topic, 1, { version })],
      [
        [0, 2],
        [0, 2],
      ],
    );
    t.has(await kafka.fetch(topic, { fetchOffset: 1 }), { errorCode: ErrorCode.OffsetOutOfRange });
    t.has(await kafka.fetch(topic, { fetchOffset: 2 }), { errorCode: 0, logStartOffset: 2 });
    for (const timestamp of [-2, 0]) t.has(await kafka.listOffset(topic, timestamp), { offset: 2 });
    t.same(await trim(topic, -1, { version }), [0, 4]);
    t.has(await kafka.produce(topic, batchOf('e')), { baseOffset: 4, logStartOffset: 4 });
  }
});

t.test("DeleteRecords' refusals", async (t) => {
  const topic = await kafka.createTopic();
  for (const offset of [1, -2]) t.same(await trim(topic, offset), [ErrorCode.OffsetOutOfRange, -1]);
  t.same(await trim(topic, 0, { partitionIndex: 1 }), [ErrorCode.UnknownTopicOrPartition, -1]);
  t.same(await trim({ name: uniqueName() }, 0), [ErrorCode.UnknownTopicOrPartition, -1]);
  const under = async (policy) => trim(await kafka.createTopic({ configs: { 'cleanup.policy': policy } }), 0);
  t.same(
    [await under('compact'), await under('compact,delete')],
    [
      [ErrorCode.PolicyViolation, -1],
      [0, 0],
    ],
  );
});

t.test('every version of DescribeCluster agrees with Metadata', async (t) => {
  const metadata = await kafka.send(Metadata, 10, { topics: [], includeClusterAuthorizedOperations: true });
  const { clusterId, controllerId, clusterAuthorizedOperations } = metadata;
  const brokers = metadata.brokers.map(({ nodeId, ...rest }) => ({ brokerId: nodeId, ...rest, isFenced: false }));
  for (const version of versionsOf(DescribeCluster)) {
    const response = await kafka.send(DescribeCluster, version, { includeClusterAuthorizedOperations: true });
    t.has(response, { errorCode: 0, clusterId, controllerId, brokers, clusterAuthorizedOperations });
  }
  const others = await Promise.all([2, 3].map((endpointType) => kafka.send(DescribeCluster, 1, { endpointType })));
  t.same(codesOf(others), [ErrorCode.MismatchedEndpointType, ErrorCode.UnsupportedEndpointType]);
});

t.test('DescribeTopicPartitions pages through topics in order of name', async (t) => {
  const prefix = uniqueName();
  const b = await kafka.createTopic({ numPartitions: 1 }, `${prefix}b`);
  const a = await kafka.createTopic({ numPartitions: 3 }, `${prefix}a`);
  const c = await kafka.createTopic({ numPartitions: 1 }, `${prefix}c`);
  const ask = (fields) => kafka.send(DescribeTopicPartitions, 0, { topics: [c, a, b], ...fields });
  const pages = [];
  let cursor = null;
  do {
    const { topics, nextCursor } = await ask({ responsePartitionLimit: 2, cursor });
    pages.push(topics.flatMap(({ name, partitions }) => partitions.map((p) => name.at(-1) + p.partitionIndex)));
    cursor = nextCursor;
  } while (cursor);
  t.same(pages, [['a0', 'a1'], ['a2', 'b0'], ['c0']]);

  const [described] = (await ask({ topics: [b] })).topics;
  t.has(described, { ...b, errorCode: 0, isInternal: false, topicAuthorizedOperations: 3576 });
  const { partitions } = await kafka.describe(b.name);
  t.strictSame(described.partitions, [{ ...partitions[0], eligibleLeaderReplicas: [], lastKnownElr: [] }]);
  const fromAll = await ask({
    topics: [],
    responsePartitionLimit: 0,
    cursor: { topicName: a.name, partitionIndex: 1 },
  });
  t.has(fromAll, { topics: [a], nextCursor: { topicName: a.name, partitionIndex: 2 } });
  t.same(codesOf((await ask({ topics: [{ name: prefix }, { name: 'a b' }] })).topics), [17, 3]);
  for (const cursor of [
    { topicName: prefix, partitionIndex: 0 },
    { topicName: a.name, partitionIndex: -1 },
  ]) {
    t.same(codesOf((await ask({ topics: [a], cursor })).topics), [ErrorCode.InvalidRequest]);
  }
});

t.test('the broker caps a page', onlyOnHeadrace('so many partitions take it long to create'), async (t) => {
  const topic = await kafka.createTopic({ numPartitions: MAX_PARTITIONS_PER_PAGE + 1 });
  const { nextCursor } = await kafka.send(DescribeTopicPartitions, 0, {
    topics: [topic],
    responsePartitionLimit: 9999,
  });
  t.equal(nextCursor.partitionIndex, MAX_PARTITIONS_PER_PAGE);
});

t.test('every version of DescribeLogDirs gives the sizes of the partitions that exist', async (t) => {
  const [topic, batch] = [await kafka.createTopic({ numPartitions: 2 }), batchOf('abc')];
  await kafka.produce(topic, batch, { index: 1 });
  const sizes = async (version, topics) => {
    const [directory] = (await kafka.send(DescribeLogDirs, version, { topics })).results;
    const { partitions } = directory.topics.find(({ name }) => name === topic.name);
    return Object.fromEntries(partitions.map(({ partitionIndex, partitionSize }) => [partitionIndex, partitionSize]));
  };
  const some = [
    { topic: topic.name, partitions: [1, 7] },
    { topic: uniqueName(), partitions: [0] },
  ];
  for (const version of versionsOf(DescribeLogDirs)) t.strictSame(await sizes(version, some), { 1: batch.length });
  t.strictSame(await sizes(4, null), { 0: 0, 1: batch.length });
});

t.test("DescribeProducers lists a partition's idempotent producers", async (t) => {
  const [topic, { producerId }] = [await kafka.createTopic(), await kafka.initProducerId()];
  for (const batch of [batchOf('a'), fromProducer(batchOf('b', 'c'), producerId, 0)]) await kafka.produce(topic, batch);
  const { topics } = await kafka.send(DescribeProducers, 0, {
    topics: [{ name: topic.name, partitionIndexes: [0, 1] }],
  });
  t.same(codesOf(topics[0].partitions), [0, ErrorCode.UnknownTopicOrPartition]);
  const [{ lastTimestamp, ...producer }, ...others] = topics[0].partitions[0].activeProducers;
  t.strictSame(
    [producer, others],
    [{ producerId, producerEpoch: 0, lastSequence: 1, coordinatorEpoch: -1, currentTxnStartOffset: -1 }, []],
  );
  t.ok(Math.abs(lastTimestamp - Date.now()) < 600_000);
});

t.test('no partition needs an election, and none is being reassigned', async (t) => {
  const { name } = await kafka.createTopic();
  for (const version of versionsOf(ElectLeaders)) {
    const topicPartitions = [{ topic: name, partitions: [0, 1] }];
    const [result] = (await kafka.send(ElectLeaders, version, { topicPartitions })).replicaElectionResults;
    t.same(codesOf(result.partitionResult), [ErrorCode.ElectionNotNeeded, ErrorCode.UnknownTopicOrPartition]);
  }
  const all = (await kafka.send(ElectLeaders, 2, { topicPartitions: null })).replicaElectionResults;
  t.strictSame(
    all.find(({ topic }) => topic === name),
    { topic: name, partitionResult: [] },
  );
  for (const topics of [null, [{ name, partitionIndexes: [0] }]]) {
    const response = await kafka.send(ListPartitionReassignments, 0, { topics });
    t.strictSame([response.errorCode, response.topics], [0, []]);
  }
});
