import kafkajs from 'kafkajs';
import t, { type Test } from 'tap';
import { eventually } from '../support/eventually.ts';
import { uniqueName } from '../support/target.ts';
import { useKafka } from './test-support/fixture.ts';

const kafka = await useKafka(t);
const messagesOf = (...values: string[]) => values.map((value) => ({ value, partition: 0 }));
const isFenced = (error) => (error.cause ?? error).type === 'INVALID_PRODUCER_EPOCH';

function producerFor(t: Test, config: kafkajs.ProducerConfig = {}) {
  return kafka.producer(t, { transactionalId: uniqueName('transactional'), maxInFlightRequests: 1, ...config });
}

async function begun(producer: kafkajs.Producer, topic: string, ...values: string[]) {
  const transaction = await producer.transaction();
  await transaction.send({ topic, messages: messagesOf(...values) });
  return transaction;
}

t.test('a commit shows all of a transaction, in every partition', async (t) => {
  const [orders, audit, producer] = [await kafka.topic(t, 2), await kafka.topic(t), await producerFor(t)];
  const transaction = await begun(producer, orders, 'a', 'b');
  await transaction.send({ topic: orders, messages: [{ value: 'c', partition: 1 }] });
  await transaction.send({ topic: audit, messages: messagesOf('d'), compression: kafkajs.CompressionTypes.GZIP });
  await transaction.commit();
  const consumer = await kafka.consume(t, [orders, audit]);
  t.strictSame((await consumer.received(4)).sort(), ['a', 'b', 'c', 'd']);
});

t.test('aborted records reach only read_uncommitted, and each marker takes an offset', async (t) => {
  const [topic, producer] = [await kafka.topic(t), await producerFor(t)];
  await (await begun(producer, topic, 'first')).commit();
  await (await begun(producer, topic, 'aborted', 'too')).abort();
  await (await begun(producer, topic, 'last')).commit();
  const [careful, eager] = await Promise.all([
    kafka.consume(t, [topic]),
    kafka.consume(t, [topic], { readUncommitted: true }),
  ]);
  t.strictSame(await careful.received(2), ['first', 'last']);
  t.strictSame(await eager.received(4), ['first', 'aborted', 'too', 'last']);
  t.strictSame(
    eager.messages.map(({ offset }) => offset),
    ['0', '2', '3', '5'],
  );
});

t.test('an open transaction holds read_committed back, from later plain records too', async (t) => {
  const [topic, producer, plain] = [await kafka.topic(t), await producerFor(t), await kafka.producer(t)];
  await plain.send({ topic, messages: messagesOf('before') });
  const transaction = await begun(producer, topic, 'open');
  await plain.send({ topic, messages: messagesOf('after') });
  const consumer = await kafka.consume(t, [topic]);
  t.strictSame(await consumer.received(1), ['before']);
  await transaction.commit();
  t.strictSame(await consumer.received(3), ['before', 'open', 'after']);
});

t.test('a new producer fences the old one and aborts its transaction', async (t) => {
  const [topic, transactionalId] = [await kafka.topic(t), uniqueName('transactional')];
  const zombie = await begun(await producerFor(t, { transactionalId }), topic, 'zombie');
  await (await begun(await producerFor(t, { transactionalId }), topic, 'successor')).commit();
  t.equal(await zombie.send({ topic, messages: messagesOf('late') }).catch(isFenced), true);
  t.equal(await zombie.commit().catch(isFenced), true);
  t.strictSame(await (await kafka.consume(t, [topic])).received(1), ['successor']);
});

t.test('a transaction that outlives its timeout is aborted, and its producer fenced', async (t) => {
  const [topic, producer] = [await kafka.topic(t), await producerFor(t, { transactionTimeout: 1500 })];
  const transaction = await begun(producer, topic, 'slow');
  await (await kafka.producer(t)).send({ topic, messages: messagesOf('plain') });
  t.strictSame(await (await kafka.consume(t, [topic])).received(1), ['plain']);
  t.equal(await transaction.commit().catch(isFenced), true);
});

t.test('a timeout above the limit is refused', async (t) => {
  const producer = await producerFor(t, { transactionTimeout: 15 * 60_000 + 1 });
  await t.rejects(producer.transaction(), { type: 'INVALID_TRANSACTION_TIMEOUT' });
});

t.test("offsets become the group's on commit, and never on abort", async (t) => {
  const [topic, groupId] = [await kafka.topic(t, 2), await kafka.groupId()];
  const admin = await kafka.admin(t);
  await (await kafka.producer(t)).send({ topic, messages: [0, 1].map((partition) => ({ value: 'x', partition })) });
  const committed = async () => {
    const [{ partitions }] = await admin.fetchOffsets({ groupId, topics: [topic] });
    return partitions.sort((a, b) => a.partition - b.partition).map(({ offset }) => offset);
  };
  const sendOffset = async (partition: number) => {
    // A producer for each, because kafkajs does not repeat an AddOffsetsToTxn that Kafka finds too early.
    const transaction = await (await producerFor(t)).transaction();
    const topics = [{ topic, partitions: [{ partition, offset: '1' }] }];
    await transaction.sendOffsets({ consumerGroupId: groupId, topics });
    return transaction;
  };
  await (await sendOffset(0)).abort();
  const transaction = await sendOffset(1);
  t.strictSame(await committed(), ['-1', '-1']);
  await transaction.commit();
  await eventually(async () => (await committed())[1] === '1', 'the committed offset');
  t.strictSame(await committed(), ['-1', '1']);
});
