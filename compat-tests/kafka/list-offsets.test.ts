import kafkajs from 'kafkajs';
import t from 'tap';
import { range } from '../support/target.ts';
import { Code } from './test-support/error-codes.ts';
import { useKafka } from './test-support/fixture.ts';
import { EARLIEST, LATEST } from './test-support/wire.ts';

const { None, GZIP } = kafkajs.CompressionTypes;
/** Recent, so that retention by time leaves the records alone. */
const BASE_MS = Date.now() - 3_600_000;
const NO_MATCH = { errorCode: Code.None, offset: '-1', timestamp: '-1' };
const kafka = await useKafka(t);

const stamped = (...deltas: number[]) => deltas.map((delta) => ({ value: 'v', timestamp: String(BASE_MS + delta) }));
const found = (offset: number, delta: number) => ({ offset: String(offset), timestamp: String(BASE_MS + delta) });

t.test('the earliest and latest offsets', async (t) => {
  const [topic, wire, admin] = [await kafka.topic(t, 2), await kafka.wire(t), await kafka.admin(t)];
  await wire.produce(topic, ['a', 'b', 'c']);
  t.hasStrict(await wire.listOffset(topic, EARLIEST), { offset: '0', timestamp: '-1' });
  t.hasStrict(await wire.listOffset(topic, LATEST), { offset: '3', timestamp: '-1' });
  t.strictSame(
    (await admin.fetchTopicOffsets(topic)).sort((a, b) => a.partition - b.partition),
    [
      { partition: 0, offset: '3', high: '3', low: '0' },
      { partition: 1, offset: '0', high: '0', low: '0' },
    ],
  );
});

for (const [name, compression] of Object.entries({ plain: None, gzip: GZIP })) {
  t.test(`a lookup finds the first record at or after a time, inside ${name} batches`, async (t) => {
    const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
    await wire.produce(topic, stamped(10, 20, 30), { compression });
    await wire.produce(topic, stamped(40, 40, 60), { compression });
    t.hasStrict(await wire.listOffset(topic, 0), found(0, 10));
    t.hasStrict(await wire.listOffset(topic, BASE_MS + 20), found(1, 20));
    t.hasStrict(await wire.listOffset(topic, BASE_MS + 21), found(2, 30));
    t.hasStrict(await wire.listOffset(topic, BASE_MS + 31), found(3, 40));
    t.hasStrict(await wire.listOffset(topic, BASE_MS + 60), found(5, 60));
    t.hasStrict(await wire.listOffset(topic, BASE_MS + 61), NO_MATCH);
  });

  t.test(`the largest timestamp that a ${name} batch claims is not trusted`, async (t) => {
    const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
    // kafkajs sorts timestamps as text, so it claims that "999" is the largest of these.
    await wire.produce(topic, [{ value: 'v', timestamp: '999' }, ...stamped(5)], { compression });
    t.hasStrict(await wire.listOffset(topic, BASE_MS), found(1, 5));
  });
}

t.test('with timestamps out of order, the lowest matching offset wins', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  for (const batch of [stamped(10, 50, 20), stamped(5), stamped(30, 70)]) await wire.produce(topic, batch);
  t.hasStrict(await wire.listOffset(topic, BASE_MS + 20), found(1, 50));
  t.hasStrict(await wire.listOffset(topic, BASE_MS + 51), found(5, 70));
});

t.test('lookups are exact in a log longer than an index interval', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  const value = Buffer.alloc(8000);
  await Promise.all(
    range(150).map((index) => wire.produce(topic, [{ value, timestamp: String(BASE_MS + index * 10) }])),
  );
  for (const index of [0, 1, 33, 74, 131, 149]) {
    t.hasStrict(await wire.listOffset(topic, BASE_MS + index * 10 - 5), found(index, index * 10));
    t.equal((await wire.fetch(topic, { offset: index, maxBytes: 1 })).messages[0]?.offset, String(index));
  }
});

t.test('the admin client looks up every partition by time', async (t) => {
  const [topic, wire, admin] = [await kafka.topic(t, 2), await kafka.wire(t), await kafka.admin(t)];
  await wire.produce(topic, stamped(10, 20, 30));
  await wire.produce(topic, stamped(25), { partition: 1 });
  const offsets = await admin.fetchTopicOffsetsByTimestamp(topic, BASE_MS + 15);
  t.strictSame(
    offsets.sort((a, b) => a.partition - b.partition).map(({ offset }) => offset),
    ['1', '0'],
  );
});

t.test('an empty partition has no match, and a missing one is an error', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  t.hasStrict(await wire.listOffset(topic, 0), NO_MATCH);
  t.equal((await wire.listOffset(topic, LATEST, { partition: 1 })).errorCode, Code.UnknownTopicOrPartition);
});
