import t from 'tap';
import { range } from '../support/target.ts';
import { Code } from './test-support/error-codes.ts';
import { useKafka } from './test-support/fixture.ts';
import { fetchFields, only, ROOMY_BYTES, values } from './test-support/wire.ts';

/** Longer than a test waits for a reply, so a fetch with this wait returns only because something woke it. */
const FOREVER_MS = 60_000;
const kafka = await useKafka(t);

const kilobyte = (label: number | string) => String(label).padEnd(1000, '.');
const fromStart = (partition: number) => ({ partition, fetchOffset: 0, maxBytes: ROOMY_BYTES });

t.test('a fetch reports the bounds of the log', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  t.hasStrict(await wire.fetch(topic), { errorCode: Code.None, highWatermark: '0' });
  await wire.produce(topic, ['a', 'b', 'c']);
  const atEnd = await wire.fetch(topic, { offset: 3 });
  t.hasStrict(atEnd, { errorCode: Code.None, highWatermark: '3', lastStableOffset: '3', lastStartOffset: '0' });
  t.equal(atEnd.preferredReadReplica, -1);
  t.strictSame(atEnd.messages, []);
});

t.test('an offset inside a batch returns that whole batch', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  for (const batch of [['a', 'b'], ['c', 'd', 'e'], ['f']]) await wire.produce(topic, batch);
  for (const offset of [2, 3, 4]) t.strictSame(values(await wire.fetch(topic, { offset })), ['c', 'd', 'e', 'f']);
  t.strictSame(values(await wire.fetch(topic, { offset: 5 })), ['f']);
});

t.test('errors are answered at once, whatever the wait', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  await wire.produce(topic, ['a']);
  const codeFor = async (options: object) =>
    (await wire.fetch(topic, { maxWaitTime: FOREVER_MS, ...options })).errorCode;
  t.equal(await codeFor({ offset: 2 }), Code.OffsetOutOfRange);
  t.equal(await codeFor({ offset: -1 }), Code.OffsetOutOfRange);
  t.equal(await codeFor({ partition: 1 }), Code.UnknownTopicOrPartition);
  t.equal(await codeFor({ currentLeaderEpoch: 1_000_000 }), Code.UnknownLeaderEpoch);
});

t.test('an error in one partition leaves the others their data', async (t) => {
  const [[topic, [first, second]], wire] = [await kafka.partitionsOfOneLeader(t, 2), await kafka.wire(t)];
  await wire.produce(topic, ['kept'], { partition: second });
  const missing = (await wire.describeTopic(topic)).partitionMetadata.length;
  const partitions = [{ ...fromStart(first), fetchOffset: 9 }, fromStart(second), fromStart(missing)];
  const { responses } = await wire.call('fetch', fetchFields([{ topic, partitions }]));
  const results = responses.flatMap((response) => response.partitions).sort((a, b) => a.partition - b.partition);
  t.strictSame(
    results.map((result) => [result.errorCode, values(result)]),
    [
      [Code.OffsetOutOfRange, []],
      [Code.None, ['kept']],
      [Code.UnknownTopicOrPartition, []],
    ],
  );
});

t.test('both byte limits cut a fetch short, but never the first batch', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  const sent = range(5).map(kilobyte);
  for (const value of sent) await wire.produce(topic, [value]);
  for (const limit of ['partitionMaxBytes', 'maxBytes']) {
    t.strictSame(values(await wire.fetch(topic, { [limit]: 2500 })), sent.slice(0, 2), limit);
    t.strictSame(values(await wire.fetch(topic, { [limit]: 1, offset: 3 })), [sent[3]], `${limit} below one batch`);
  }
});

t.test('only the first partition with data may exceed the limit of the response', async (t) => {
  const [[topic, partitions], wire] = [await kafka.partitionsOfOneLeader(t, 3), await kafka.wire(t)];
  for (const index of [1, 2]) await wire.produce(topic, [kilobyte(index)], { partition: partitions[index] });
  const fetchInOrder = async (order: number[]) => {
    const reply = await wire.call(
      'fetch',
      fetchFields([{ topic, partitions: order.map((index) => fromStart(partitions[index])) }], { maxBytes: 500 }),
    );
    return only(reply.responses).partitions.map(values);
  };
  t.strictSame(await fetchInOrder([0, 1, 2]), [[], [kilobyte(1)], []]);
  t.strictSame(await fetchInOrder([2, 1, 0]), [[kilobyte(2)], [], []]);
});

t.test('a consumer whose limits are below one batch still reads everything', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  const sent = range(10).map(kilobyte);
  for (const value of sent) await wire.produce(topic, [value]);
  const reader = await kafka.consume(t, [topic], { maxBytes: 100, maxBytesPerPartition: 100 });
  t.strictSame(await reader.received(10), sent);
});

t.test('an empty fetch is held for its wait and then answered without an error', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  const startedMs = performance.now();
  const result = await wire.fetch(topic, { maxWaitTime: 300 });
  // A lower bound only: a slow machine cannot fail it. The margin is for timers that round.
  t.ok(performance.now() - startedMs > 280);
  t.strictSame([result.errorCode, result.messages], [Code.None, []]);
});

t.test('a minimum of 0 bytes does not wait', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  t.strictSame((await wire.fetch(topic, { minBytes: 0, maxWaitTime: FOREVER_MS })).messages, []);
});

t.test('a write to any partition wakes every fetch that waits for it', async (t) => {
  const [[topic, partitions], writer] = [await kafka.partitionsOfOneLeader(t, 2), await kafka.wire(t)];
  const readers = [await kafka.wire(t), await kafka.wire(t)];
  const fields = fetchFields([{ topic, partitions: partitions.map(fromStart) }], { maxWaitTime: FOREVER_MS });
  const waiting = Promise.all(readers.map((reader) => reader.call('fetch', fields)));
  await writer.fetch(topic, { partition: partitions[0], maxWaitTime: 20 });
  await writer.produce(topic, ['news'], { partition: partitions[1] });
  for (const reply of await waiting) t.strictSame(only(reply.responses).partitions.map(values), [[], ['news']]);
});

t.test('a fetch goes on waiting until its minimum is reached', async (t) => {
  const [topic, reader, writer] = [await kafka.topic(t), await kafka.wire(t), await kafka.wire(t)];
  const waiting = reader.fetch(topic, { minBytes: 2500, maxWaitTime: FOREVER_MS });
  const sent = range(3).map(kilobyte);
  for (const value of sent) await writer.produce(topic, [value]);
  t.strictSame(values(await waiting), sent);
});

t.test('when the wait ends below the minimum, what there is is returned', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  await wire.produce(topic, ['little']);
  t.strictSame(values(await wire.fetch(topic, { minBytes: 10_000, maxWaitTime: 50 })), ['little']);
});

t.test('replies keep their order behind a waiting fetch', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  const replies = await Promise.all([wire.fetch(topic, { maxWaitTime: 100 }), wire.describeTopic(topic)]);
  t.hasStrict(replies, [{ highWatermark: '0' }, { topic }]);
});

t.test('a client that vanishes during its wait harms nobody', async (t) => {
  const topic = await kafka.topic(t);
  const [reader, writer] = [await kafka.leaderWire(t, topic), await kafka.wire(t)];
  const abandoned = t.rejects(reader.fetch(topic, { maxWaitTime: FOREVER_MS }));
  await writer.fetch(topic, { maxWaitTime: 20 });
  reader.socket.destroy();
  await abandoned;
  await writer.produce(topic, ['after']);
  t.strictSame(values(await writer.fetch(topic)), ['after']);
});
