import t from 'tap';
import { compressed, ENCODINGS } from '../../../storage/records/test-support/batches.ts';
import { ErrorCode } from '../error-codes.ts';
import { MAX_FETCH_BYTES } from '../limits.ts';
import {
  batchesIn,
  batchOf,
  kafkaFor,
  onlyOnHeadrace,
  uniqueName,
  valuesIn,
  versionsOf,
} from '../test-support/kafka-fixture.ts';
import { DeleteTopics } from './delete-topics.ts';
import { Fetch } from './fetch-api.ts';
import { ListOffsets } from './list-offsets.ts';
import { OffsetForLeaderEpoch } from './offset-for-leader-epoch.ts';

const connect = await kafkaFor(t);
const kafka = await connect();
const other = await connect();
/** Longer than the test may run, so a fetch that waits when it should not is a failure. */
const FOREVER = { maxWaitMs: 500_000 };
const counts = (partitions) => partitions.map(({ records }) => batchesIn(records).length);

async function topicWith(...partitions) {
  const topic = await kafka.createTopic({ numPartitions: partitions.length });
  for (const [index, batches] of partitions.entries()) {
    for (const batch of batches) await kafka.produce(topic, batch, { index });
  }
  return topic;
}

t.test('every version returns the whole batch that holds the offset, with neutral values', async (t) => {
  const topic = await topicWith([batchOf('a'), batchOf('b', 'c'), batchOf('d')], []);
  for (const version of versionsOf(Fetch)) {
    const [full, empty] = await kafka.fetchAll(topic, [{ fetchOffset: 2 }, {}], { version });
    t.same(await valuesIn(full), ['b', 'c', 'd']);
    t.has(full, { errorCode: 0, highWatermark: 4, lastStableOffset: 4, preferredReadReplica: -1 });
    t.equal(full.logStartOffset, version < 5 ? -1 : 0);
    t.equal(full.abortedTransactions, null);
    t.strictSame(empty.records, Buffer.alloc(0));
  }
  t.strictSame((await kafka.fetch(topic, {}, { isolationLevel: 1 })).abortedTransactions, []);
});

t.test('an error is answered at once, with empty records', async (t) => {
  const topic = await topicWith([batchOf('a')]);
  const cases = [
    [topic, { fetchOffset: 2 }, 'OffsetOutOfRange'],
    [topic, { fetchOffset: -1 }, 'OffsetOutOfRange'],
    [topic, { partition: 1 }, 'UnknownTopicOrPartition'],
    [topic, { currentLeaderEpoch: 5 }, 'UnknownLeaderEpoch'],
    [topic, { lastFetchedEpoch: 5 }, 'OffsetOutOfRange'],
    [{ name: uniqueName() }, {}, 'UnknownTopicOrPartition'],
    [{ topicId: crypto.randomUUID() }, {}, 'UnknownTopicId', 13],
  ];
  for (const [target, partition, error, version] of cases) {
    const response = await kafka.fetch(target, partition, { ...FOREVER, version });
    t.has(response, { errorCode: ErrorCode[error], highWatermark: -1 }, error);
    t.strictSame(response.records, Buffer.alloc(0));
  }
});

t.test('only the first batch of a response may pass the limits', async (t) => {
  const batch = batchOf('x'.repeat(1000));
  const topic = await topicWith([], [batch, batch, batch], [batch, batch]);
  const fetch = async (partitionMaxBytes, maxBytes) =>
    counts(await kafka.fetchAll(topic, Array(3).fill({ partitionMaxBytes }), { maxBytes, ...FOREVER }));
  t.same(await fetch(10, 10_000), [0, 1, 0]);
  t.same(await fetch(10_000, 10), [0, 1, 0]);
  t.same(await fetch(0, 0), [0, 1, 0]);
  t.same(await fetch(2 * batch.length, 10_000), [0, 2, 2]);
  t.same(await fetch(2 * batch.length - 1, 10_000), [0, 1, 1]);
  t.same(await fetch(10_000, 4 * batch.length), [0, 3, 1]);
});

t.test('the broker caps a response', onlyOnHeadrace('its cap is 55 MiB'), async (t) => {
  const batch = batchOf('x'.repeat(1_000_000));
  const topic = await topicWith(Array(18).fill(batch));
  const partitions = await kafka.fetchAll(topic, [{ partitionMaxBytes: 2 ** 30 }], { minBytes: 2 ** 30, ...FOREVER });
  t.same(counts(partitions), [Math.floor(MAX_FETCH_BYTES / batch.length)]);
});

t.test('a long poll waits for its time, and then answers without an error', async (t) => {
  const topic = await topicWith([batchOf('a')]);
  const startMs = performance.now();
  const response = await kafka.fetch(topic, {}, { minBytes: 10_000, maxWaitMs: 150 });
  t.ok(performance.now() - startMs >= 140);
  t.equal(response.errorCode, 0);
  t.same(await valuesIn(response), ['a']);
});

t.test('a long poll gathers min bytes across partitions, and holds back later responses', async (t) => {
  const batch = batchOf('a');
  const topic = await topicWith([], []);
  const polling = kafka.fetchAll(topic, [{}, {}], { minBytes: 3 * batch.length, ...FOREVER });
  const behind = kafka.listOffset(topic, -1);
  for (const index of [0, 1, 0]) await other.produce(topic, batch, { index });
  t.same(counts(await polling), [2, 1]);
  t.has(await behind, { offset: 2 });
});

t.test('a long poll does not wait for bytes that could not fit', async (t) => {
  const batch = batchOf('x'.repeat(600));
  const topic = await topicWith([batch, batch]);
  t.same(counts(await kafka.fetchAll(topic, [{ partitionMaxBytes: 1000 }], { minBytes: 1000, ...FOREVER })), [1]);
});

t.test('deleting the topic ends a long poll', async (t) => {
  const topic = await topicWith([]);
  await kafka.fetch(topic);
  const polling = kafka.fetch(topic, {}, FOREVER);
  await other.send(DeleteTopics, 5, { topicNames: [topic.name], timeoutMs: 30_000 });
  t.ok([ErrorCode.NotLeaderOrFollower, ErrorCode.UnknownTopicOrPartition].includes((await polling).errorCode));
});

t.test('a client that is ahead of its epoch is told where the log diverges', async (t) => {
  const response = await kafka.fetch(await topicWith([batchOf('a')]), { fetchOffset: 3, lastFetchedEpoch: 0 }, FOREVER);
  t.has(response, { errorCode: 0, highWatermark: 1, divergingEpoch: { epoch: 0, endOffset: 1 } });
});

t.test('ListOffsets finds the ends, and times inside compressed batches', async (t) => {
  const at = (...times) => batchOf(...times.map((timestampMs) => ({ timestampMs })));
  const topic = await topicWith([at(100), compressed(at(200, 500, 300), ENCODINGS.at(-1)), at(400)]);
  for (const version of versionsOf(ListOffsets)) {
    const leaderEpoch = version < 4 ? -1 : 0;
    t.has(await kafka.listOffset(topic, -1, { version }), { errorCode: 0, offset: 5, timestamp: -1, leaderEpoch });
    t.has(await kafka.listOffset(topic, -2, { version }), { errorCode: 0, offset: 0, timestamp: -1, leaderEpoch });
    t.has(await kafka.listOffset(topic, 201, { version }), { errorCode: 0, offset: 2, timestamp: 500, leaderEpoch });
    t.has(await kafka.listOffset(topic, 501, { version }), {
      errorCode: 0,
      offset: -1,
      timestamp: -1,
      leaderEpoch: -1,
    });
  }
  t.has(await kafka.listOffset(topic, 0), { offset: 0, timestamp: 100 });
  t.has(await kafka.listOffset(topic, -3), { offset: 2, timestamp: 500 });
  t.has(await kafka.listOffset(topic, -4), { errorCode: 0, offset: 0 });
  for (const special of [-5, -6]) t.has(await kafka.listOffset(topic, special), { errorCode: 0, offset: -1 });
});

t.test('ListOffsets on an empty log, and its refusals', async (t) => {
  const topic = await topicWith([]);
  t.has(await kafka.listOffset(topic, -2), { errorCode: 0, offset: 0, leaderEpoch: 0 });
  t.has(await kafka.listOffset(topic, -3), { errorCode: 0, offset: -1 });
  for (const [special, version] of [
    [-3, 6],
    [-4, 7],
    [-5, 8],
    [-6, 10],
    [-7, 11],
  ]) {
    t.has(await kafka.listOffset(topic, special, { version }), { errorCode: ErrorCode.UnsupportedVersion, offset: -1 });
  }
  t.has(await kafka.listOffset(topic, -1, { currentLeaderEpoch: 1 }), { errorCode: ErrorCode.UnknownLeaderEpoch });
  t.has(await kafka.listOffset({ name: uniqueName() }, -1), { errorCode: ErrorCode.UnknownTopicOrPartition });
  const partitions = Array(2).fill({ partitionIndex: 0, timestamp: -1 });
  const { topics } = await kafka.send(ListOffsets, 6, { replicaId: -1, topics: [{ name: topic.name, partitions }] });
  t.same(
    topics[0].partitions.map(({ errorCode }) => errorCode),
    [ErrorCode.InvalidRequest],
  );
});

t.test('every version of OffsetForLeaderEpoch gives the end of an epoch', async (t) => {
  const { name } = await topicWith([batchOf('a', 'b')]);
  for (const version of versionsOf(OffsetForLeaderEpoch)) {
    const ask = async (fields) => {
      const topics = [{ topic: name, partitions: [{ partition: 0, leaderEpoch: 0, ...fields }] }];
      return (await kafka.send(OffsetForLeaderEpoch, version, { topics })).topics[0].partitions[0];
    };
    t.has(await ask({}), { errorCode: 0, leaderEpoch: 0, endOffset: 2 });
    for (const leaderEpoch of [-1, 1])
      t.has(await ask({ leaderEpoch }), { errorCode: 0, leaderEpoch: -1, endOffset: -1 });
    t.has(await ask({ currentLeaderEpoch: 1 }), { errorCode: ErrorCode.UnknownLeaderEpoch, endOffset: -1 });
    t.has(await ask({ partition: 1 }), { errorCode: ErrorCode.UnknownTopicOrPartition });
  }
});
