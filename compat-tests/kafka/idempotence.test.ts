import t, { type Test } from 'tap';
import { eventually } from '../support/eventually.ts';
import { range } from '../support/target.ts';
import { Code } from './test-support/error-codes.ts';
import { useKafka } from './test-support/fixture.ts';
import { values, type Wire } from './test-support/wire.ts';

const kafka = await useKafka(t);

/** Kafka says "still loading" until it has been given its first block of ids. */
function initProducerId(wire: Wire) {
  return eventually(async () => {
    const reply = await wire.call('initProducerId', { transactionalId: null, transactionTimeout: 60_000 });
    return reply.errorCode === Code.None && reply;
  }, 'a producer id');
}

async function setUp(t: Test, partitions = 1) {
  const [topic, wire] = [await kafka.topic(t, partitions), await kafka.wire(t)];
  const { producerId } = await initProducerId(wire);
  const send = (firstSequence: number, messages: string[], options = {}) =>
    wire.produce(topic, messages, { producerId, producerEpoch: 0, firstSequence, ...options });
  return { topic, wire, producerId, send, stored: async () => values(await wire.fetch(topic)) };
}

t.test("kafkajs's idempotent producer delivers once and in order", async (t) => {
  const { topic, stored } = await setUp(t);
  const producer = await kafka.producer(t, { idempotent: true, maxInFlightRequests: 1 });
  const sent = range(20).map(String);
  for (const value of sent) await producer.send({ topic, messages: [{ value }] });
  t.strictSame(await stored(), sent);
});

t.test('every producer gets an id of its own and epoch 0', async (t) => {
  const wires = await Promise.all(range(5).map(() => kafka.wire(t)));
  const replies = await Promise.all(wires.map(initProducerId));
  t.equal(new Set(replies.map(({ producerId }) => producerId)).size, 5);
  for (const reply of replies) t.match(reply, { producerId: /^\d+$/, producerEpoch: 0 });
});

t.test('a repeat of any of the last five batches gets its first offset and is not stored', async (t) => {
  const { send, stored } = await setUp(t);
  const batch = (index: number) => send(index * 2, [`${index}a`, `${index}b`]);
  for (const index of range(6)) await batch(index);
  for (const index of [1, 5, 3])
    t.hasStrict(await batch(index), { errorCode: Code.None, baseOffset: String(index * 2) });
  t.equal((await batch(0)).errorCode, Code.OutOfOrderSequenceNumber, 'the sixth from last is forgotten');
  t.strictSame(
    await stored(),
    range(6).flatMap((index) => [`${index}a`, `${index}b`]),
  );
});

t.test('a repeat on another connection that races the original is stored once', async (t) => {
  const { topic, producerId, send, stored } = await setUp(t);
  const other = await kafka.wire(t);
  for (const firstSequence of range(10)) {
    const messages = [String(firstSequence)];
    const repeat = other.produce(topic, messages, { producerId, producerEpoch: 0, firstSequence });
    const expected = { errorCode: Code.None, baseOffset: String(firstSequence) };
    t.hasStrict(await Promise.all([send(firstSequence, messages), repeat]), [expected, expected]);
  }
  t.strictSame(await stored(), range(10).map(String));
});

t.test('a gap or an overlap in the sequence is refused', async (t) => {
  const { send, stored } = await setUp(t);
  await send(0, ['a', 'b']);
  t.equal((await send(3, ['gap'])).errorCode, Code.OutOfOrderSequenceNumber);
  t.equal((await send(1, ['b', 'overlap'])).errorCode, Code.OutOfOrderSequenceNumber);
  t.equal((await send(2, ['c'])).baseOffset, '2');
  t.strictSame(await stored(), ['a', 'b', 'c']);
});

t.test('a refused batch does not use up its sequence numbers', async (t) => {
  const { send, stored } = await setUp(t);
  await send(0, ['a']);
  t.equal((await send(1, ['x'.repeat(1_100_000)])).errorCode, Code.MessageTooLarge);
  await send(1, ['b']);
  t.strictSame(await stored(), ['a', 'b']);
});

t.test('sequences are kept for each producer and partition', async (t) => {
  const { topic, wire, send, stored } = await setUp(t, 2);
  await send(0, ['mine']);
  await send(0, ['other partition'], { partition: 1 });
  await send(0, ['theirs'], { producerId: (await initProducerId(wire)).producerId });
  t.strictSame(await stored(), ['mine', 'theirs']);
  t.strictSame(values(await wire.fetch(topic, { partition: 1 })), ['other partition']);
});

t.test('a new epoch starts at sequence 0 and fences the old one', async (t) => {
  const { send, stored } = await setUp(t);
  await send(0, ['old']);
  t.equal((await send(1, ['skipped'], { producerEpoch: 1 })).errorCode, Code.OutOfOrderSequenceNumber);
  t.equal((await send(0, ['new'], { producerEpoch: 1 })).baseOffset, '1');
  t.equal((await send(1, ['fenced'])).errorCode, Code.InvalidProducerEpoch);
  t.strictSame(await stored(), ['old', 'new']);
});

t.test('an unknown producer may start at any sequence, and sequences wrap to 0', async (t) => {
  const { topic, wire, send, stored } = await setUp(t);
  await wire.produce(topic, ['plain']);
  await send(2 ** 31 - 2, ['next to last', 'last']);
  await send(0, ['wrapped']);
  t.strictSame(await stored(), ['plain', 'next to last', 'last', 'wrapped']);
});

t.test('without a producer id, a repeat is stored again', async (t) => {
  const { topic, wire, stored } = await setUp(t);
  await wire.produce(topic, ['same']);
  await wire.produce(topic, ['same']);
  t.strictSame(await stored(), ['same', 'same']);
});
