import { randomBytes } from 'node:crypto';
import kafkajs from 'kafkajs';
import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { range } from '../support/target.ts';
import { Code } from './test-support/error-codes.ts';
import { useKafka } from './test-support/fixture.ts';
import { encodeRequest, LATEST, only, produceFields, values } from './test-support/wire.ts';

const { GZIP } = kafkajs.CompressionTypes;
const kafka = await useKafka(t);

t.test('keys, values, headers and timestamps come back as sent', async (t) => {
  const topic = await kafka.topic(t);
  const everyByte = Buffer.from(range(256));
  const empty = Buffer.alloc(0);
  const headers = { text: Buffer.from('größe'), bytes: everyByte, empty, twice: [Buffer.from('1'), Buffer.from('2')] };
  const sent = [
    { key: everyByte, value: everyByte, headers, timestamp: String(Date.now() - 5000) },
    { key: null, value: empty, headers: {}, timestamp: String(Date.now() - 9000) },
    { key: empty, value: null, headers: {}, timestamp: String(Date.now()) },
  ];
  await (await kafka.producer(t)).send({ topic, messages: sent });

  const reader = await kafka.consume(t, [topic]);
  await reader.received(3);
  t.strictSame(
    reader.messages.map(({ key, value, headers, timestamp }) => ({ key, value, headers, timestamp })),
    sent,
  );
  t.strictSame(
    reader.messages.map(({ offset }) => offset),
    ['0', '1', '2'],
  );
});

t.test('offsets count up from 0 in each partition', async (t) => {
  const wire = await kafka.wire(t);
  const topic = await kafka.topic(t, 2);
  const first = { partition: 0, errorCode: Code.None, baseOffset: '0', logAppendTime: '-1', logStartOffset: '0' };
  t.strictSame(await wire.produce(topic, ['a', 'b', 'c']), first);
  t.equal((await wire.produce(topic, ['d'], { acks: 1 })).baseOffset, '3');
  t.equal((await wire.produce(topic, ['e'], { partition: 1 })).baseOffset, '0');
});

for (const acks of [0, 1, -1]) {
  t.test(`a producer with acks=${acks} delivers in order`, async (t) => {
    const [topic, producer, wire] = [await kafka.topic(t), await kafka.producer(t), await kafka.wire(t)];
    const sent = range(20).map(String);
    for (const value of sent) await producer.send({ topic, acks, messages: [{ value }] });
    await eventually(async () => (await wire.listOffset(topic, LATEST)).offset === '20', 'every message');
    t.strictSame(values(await wire.fetch(topic)), sent);
  });
}

t.test('acks=0 gets no reply and holds up no later one', async (t) => {
  const topic = await kafka.topic(t);
  const wire = await kafka.leaderWire(t, topic);
  wire.socket.write(await encodeRequest('produce', produceFields(topic, ['quiet'], { acks: 0 })));
  t.equal((await wire.produce(topic, ['answered'])).baseOffset, '1');
});

t.test('a failure under acks=0 closes the connection', async (t) => {
  const wire = await kafka.wire(t);
  wire.socket.write(await encodeRequest('produce', produceFields(kafka.topicName(t), ['lost'], { acks: 0 })));
  t.equal((await wire.socket.closed()).length, 0);
});

t.test('other acks are refused', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  t.equal((await wire.produce(topic, ['refused'], { acks: 2 })).errorCode, Code.InvalidRequiredAcks);
  t.equal((await wire.produce(topic, ['kept'])).baseOffset, '0');
});

t.test('pipelined requests are appended in the order sent, compressed or not', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  const sent = range(60).map(String);
  const options = (index: number) => ({ acks: index % 2 ? 1 : -1, compression: index % 3 ? 0 : GZIP });
  const replies = await Promise.all(sent.map((value, index) => wire.produce(topic, [value], options(index))));
  t.strictSame(
    replies.map(({ baseOffset }) => baseOffset),
    sent,
  );
  t.strictSame(values(await wire.fetch(topic)), sent);
});

t.test('each of several concurrent producers finds its messages at the offsets it was told', async (t) => {
  const topic = await kafka.topic(t);
  const expected: string[] = [];
  const write = async (writer: number) => {
    const wire = await kafka.wire(t);
    for (const index of range(25)) {
      const value = `${writer}:${index}`;
      expected[Number((await wire.produce(topic, [value])).baseOffset)] = value;
    }
  };
  await Promise.all(range(4).map(write));
  t.equal(expected.length, 100);
  t.strictSame(values(await (await kafka.wire(t)).fetch(topic)), expected);
});

t.test('one request reaches several topics and partitions', async (t) => {
  const [first, second, wire] = [await kafka.topic(t, 2), await kafka.topic(t), await kafka.wire(t)];
  await (await kafka.producer(t)).sendBatch({
    topicMessages: [
      { topic: first, messages: range(2).map((partition) => ({ partition, value: `first ${partition}` })) },
      { topic: second, messages: [{ value: 'second' }] },
    ],
  });
  t.strictSame(values(await wire.fetch(first)), ['first 0']);
  t.strictSame(values(await wire.fetch(first, { partition: 1 })), ['first 1']);
  t.strictSame(values(await wire.fetch(second)), ['second']);
});

t.test('a missing partition fails alone', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  const partitions = [-1, 0, 1].map((partition) => ({ partition, messages: [{ value: `to ${partition}` }] }));
  const reply = await wire.call('produce', { acks: -1, timeout: 20_000, topicData: [{ topic, partitions }] });
  t.hasStrict(
    only(reply.topics).partitions.sort((a, b) => a.partition - b.partition),
    [
      { partition: -1, errorCode: Code.UnknownTopicOrPartition, baseOffset: '-1' },
      { partition: 0, errorCode: Code.None, baseOffset: '0' },
      { partition: 1, errorCode: Code.UnknownTopicOrPartition, baseOffset: '-1' },
    ],
  );
  t.strictSame(values(await wire.fetch(topic)), ['to 0']);
});

t.test('a gzip batch is stored compressed, so it may expand past the size limit', async (t) => {
  const topic = await kafka.topic(t);
  const sent = range(30).map((index) => String(index).padEnd(100_000, '.'));
  await (await kafka.producer(t)).send({ topic, compression: GZIP, messages: sent.map((value) => ({ value })) });
  const received = await (await kafka.consume(t, [topic])).received(30);
  t.ok(received.join() === sent.join());
});

t.test('a message just under 1 MiB is kept and one above is refused', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  const large = randomBytes(1024 * 1024 - 100);
  t.equal((await wire.produce(topic, [{ value: randomBytes(1024 * 1024) }])).errorCode, Code.MessageTooLarge);
  t.equal((await wire.produce(topic, [{ value: large }])).baseOffset, '0');
  t.ok(only((await wire.fetch(topic)).messages).value?.equals(large));
});

t.test('max.message.bytes moves that limit either way', async (t) => {
  const wire = await kafka.wire(t);
  const tight = await kafka.topic(t, 1, { 'max.message.bytes': '1000' });
  t.equal((await wire.produce(tight, ['x'.repeat(1000)])).errorCode, Code.MessageTooLarge);
  t.equal((await wire.produce(tight, ['x'.repeat(900)])).errorCode, Code.None);

  const roomy = await kafka.topic(t, 1, { 'max.message.bytes': '7000000' });
  const large = randomBytes(6_000_000);
  t.equal((await wire.produce(roomy, [{ value: large }])).errorCode, Code.None);
  t.ok(only((await wire.fetch(roomy)).messages).value?.equals(large));
});
