import kafkajs from 'kafkajs';
import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { range, uniqueName } from '../support/target.ts';
import { Code } from './test-support/error-codes.ts';
import { KafkaFixture } from './test-support/fixture.ts';
import { EARLIEST, values } from './test-support/wire.ts';

const { GZIP } = kafkajs.CompressionTypes;
const EAGER = { 'cleanup.policy': 'compact', 'segment.ms': '50', 'min.cleanable.dirty.ratio': '0' };
/** Kafka's cleaner sleeps for 15 s between rounds, and a tombstone takes two. */
const PATIENCE = { timeoutMs: 90_000, intervalMs: 100 };

async function endpoints() {
  const given = process.env.KAFKA_BROKERS?.split(',');
  if (given) return given;
  const { startBroker } = await import('../../src/index.ts');
  const options = { kafkaInitialRebalanceDelay: 0, logLevel: 'silent', retentionCheckInterval: '50ms' } as const;
  const broker = await startBroker({ ...options, dataDir: t.testdir() });
  t.teardown(() => broker.stop());
  return [broker.endpoints.kafka];
}

const kafka = new KafkaFixture(...(await endpoints()));
t.setTimeout(180_000);
t.jobs = 5;

/** `key=value` is a record, and `key` alone a tombstone. */
const messagesOf = (...texts) =>
  texts.map((text) => text.split('=')).map(([key, value = null]) => ({ key, value, headers: { of: key } }));
const isData = ({ key, isControlRecord }) => !isControlRecord && String(key) !== 'filler';
const textsOf = (messages) =>
  messages.filter(isData).map(({ offset, key, value }) => `${offset}:${key}${value === null ? '' : `=${value}`}`);

/** Waits until the topic holds just these records. Kafka closes a segment only on an append, so it keeps appending. */
async function untilItHolds(t, topic, expected) {
  const wire = await kafka.wire(t);
  const stored = async () => {
    const found = [];
    for (let offset = 0; ; offset = Number(found.at(-1).offset) + 1) {
      const fresh = (await wire.fetch(topic, { offset })).messages.filter((each) => Number(each.offset) >= offset);
      if (fresh.length === 0) return textsOf(found);
      found.push(...fresh);
    }
  };
  const holds = async () => {
    await wire.produce(topic, [{ key: 'filler', value: '', timestamp: String(Date.now()) }]);
    return `${await stored()}` === `${expected}`;
  };
  await eventually(holds, `the topic to hold ${expected}`, PATIENCE);
}

async function consumed(t, topic, options = {}) {
  const { messages } = await kafka.consume(t, [topic], options);
  await eventually(() => messages.some((message) => !isData(message)), 'the consumer to reach the filler');
  return messages.filter(isData);
}

t.test('the latest record of each key survives, at its offset', { timeout: 120_000 }, async (t) => {
  const topic = await kafka.topic(t, 1, EAGER);
  const producer = await kafka.producer(t);
  await producer.send({ topic, messages: messagesOf('a=1', 'b=1') });
  await producer.send({ topic, messages: messagesOf('a=2', 'c=1', 'b=2'), compression: GZIP });
  await producer.send({ topic, messages: messagesOf('a=3', 'b') });
  const expected = ['3:c=1', '5:a=3', '6:b'];
  await untilItHolds(t, topic, expected);
  const messages = await consumed(t, topic);
  t.same(textsOf(messages), expected);
  t.same(
    messages.map(({ headers }) => String(headers.of)),
    ['c', 'a', 'b'],
  );
  t.equal((await (await kafka.wire(t)).listOffset(topic, EARLIEST)).offset, '0');
});

t.test('a tombstone goes after delete.retention.ms', { timeout: 120_000 }, async (t) => {
  const topic = await kafka.topic(t, 1, { ...EAGER, 'delete.retention.ms': '100' });
  await (await kafka.producer(t)).send({ topic, messages: messagesOf('a=1', 'b=1', 'a') });
  await untilItHolds(t, topic, ['1:b=1']);
  t.same(textsOf(await consumed(t, topic)), ['1:b=1']);
});

t.test('aborted records go, and replace nothing', { timeout: 120_000 }, async (t) => {
  const topic = await kafka.topic(t, 1, EAGER);
  const producer = await kafka.producer(t, { transactionalId: uniqueName('txn'), maxInFlightRequests: 1 });
  for (const [text, ending] of [
    ['a=1', 'commit'],
    ['a=2', 'abort'],
    ['b=1', 'commit'],
  ]) {
    const transaction = await producer.transaction();
    await transaction.send({ topic, messages: messagesOf(text) });
    await transaction[ending]();
  }
  await untilItHolds(t, topic, ['0:a=1', '4:b=1']);
  t.same(textsOf(await consumed(t, topic, { readUncommitted: false })), ['0:a=1', '4:b=1']);
});

t.test('compression.type recompresses batches, in the order in which they were sent', async (t) => {
  const topic = await kafka.topic(t, 1, { 'compression.type': 'gzip' });
  const wire = await kafka.wire(t);
  const sent = range(6).map((index) => String(index).repeat(index % 2 === 0 ? 100_000 : 1));
  await Promise.all(sent.map((value, index) => wire.produce(topic, [value], { compression: index === 3 ? GZIP : 0 })));
  // Only if they are compressed do they all fit.
  t.same(values(await wire.fetch(topic, { partitionMaxBytes: 5000 })), sent);
});

t.test('max.message.bytes applies to a batch as it is stored', async (t) => {
  const topic = await kafka.topic(t, 1, { 'compression.type': 'uncompressed', 'max.message.bytes': '1000' });
  const wire = await kafka.wire(t);
  t.has(await wire.produce(topic, ['x'.repeat(2000)], { compression: GZIP }), { errorCode: Code.MessageTooLarge });
  t.has(await wire.produce(topic, ['x'.repeat(500)], { compression: GZIP }), { errorCode: Code.None, baseOffset: '0' });
});

t.test(
  'kafkajs reads on past overlapping aborted transactions whose records are gone',
  { timeout: 120_000 },
  async (t) => {
    const topic = await kafka.topic(t, 1, { 'segment.ms': '50' });
    const begin = async (producer, text) => {
      const transaction = await producer.transaction();
      await transaction.send({ topic, messages: messagesOf(text) });
      return transaction;
    };
    const [first, second] = await Promise.all(
      range(2).map(() => kafka.producer(t, { transactionalId: uniqueName('txn'), maxInFlightRequests: 1 })),
    );
    const outer = await begin(first, 'a=1');
    await (await begin(second, 'b=1')).abort();
    const wire = await kafka.wire(t);
    const untilEnd = (end) => eventually(async () => (await wire.listOffset(topic, -1)).offset === end, 'a marker');
    await untilEnd('3');
    await outer.abort();
    await untilEnd('4');
    await (await begin(second, 'c=1')).commit();
    await untilEnd('6');
    await wire.produce(topic, [{ key: 'filler', value: '' }]);
    const configEntries = Object.entries({ ...EAGER, 'min.cleanable.dirty.ratio': '0.99' }).map(([name, value]) => ({
      name,
      value,
    }));
    await (await kafka.admin(t)).alterConfigs({
      validateOnly: false,
      resources: [{ type: 2, name: topic, configEntries }],
    });
    await untilItHolds(t, topic, ['4:c=1']);
    t.same(textsOf(await consumed(t, topic, { readUncommitted: false })), ['4:c=1']);
  },
);
