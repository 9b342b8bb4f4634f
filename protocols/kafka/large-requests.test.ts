import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { compressed, ENCODINGS } from '../../storage/records/test-support/batches.ts';
import { ErrorCode } from './error-codes.ts';
import { OffsetCommit } from './groups/requests/offset-commit.ts';
import { OffsetFetch } from './groups/requests/offset-fetch.ts';
import { MAX_FETCH_BYTES } from './limits.ts';
import { CreateTopics } from './requests/create-topics.ts';
import { Fetch } from './requests/fetch-api.ts';
import { ListOffsets } from './requests/list-offsets.ts';
import { Metadata } from './requests/metadata.ts';
import { OffsetForLeaderEpoch } from './requests/offset-for-leader-epoch.ts';
import { Produce } from './requests/produce.ts';
import { startKafkaBroker } from './test-support/kafka-broker.ts';
import { batchOf, fetchRequest, KafkaSession, newTopic } from './test-support/kafka-fixture.ts';

const codesOf = (items) => items.map(({ errorCode }) => errorCode);

async function setUp(t, options = {}) {
  const broker = await startKafkaBroker(options);
  const kafka = await KafkaSession.connect(broker.endpoint);
  t.teardown(() => broker.stop());
  const topic = await kafka.createTopic();
  const log = await broker.view.topics.log(broker.view.topics.get(topic.name), 0);
  return { ...broker, kafka, topic, log };
}

/** The most calls of a method that any one turn of the event loop held while `run` ran. */
async function mostCallsInATurn(target, method, run) {
  const original = target[method];
  let [calls, most] = [0, 0];
  const reset = () => {
    calls = 0;
  };
  target[method] = (...args) => {
    if (calls++ === 0) setImmediate(reset);
    most = Math.max(most, calls);
    return original.apply(target, args);
  };
  await run();
  target[method] = original;
  return most;
}

t.test('one request creates only so many partitions, default ones included', async (t) => {
  const { kafka, view } = await setUp(t, { defaultPartitions: 4000 });
  const create = async (...counts) => {
    const topics = counts.map((numPartitions, index) => newTopic(`topic-${index}`, { numPartitions }));
    return codesOf((await kafka.send(CreateTopics, 7, { topics })).topics);
  };
  t.same(await create(6001, -1), Array(2).fill(ErrorCode.PolicyViolation));
  t.equal(view.topics.list().length, 1);
  t.same(await create(6000, -1), [0, 0]);
  const { topics } = await kafka.send(Metadata, 4, { topics: ['a', 'b', 'c'].map((name) => ({ name })) });
  t.same(codesOf(topics), [0, 0, ErrorCode.LeaderNotAvailable]);
});

t.test('a request with many items leaves turns for other clients', async (t) => {
  const { kafka, topic, view, log } = await setUp(t);
  const count = 6000;
  const many = (item) => Array.from({ length: count }, (_, index) => item(index));
  const wide = await kafka.createTopic({ numPartitions: count });
  const { topics, ownership } = view;
  const partitionData = Array(count).fill({ index: 0, records: batchOf('a') });
  const partitions = many((index) => ({ partition: index, partitionIndex: index, timestamp: -1 }));
  const named = { topics: [{ ...wide, topic: wide.name, partitions }] };
  for (const [api, version, request, target, method] of [
    [Metadata, 9, { topics: many((index) => ({ name: `no good ${index}` })) }, topics, 'validate'],
    [Metadata, 9, { topics: [wide] }, topics, 'epoch'],
    [Produce, 9, { acks: 1, topicData: [{ ...topic, partitionData }] }, log, 'append'],
    [Fetch, 12, fetchRequest(topic, Array(count).fill({ partition: 0, partitionMaxBytes: 100 })), log, 'readCached'],
    [ListOffsets, 6, named, ownership, 'ownerOf'],
    [OffsetForLeaderEpoch, 4, named, ownership, 'ownerOf'],
    [OffsetCommit, 8, { groupId: 'group', ...named }, topics, 'log'],
    [OffsetFetch, 8, { groups: many((index) => ({ groupId: `${index}`, topics: null })) }, ownership, 'bundleOf'],
  ]) {
    const most = await mostCallsInATurn(target, method, () => kafka.send(api, version, request));
    t.ok(most > 0 && most <= count / 2, `${api.name} called ${method} ${most} times in one turn`);
  }
});

t.test('a Fetch stops reading batches that it cannot return', async (t) => {
  const { kafka, topic, log } = await setUp(t);
  const batch = batchOf('x'.repeat(1_000_000));
  await kafka.produce(topic, batch);
  const reads = t.capture(log, 'readCached', log.readCached);
  const wanted = Array(200).fill({ partition: 0, partitionMaxBytes: 100 });
  const partitions = await kafka.fetchAll(topic, wanted, { minBytes: 2 ** 30, maxWaitMs: 100 });
  t.equal(partitions[0].records.length, batch.length);
  t.ok(reads.calls.length <= 2 + MAX_FETCH_BYTES / batch.length, `${reads.calls.length} reads`);
});

t.test('a stop does not wait for the rest of a long Produce, which is told to retry', async (t) => {
  const { kafka, topic, log, stop } = await setUp(t);
  const records = compressed(batchOf('x'.repeat(4_000_000)), ENCODINGS[0]);
  const partitionData = Array(300).fill({ index: 0, records });
  const producing = kafka.send(Produce, 9, { acks: 1, topicData: [{ ...topic, partitionData }] });
  await eventually(() => log.endOffset > 0, 'the first batch');
  await stop();
  const codes = codesOf((await producing).responses[0].partitionResponses);
  t.ok(log.endOffset < partitionData.length);
  t.same(
    codes,
    partitionData.map((_, index) => (index < log.endOffset ? 0 : ErrorCode.NotLeaderOrFollower)),
  );
});
