import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { StorageError } from '../../storage/errors.ts';
import { ManualClock } from '../../storage/test-support/manual-clock.ts';
import { ErrorCode } from './error-codes.ts';
import { MAX_FETCH_WAIT_MS, MAX_PARTITIONS_CREATED_PER_REQUEST } from './limits.ts';
import { CreateTopics } from './requests/create-topics.ts';
import { DeleteTopics } from './requests/delete-topics.ts';
import { Fetch } from './requests/fetch-api.ts';
import { Metadata } from './requests/metadata.ts';
import { Produce } from './requests/produce.ts';
import { startKafkaBroker } from './test-support/kafka-broker.ts';
import { batchOf, fetchRequest, KafkaSession, newTopic, valuesIn } from './test-support/kafka-fixture.ts';

async function setUp(t, options = {}) {
  const broker = await startKafkaBroker(options);
  const kafka = await KafkaSession.connect(broker.endpoint);
  t.teardown(() => broker.stop());
  const topic = await kafka.createTopic();
  const log = await broker.view.topics.log(broker.view.topics.get(topic.name), 0);
  return { ...broker, kafka, topic, log };
}

t.test("another broker's partition is pointed to, and not served", async (t) => {
  const { kafka, topic, view, log } = await setUp(t);
  view.ownership = { ...view.ownership, ownerOf: () => ({ id: 2 }) };
  const refused = { errorCode: ErrorCode.NotLeaderOrFollower };
  t.has((await kafka.describe(topic.name)).partitions, [{ leaderId: 2 }]);
  t.has(await kafka.produce(topic, batchOf('x')), refused);
  t.has(await kafka.fetch(topic), refused);
  t.has(await kafka.listOffset(topic, -1), refused);
  t.equal(log.endOffset, 0);
});

t.test('a topic of another namespace cannot be reached, even by its id', async (t) => {
  const { kafka, view } = await setUp(t);
  const { id: topicId } = await view.topics.create({ name: 'private', namespace: 'other/place' });
  const unknown = { errorCode: ErrorCode.UnknownTopicId };
  t.equal((await kafka.send(Metadata, 12, { topics: null })).topics.length, 1);
  t.has(await kafka.fetch({ topicId }, {}, { version: 13 }), unknown);
  t.has(await kafka.produce({ topicId }, batchOf('x'), { version: 13 }), unknown);
  t.has((await kafka.send(DeleteTopics, 6, { topics: [{ topicId }] })).responses, [unknown]);
});

t.test('an automatically created topic is in the first answer, unless the broker forbids it', async (t) => {
  const ask = async (autoCreateTopics) => (await setUp(t, { autoCreateTopics })).kafka.describe('new', { version: 1 });
  t.has(await ask(true), { errorCode: 0, partitions: [{ errorCode: 0 }] });
  t.has(await ask(false), { errorCode: ErrorCode.UnknownTopicOrPartition });
});

t.test('one request creates only so many topics', async (t) => {
  const { kafka, view } = await setUp(t);
  const names = Array.from({ length: MAX_PARTITIONS_CREATED_PER_REQUEST + 1 }, (_, index) => `topic-${index}`);
  const created = await kafka.send(CreateTopics, 4, { topics: names.map((name) => newTopic(name)) });
  t.ok(created.topics.every(({ errorCode }) => errorCode === ErrorCode.PolicyViolation));
  t.equal(view.topics.list().length, 1);
  const { topics } = await kafka.send(Metadata, 4, { topics: names.map((name) => ({ name })) });
  t.same(
    topics.slice(-2).map(({ errorCode }) => errorCode),
    [0, ErrorCode.LeaderNotAvailable],
  );
});

t.test('a failure of the store is a retriable error, with its details in the log alone', async (t) => {
  const { kafka, topic, log, lines } = await setUp(t);
  await kafka.produce(topic, batchOf('x'));
  const fail = () => Promise.reject(new StorageError('WRITE_FAILED', '/data/journal failed'));
  Object.assign(log, { append: fail, read: fail, readCached: () => undefined });
  const response = await kafka.produce(topic, batchOf('x'));
  t.equal(response.errorCode, ErrorCode.KafkaStorageError);
  t.notMatch(response.errorMessage, /journal/);
  t.match(lines.at(-1), { level: 'error', fields: { clientId: 'raw-client', err: { message: /journal/ } } });
  t.has(await kafka.fetch(topic), { errorCode: ErrorCode.KafkaStorageError });
  t.has(await kafka.produce(topic, batchOf('x'), { version: 3 }), { errorCode: ErrorCode.NotLeaderOrFollower });
  t.has(await kafka.fetch(topic, {}, { version: 5 }), { errorCode: ErrorCode.NotLeaderOrFollower });
});

t.test('refusals are logged with the client and the cause, ten at most for a request', async (t) => {
  const { kafka, topic, lines } = await setUp(t);
  const partitionData = Array(50).fill({ index: 0, records: Buffer.alloc(0) });
  await kafka.send(Produce, 9, { acks: 1, topicData: [{ ...topic, partitionData }] });
  const warnings = lines.filter(({ level }) => level === 'warn');
  t.equal(warnings.length, 10);
  t.match(warnings[0].fields, { clientId: 'raw-client', topic: topic.name, partition: 0, cause: /batch/ });
});

t.test('a batch that arrives while a long poll is reading is not missed', async (t) => {
  const { kafka, topic, log } = await setUp(t);
  await kafka.produce(topic, batchOf('a'));
  const read = log.read.bind(log);
  const later = ['b', 'c'];
  log.readCached = () => undefined;
  log.read = async (...args) => {
    const batches = await read(...args);
    if (later.length > 0) await log.append(batchOf(later.shift()));
    return batches;
  };
  const response = await kafka.fetch(topic, {}, { minBytes: 3 * batchOf('a').length, maxWaitMs: 500_000 });
  t.same(await valuesIn(response), ['a', 'b', 'c']);
});

t.test('a long poll ends at the cap or when its client leaves, and leaves no timer', async (t) => {
  const { kafka, topic, view } = await setUp(t);
  view.livenessClock = new ManualClock();
  const timers = (count) => eventually(() => view.livenessClock.pendingTimers === count, `${count} timers`);
  const polling = kafka.fetch(topic, {}, { maxWaitMs: 2 ** 31 - 1 });
  await timers(1);
  view.livenessClock.advance(MAX_FETCH_WAIT_MS);
  t.has(await polling, { errorCode: 0 });
  kafka.client.sendOneWay(Fetch, 12, fetchRequest(topic, [{}], { maxWaitMs: 1000 }));
  await timers(1);
  await kafka.client.close();
  await t.resolves(timers(0));
});
