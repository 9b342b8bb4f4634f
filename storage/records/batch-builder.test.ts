import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import fc from 'fast-check';
import t from 'tap';
import { stampBatch } from './batch.ts';
import { buildBatch } from './batch-builder.ts';
import { validateBatch } from './batch-validation.ts';
import { readAnyRecords, readRecords } from './record-reader.ts';
import { anyRecords, compressed, ENCODINGS, plainRecord } from './test-support/batches.ts';

const require = createRequire(import.meta.url);
const Decoder = require('kafkajs/src/protocol/decoder');
const decodeWithKafkajs = require('kafkajs/src/protocol/recordBatch/v0/decoder');
const { RecordBatch } = require('kafkajs/src/protocol/recordBatch/v0');
const Record = require('kafkajs/src/protocol/recordBatch/record/v0');

const RUNS = { seed: 1, numRuns: 150 };
const record = (more) => ({ timestampMs: 1000, key: null, value: null, headers: [], ...more });

/** kafkajs keeps headers in an object, so their names must be distinct and harmless there. */
const kafkajsRecords = anyRecords.map((records) =>
  records.map((one) => ({
    ...one,
    headers: one.headers.map(({ name, value }, at) => ({ name: `h${at}${name}`, value })),
  })),
);
const headerObject = (headers) => Object.fromEntries(headers.map(({ name, value }) => [name, value]));

async function encodeWithKafkajs(records, compression) {
  const firstTimestamp = records[0].timestampMs;
  const encoded = records.map(({ timestampMs, key, value, headers }, offsetDelta) =>
    Record({ offsetDelta, timestampDelta: timestampMs - firstTimestamp, key, value, headers: headerObject(headers) }),
  );
  const maxTimestamp = Math.max(...records.map(({ timestampMs }) => timestampMs));
  const noProducer = { partitionLeaderEpoch: -1, producerEpoch: -1, firstSequence: -1 };
  const header = { compression, firstTimestamp, maxTimestamp, lastOffsetDelta: records.length - 1, ...noProducer };
  return (await RecordBatch({ ...header, records: encoded })).buffer;
}

const holds = (t, arbitrary, check) => t.resolves(fc.assert(fc.asyncProperty(arbitrary, check), RUNS));
const copies = (records) => records.map((one) => ({ ...one, headers: one.headers.map((header) => ({ ...header })) }));

t.test('any records come back as they went in, from a batch that validates untouched', (t) =>
  holds(t, anyRecords, async (records) => {
    const batch = buildBatch(records);
    assert.equal(validateBatch(batch, {}), undefined);
    assert.deepEqual(batch, buildBatch(records));
    assert.deepEqual(readRecords(batch).map(plainRecord), copies(records));
  }),
);

t.test('kafkajs decodes what is built', (t) =>
  holds(t, kafkajsRecords, async (records) => {
    const decoded = await decodeWithKafkajs(new Decoder(buildBatch(records)));
    assert.deepEqual(
      decoded.records.map(({ offset, timestamp, key, value, headers }) => [offset, timestamp, key, value, headers]),
      records.map((one, at) => [`${at}`, `${one.timestampMs}`, one.key, one.value, headerObject(one.headers)]),
    );
  }),
);

t.test('kafkajs encodes the same bytes, and its gzip batches are read', (t) =>
  holds(t, kafkajsRecords, async (all) => {
    // kafkajs cannot encode a header whose value is null.
    const records = all.map((one) => ({ ...one, headers: one.headers.filter(({ value }) => value !== null) }));
    assert.deepEqual(buildBatch(records), await encodeWithKafkajs(records, 0));
    const zipped = await encodeWithKafkajs(records, 1);
    await validateBatch(zipped, {});
    assert.deepEqual((await readAnyRecords(zipped)).map(plainRecord), records);
  }),
);

t.test('a value in parts is joined', async (t) => {
  const parts = [Buffer.alloc(20_000, 'a'), Buffer.alloc(0), Buffer.from('b')];
  t.strictSame(buildBatch([record({ value: parts })]), buildBatch([record({ value: Buffer.concat(parts) })]));
  t.strictSame(readRecords(buildBatch([record({ value: [] })]))[0].value, Buffer.alloc(0));
});

t.test('offsets count from the stamped base', async (t) => {
  const batch = buildBatch([record(), record()]);
  stampBatch(batch, 2 ** 40, 3);
  t.strictSame(
    readRecords(batch).map(({ offset }) => offset),
    [2 ** 40, 2 ** 40 + 1],
  );
});

t.test('header() finds the first of a name, and tells null from missing', async (t) => {
  const pairs = [
    ['xb', 'a'],
    ['ab', 'first'],
    ['ab', 'second'],
    ['n', null],
  ];
  const headers = pairs.map(([name, text]) => ({ name, value: text && Buffer.from(text) }));
  const [stored] = readRecords(buildBatch([record({ headers })]));
  t.equal(stored.header(Buffer.from('ab')).toString(), 'first');
  t.equal(stored.header(Buffer.from('n')), null);
  t.equal(stored.header(Buffer.from('a')), undefined);
});

t.test('more and longer header names than are cached stay exact', async (t) => {
  const headers = Array.from({ length: 3000 }, (_, at) => ({ name: `${at}`.padEnd(at % 400, 'é'), value: null }));
  t.strictSame(readRecords(buildBatch([record({ headers })]))[0].headers(), headers);
});

t.test('misuse is refused', async (t) => {
  t.throws(() => buildBatch([]), RangeError);
  t.throws(() => buildBatch([record(), record({ timestampMs: 0.5 })]), RangeError);
  t.throws(() => readRecords(compressed(buildBatch([record()]), ENCODINGS[0])), /readAnyRecords/);
});
