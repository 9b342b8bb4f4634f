import { Kafka, logLevel } from 'kafkajs';
import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { BufferLoan } from '../../../storage/buffer-loan.ts';
import { mergeBy } from '../../../storage/log/ledger-merge.ts';
import { BatchAttribute, BatchField, baseOffsetOf, endOffsetOf } from '../../../storage/records/batch.ts';
import { emptyBatch } from '../../../storage/records/batch-rebuild.ts';
import { buildMarker } from '../../../storage/records/marker.ts';
import { ErrorCode } from '../error-codes.ts';
import { Fetch } from '../requests/fetch-api.ts';
import { ListOffsets } from '../requests/list-offsets.ts';
import { startKafkaBroker } from '../test-support/kafka-broker.ts';
import {
  batchesIn,
  batchOf,
  edited,
  fetchRequest,
  fromProducer,
  KafkaSession,
  valuesIn,
} from '../test-support/kafka-fixture.ts';

const broker = await startKafkaBroker({ dataDir: t.testdir() });
const kafka = await KafkaSession.connect(broker.endpoint);
t.teardown(() => broker.stop());

const COMMITTED = { isolationLevel: 1 };
const offsetsIn = ({ records }) => batchesIn(records).map(baseOffsetOf);
const marker = (producerId, committed) => buildMarker({ producerId, producerEpoch: 0, committed, timestampMs: 1 });
const inTransaction = (producerId, sequence, record = 'x') =>
  edited(fromProducer(batchOf(record), producerId, sequence), (batch) =>
    batch.writeUInt16BE(BatchAttribute.transactional, BatchField.attributes),
  );

/** The batches go straight into the log, so that a test can lay out what it likes. */
async function topicWith(...batches) {
  const topic = await kafka.createTopic();
  const log = await broker.view.topics.log(broker.view.topics.get(topic.name), 0);
  for (const batch of batches) await log.append(batch);
  return { topic, log };
}

/** From now on the log reads as if compaction had dropped some batches and emptied others. */
async function compact(log, { dropped = [], emptied = [] }) {
  const kept = (await log.read(0, 2 ** 30)).filter((batch) => !dropped.includes(baseOffsetOf(batch)));
  const batches = await Promise.all(
    kept.map((batch) => (emptied.includes(baseOffsetOf(batch)) ? emptyBatch(batch) : batch)),
  );
  log.readCached = (offset, maxBytes) => {
    let sizeBytes = 0;
    const fits = (batch, index) => {
      sizeBytes += batch.length;
      return index === 0 || sizeBytes <= maxBytes;
    };
    return batches.filter((batch) => endOffsetOf(batch) > offset).filter(fits);
  };
}

t.test('read_committed stops at an open transaction, and read_uncommitted does not', async (t) => {
  const { topic } = await topicWith(batchOf('a'), inTransaction(1, 0), batchOf('b'));
  const ends = { errorCode: 0, highWatermark: 3, lastStableOffset: 1 };
  const [committed, all] = [await kafka.fetch(topic, {}, COMMITTED), await kafka.fetch(topic)];
  t.same([offsetsIn(committed), offsetsIn(all)], [[0], [0, 1, 2]]);
  t.has([committed, all], [ends, ends]);
  const beyond = await kafka.fetch(topic, { fetchOffset: 2 }, COMMITTED);
  t.same([beyond.errorCode, offsetsIn(beyond)], [0, []]);
});

t.test('a long poll sleeps through undecided records, and wakes when they are decided', async (t) => {
  const { topic, log } = await topicWith(inTransaction(1, 0));
  const watch = t.capture(log, 'watch', log.watch);
  const polling = kafka.fetch(topic, {}, { ...COMMITTED, maxWaitMs: 500_000 });
  await eventually(() => watch.calls.length > 0, 'the fetch to wait');
  await log.append(batchOf('a'));
  await log.append(marker(1, true));
  t.same(offsetsIn(await polling), [0, 1, 2]);
});

t.test('the aborted transactions are those that overlap the response, in the order of their records', async (t) => {
  const interleaved = [
    inTransaction(1, 0),
    inTransaction(2, 0),
    marker(2, false),
    inTransaction(1, 1),
    marker(1, false),
  ];
  const { topic } = await topicWith(...interleaved, inTransaction(1, 2), marker(1, true));
  const aborted = async (partition, fields = COMMITTED) =>
    (await kafka.fetch(topic, partition, fields)).abortedTransactions;
  const first = { producerId: 1, firstOffset: 0 };
  t.strictSame(await aborted({}), [first, { producerId: 2, firstOffset: 1 }]);
  t.strictSame(await aborted({ partitionMaxBytes: 1 }), [first]);
  t.strictSame(await aborted({ fetchOffset: 3 }), [first]);
  t.strictSame(await aborted({ fetchOffset: 5 }), []);
  t.equal(await aborted({}, {}), null);
});

t.test('records that were deleted during a fetch are not sent without their aborts', async (t) => {
  const { topic, log } = await topicWith(inTransaction(1, 0), marker(1, false));
  const abortedBetween = log.abortedBetween.bind(log);
  log.abortedBetween = (...range) => log.deleteBefore(2).then(() => abortedBetween(...range));
  const response = await kafka.fetch(topic, {}, COMMITTED);
  t.same([response.errorCode, offsetsIn(response)], [ErrorCode.OffsetOutOfRange, []]);
});

t.test('records that were compacted away while a fetch waited keep their aborts', async (t) => {
  const { topic, log } = await topicWith(inTransaction(1, 0), marker(1, false));
  const watch = t.capture(log, 'watch', log.watch);
  const polling = kafka.fetch(topic, {}, { ...COMMITTED, minBytes: 1000, maxWaitMs: 500_000 });
  await eventually(() => watch.calls.length > 0, 'the fetch to wait');
  await log.roll();
  const merge = mergeBy((batch) => (baseOffsetOf(batch) === 0 ? [] : [batch]));
  await log.merge([...log.ledgers], { ...merge, filterAborted: () => [] });
  await log.append(batchOf('x'.repeat(1000)));
  const response = await polling;
  t.same([offsetsIn(response), response.abortedTransactions], [[0, 1, 2], [{ producerId: 1, firstOffset: 0 }]]);
});

t.test('a session reports a partition whose end has moved behind an open transaction', async (t) => {
  const { topic, log } = await topicWith();
  const { sessionId } = await kafka.send(Fetch, 12, fetchRequest(topic, [{}], { ...COMMITTED, sessionEpoch: 0 }));
  await log.append(inTransaction(1, 0));
  const { responses } = await kafka.send(
    Fetch,
    12,
    fetchRequest(topic, [], { ...COMMITTED, sessionId, sessionEpoch: 1 }),
  );
  t.has(responses, [{ partitions: [{ highWatermark: 1, lastStableOffset: 0 }] }]);
});

t.test('ListOffsets under read_committed finds nothing past the stable offset', async (t) => {
  const { topic } = await topicWith(batchOf({ timestampMs: 100 }), inTransaction(1, 0, { timestampMs: 200 }));
  const offsets = (isolationLevel) =>
    [-1, -2, -3, 100, 200].map(async (timestamp) => {
      const topics = [{ name: topic.name, partitions: [{ partitionIndex: 0, timestamp }] }];
      return (await kafka.send(ListOffsets, 11, { replicaId: -1, isolationLevel, topics })).topics[0].partitions[0]
        .offset;
    });
  t.same(await Promise.all(offsets(0)), [2, 0, 1, 0, 1]);
  t.same(await Promise.all(offsets(1)), [1, 0, -1, 0, -1]);
});

t.test('a fetch into a gap, or onto emptied batches, gets the next record however little room it has', async (t) => {
  const { topic, log } = await topicWith(
    ...['a', 'b', 'c', 'd', 'e'.repeat(500), 'f', 'g'].map((value) => batchOf(value)),
  );
  await compact(log, { dropped: [0, 2], emptied: [1, 3, 5, 6] });
  for (const fetchOffset of [0, 1, 2, 3, 4]) {
    t.same(offsetsIn(await kafka.fetch(topic, { fetchOffset, partitionMaxBytes: 100 })), [4]);
  }
  t.same(offsetsIn(await kafka.fetch(topic)), [4, 5, 6]);
  t.same(offsetsIn(await kafka.fetch(topic, { fetchOffset: 5 })), [6], 'an emptied batch leads to the end');
});

t.test('a gap does not lead past the stable offset', async (t) => {
  const { topic, log } = await topicWith(batchOf('a'), batchOf('b'), inTransaction(1, 0));
  await compact(log, { dropped: [1], emptied: [0] });
  t.same(offsetsIn(await kafka.fetch(topic, {}, COMMITTED)), [0]);
  t.same(offsetsIn(await kafka.fetch(topic, { fetchOffset: 1 }, COMMITTED)), []);
});

t.test('kafkajs reads what is committed, across emptied batches', async (t) => {
  const transactions = [inTransaction(1, 0, 'aborted'), inTransaction(2, 0, 'kept'), marker(1, false), marker(2, true)];
  const { topic, log } = await topicWith(batchOf('old'), batchOf('old'), ...transactions, batchOf('last'));
  await compact(log, { emptied: [0, 1] });
  const client = new Kafka({ brokers: [broker.endpoint], logLevel: logLevel.NOTHING });
  const consumer = client.consumer({ groupId: topic.name, maxBytesPerPartition: 100, maxWaitTimeInMs: 50 });
  t.teardown(() => consumer.disconnect());
  const values = [];
  await consumer.subscribe({ topic: topic.name, fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => void values.push(String(message.value)) });
  await eventually(() => values.includes('last'), 'the last record');
  t.same(values, ['kept', 'last']);
});

t.test('kafkajs gets no aborted record when it starts inside two transactions', async (t) => {
  const open = [inTransaction(1, 0), inTransaction(2, 0), inTransaction(2, 1), inTransaction(1, 1)];
  const { topic } = await topicWith(...open, marker(1, false), marker(2, false), batchOf('last'));
  const client = new Kafka({ brokers: [broker.endpoint], logLevel: logLevel.NOTHING });
  const consumer = client.consumer({ groupId: topic.name, maxWaitTimeInMs: 50 });
  t.teardown(() => consumer.disconnect());
  const values = [];
  await consumer.subscribe({ topic: topic.name });
  const running = consumer.run({ eachMessage: async ({ message }) => void values.push(String(message.value)) });
  consumer.seek({ topic: topic.name, partition: 0, offset: '2' });
  await running;
  await eventually(() => values.includes('last'), 'the last record');
  t.same(values, ['last']);
});

t.test('reads from disk hold memory in proportion to what they send', async (t) => {
  const values = Array.from({ length: 30 }, (_, index) => String(index).padEnd(1000));
  const { topic, log } = await topicWith(...values.map((value) => batchOf(value)), inTransaction(1, 0));
  for (let count = 0; count < 10; count++) await log.append(batchOf('unstable'.repeat(1000)));
  log.readCached = () => undefined;
  const take = t.capture(BufferLoan.prototype, 'take', BufferLoan.prototype.take);
  const wanted = Array.from({ length: 300 }, (_, index) => ({ partition: 0, fetchOffset: 28 + (index % 2) }));
  const responses = await kafka.fetchAll(topic, wanted, COMMITTED);
  t.same(
    await Promise.all(responses.map(valuesIn)),
    wanted.map(({ fetchOffset }) => values.slice(fetchOffset)),
  );
  const slabs = new Set(take.calls.map(({ returned }) => returned.buffer));
  const heldBytes = [...slabs].reduce((sum, slab) => sum + slab.byteLength, 0);
  t.ok(heldBytes > 0 && heldBytes < 2 * 2 ** 20, `${heldBytes} bytes for a response of 500 kB`);
});
