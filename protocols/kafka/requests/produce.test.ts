import { randomBytes } from 'node:crypto';
import t from 'tap';
import { BatchAttribute, BatchField, Codec, maxTimestampOf, writeInt64 } from '../../../storage/records/batch.ts';
import { compressed, ENCODINGS, withSection } from '../../../storage/records/test-support/batches.ts';
import { ErrorCode } from '../error-codes.ts';
import {
  batchOf,
  edited,
  fromProducer,
  kafkaFor,
  onlyOnHeadrace,
  produceRequest,
  uniqueName,
  valuesIn,
  versionsOf,
} from '../test-support/kafka-fixture.ts';
import { InitProducerId } from './init-producer-id.ts';
import { Produce } from './produce.ts';

const connect = await kafkaFor(t);
const kafka = await connect();
const encoding = (codec) => ENCODINGS.find((candidate) => candidate.codec === codec);
const withAttribute = (batch, bit) => edited(batch, (copy) => copy.writeUInt16BE(bit, BatchField.attributes));
/** One message of format 1, with a null key and the value "x". */
const LEGACY_MESSAGE = Buffer.from('000000000000000000000017a6e3a4ad01000000000000000001ffffffff0000000178', 'hex');

t.test('every version appends, with acks 1 and all', async (t) => {
  const topic = await kafka.createTopic();
  let baseOffset = 0;
  for (const version of versionsOf(Produce, 3)) {
    for (const acks of [1, -1]) {
      const response = await kafka.produce(topic, batchOf('a', 'b'), { version, acks });
      t.has(response, { errorCode: 0, baseOffset, logAppendTimeMs: -1, logStartOffset: version < 5 ? -1 : 0 });
      baseOffset += 2;
    }
  }
});

t.test('a batch in any codec is stored as it was sent', async (t) => {
  for (const encoding of ENCODINGS) {
    const topic = await kafka.createTopic();
    const batch = compressed(batchOf('one', 'two'), encoding);
    t.has(await kafka.produce(topic, batch), { errorCode: 0 }, encoding.name);
    t.same((await kafka.fetch(topic)).records.subarray(BatchField.magic), batch.subarray(BatchField.magic));
  }
});

t.test('pipelined requests of many compressed batches keep their order, and lose only the bad ones', async (t) => {
  const numPartitions = 70;
  const topic = await kafka.createTopic({ numPartitions });
  const isBad = (round, index) => round === 1 && index % 33 === 0;
  const send = (round) => {
    const partitionData = Array.from({ length: numPartitions }, (_, index) => {
      const { codec, compress } = encoding(index % 2 ? Codec.lz4 : Codec.zstd);
      const plain = batchOf(randomBytes(round === 2 ? 1 : 1000).toString('hex'));
      const section = plain.subarray(61, isBad(round, index) ? -1 : undefined);
      return { index, records: withSection(plain, compress(section), codec) };
    });
    return kafka.send(Produce, 9, { acks: -1, timeoutMs: 30_000, topicData: [{ ...topic, partitionData }] });
  };
  for (const [round, { responses }] of (await Promise.all([0, 1, 2].map(send))).entries()) {
    const expected = Array.from({ length: numPartitions }, (_, index) => {
      if (isBad(round, index)) return { errorCode: ErrorCode.InvalidRecord };
      return { errorCode: 0, baseOffset: isBad(round - 1, index) ? round - 1 : round };
    });
    t.has(responses[0].partitionResponses, expected);
  }
});

t.test('one request is answered partition by partition', async (t) => {
  const topic = await kafka.createTopic({ numPartitions: 2 });
  const missing = uniqueName();
  const partitionData = (...indexes) => indexes.map((index) => ({ index, records: batchOf('x') }));
  const topicData = [
    { name: missing, partitionData: partitionData(0) },
    { ...topic, partitionData: partitionData(0, 1, 2) },
  ];
  const { responses } = await kafka.send(Produce, 9, { acks: -1, timeoutMs: 30_000, topicData });
  const codesOf = (name) =>
    Object.fromEntries(responses.find((r) => r.name === name).partitionResponses.map((p) => [p.index, p.errorCode]));
  t.same(codesOf(missing), { 0: ErrorCode.UnknownTopicOrPartition });
  t.same(codesOf(topic.name), { 0: 0, 1: 0, 2: ErrorCode.UnknownTopicOrPartition });
});

t.test('a refused batch gets its error and stores nothing', async (t) => {
  const topic = await kafka.createTopic({ configs: { 'max.message.bytes': '1000' } });
  const damaged = batchOf('x');
  damaged[damaged.length - 2] ^= 1;
  const cases = [
    ['a wrong checksum', damaged, 'CorruptMessage'],
    ['two batches', Buffer.concat([batchOf('x'), batchOf('y')]), 'InvalidRecord'],
    ['no batch', Buffer.alloc(0), 'InvalidRecord'],
    ['part of a header', batchOf('x').subarray(0, 30), 'InvalidRecord'],
    ['part of a batch', batchOf('some value').subarray(0, -3), 'InvalidRecord'],
    ['an old format', LEGACY_MESSAGE, 'InvalidRecord'],
    ['a control batch', withAttribute(batchOf('x'), BatchAttribute.control), 'InvalidRecord'],
    ['a wrong count', edited(batchOf('x'), (copy) => copy.writeInt32BE(2, BatchField.recordCount)), 'InvalidRecord'],
    ['over max.message.bytes', batchOf('x'.repeat(1000)), 'MessageTooLarge'],
    ['two hours ahead', batchOf({ timestampMs: Date.now() + 7_200_000 }), 'InvalidTimestamp'],
    ['zstd before v7', compressed(batchOf('x'), encoding(Codec.zstd)), 'UnsupportedCompressionType', { version: 6 }],
    ['acks=2', batchOf('x'), 'InvalidRequiredAcks', { acks: 2 }],
    ['a negative partition', batchOf('x'), 'UnknownTopicOrPartition', { index: -1 }],
    [
      'a transactional batch without a transactional id',
      withAttribute(fromProducer(batchOf('x'), 7, 0), BatchAttribute.transactional),
      'TransactionalIdAuthorizationFailed',
    ],
  ];
  for (const [name, records, error, fields] of cases) {
    t.has(await kafka.produce(topic, records, fields), { errorCode: ErrorCode[error], baseOffset: -1 }, name);
  }
  t.has(await kafka.listOffset(topic, -1), { offset: 0 });
});

t.test('what Kafka has no answer for is refused too', onlyOnHeadrace('it fails or disconnects'), async (t) => {
  const topic = await kafka.createTopic();
  t.has(await kafka.produce(topic, null), { errorCode: ErrorCode.InvalidRecord });
  const garbage = withSection(batchOf('x'), Buffer.from('not gzip'), Codec.gzip);
  t.has(await kafka.produce(topic, garbage), { errorCode: ErrorCode.CorruptMessage });
  for (const version of [0, 1, 2]) {
    t.has(await kafka.produce(topic, LEGACY_MESSAGE, { version }), {
      errorCode: ErrorCode.UnsupportedForMessageFormat,
    });
  }
});

t.test('topic configs govern keys and timestamps', async (t) => {
  const compacted = await kafka.createTopic({ configs: { 'cleanup.policy': 'compact' } });
  t.has(await kafka.produce(compacted, batchOf('keyless')), { errorCode: ErrorCode.InvalidRecord });
  t.has(await kafka.produce(compacted, batchOf({ key: 'k' })), { errorCode: 0 });

  const lenient = await kafka.createTopic({ configs: { 'message.timestamp.after.max.ms': '9223372036854775807' } });
  t.has(await kafka.produce(lenient, batchOf({ timestampMs: Date.now() * 2 })), { errorCode: 0 });

  const stamped = await kafka.createTopic({ configs: { 'message.timestamp.type': 'LogAppendTime' } });
  const beforeMs = Date.now();
  const { logAppendTimeMs } = await kafka.produce(stamped, batchOf({ timestampMs: 5 }));
  t.ok(logAppendTimeMs >= beforeMs && logAppendTimeMs <= Date.now());
  t.equal(maxTimestampOf((await kafka.fetch(stamped)).records), logAppendTimeMs);
});

t.test("a batch's largest timestamp is taken from its records", async (t) => {
  const topic = await kafka.createTopic();
  const batch = batchOf({ timestampMs: 900 }, { timestampMs: 1000 });
  await kafka.produce(
    topic,
    edited(batch, (copy) => writeInt64(copy, -1, BatchField.maxTimestamp)),
  );
  t.has(await kafka.listOffset(topic, 950), { offset: 1, timestamp: 1000 });
});

t.test('acks=0 gets no response, and holds up none', async (t) => {
  const topic = await kafka.createTopic();
  kafka.client.sendOneWay(Produce, 9, produceRequest(topic, batchOf('quiet'), { acks: 0 }));
  t.has(await kafka.produce(topic, batchOf('loud')), { baseOffset: 1 });
});

t.test('a failure with acks=0 closes the connection', async (t) => {
  const { client } = await connect();
  client.sendOneWay(Produce, 9, produceRequest({ name: uniqueName() }, batchOf('x'), { acks: 0 }));
  await t.resolves(client.closed);
});

t.test('acks=0 batches are kept when the producer leaves straight after sending', async (t) => {
  const topic = await kafka.createTopic();
  const { client } = await connect();
  const request = produceRequest(topic, compressed(batchOf('x'), encoding(Codec.gzip)), { acks: 0 });
  for (let sent = 0; sent < 50; sent++) client.sendOneWay(Produce, 9, request);
  client.socket.end();
  const minBytes = 50 * request.topicData[0].partitionData[0].records.length;
  t.has(await kafka.fetch(topic, {}, { minBytes, maxWaitMs: 20_000 }), { highWatermark: 50 });
});

t.test('pipelined batches keep their order across codecs, and a later request sees them all', async (t) => {
  const topic = await kafka.createTopic();
  const values = Array.from({ length: 200 }, (_, index) => `${index}`.repeat(index % 7 === 0 ? 2000 : 1));
  const batches = values.map((value, index) =>
    index % 2 ? batchOf(value) : compressed(batchOf(value), ENCODINGS[(index / 2) % ENCODINGS.length]),
  );
  const appends = batches.map((batch) => kafka.produce(topic, batch));
  const end = kafka.listOffset(topic, -1);
  t.same(
    (await Promise.all(appends)).map(({ baseOffset }) => baseOffset),
    [...values.keys()],
  );
  t.has(await end, { offset: 200 });
  t.same(await valuesIn(await kafka.fetch(topic)), values);
});

t.test('every version of InitProducerId gives a new id', async (t) => {
  const responses = [];
  for (const version of versionsOf(InitProducerId)) responses.push(await kafka.initProducerId({ version }));
  responses.push(await kafka.initProducerId({ producerId: responses[0].producerId, producerEpoch: 0 }));
  for (const response of responses) t.has(response, { errorCode: 0, producerEpoch: 0 });
  t.equal(new Set(responses.map(({ producerId }) => producerId)).size, responses.length);
  t.has(await kafka.initProducerId({ transactionalId: '' }), { errorCode: ErrorCode.InvalidRequest, producerId: -1 });
  t.has(await kafka.initProducerId({ producerId: 1 }), { errorCode: ErrorCode.InvalidRequest });
});

t.test('an idempotent producer is held to its sequence and epoch', async (t) => {
  const topic = await kafka.createTopic();
  const { producerId } = await kafka.initProducerId();
  const send = (sequence, epoch) => kafka.produce(topic, fromProducer(batchOf('x'), producerId, sequence, epoch));
  await kafka.produce(topic, batchOf('first'));
  t.has(await send(2 ** 31 - 2), { errorCode: 0, baseOffset: 1 }, 'an unknown producer may start anywhere');
  for (const sequence of [2 ** 31 - 1, 0, 1, 2]) t.has(await send(sequence), { errorCode: 0 }, 'sequences wrap');
  t.has(await send(2 ** 31 - 2), { errorCode: 0, baseOffset: 1 }, 'the fifth-last batch is still known');
  t.has(await send(4), { errorCode: ErrorCode.OutOfOrderSequenceNumber });
  t.has(await send(3, 1), { errorCode: ErrorCode.OutOfOrderSequenceNumber }, 'a new epoch starts at 0');
  t.has(await send(0, 1), { errorCode: 0, baseOffset: 6 });
  t.has(await send(3, 0), { errorCode: ErrorCode.InvalidProducerEpoch });
});

t.test('a batch with no producer id is never taken for a repeat', async (t) => {
  const topic = await kafka.createTopic();
  const batch = fromProducer(batchOf('x'), -1, 0, 0);
  t.has([await kafka.produce(topic, batch), await kafka.produce(topic, batch)], [{ baseOffset: 0 }, { baseOffset: 1 }]);
});

t.test("a producer's log-append-time mark is cleared, unless the topic stamps that time itself", async (t) => {
  const batch = batchOf({ timestampMs: 900 });
  const marked = withAttribute(batch, BatchAttribute.logAppendTime);
  const topic = await kafka.createTopic();
  t.has(await kafka.produce(topic, marked), { errorCode: 0 });
  t.strictSame((await kafka.fetch(topic)).records.subarray(BatchField.magic), batch.subarray(BatchField.magic));
  const stamped = await kafka.createTopic({ configs: { 'message.timestamp.type': 'LogAppendTime' } });
  t.has(await kafka.produce(stamped, marked), { errorCode: ErrorCode.InvalidTimestamp });
});

t.test('a batch must start at offset 0', async (t) => {
  const batch = edited(batchOf('a'), (copy) => writeInt64(copy, 5, BatchField.baseOffset));
  t.has(await kafka.produce(await kafka.createTopic(), batch), { errorCode: ErrorCode.InvalidRecord });
});
