import fc from 'fast-check';
import t from 'tap';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { readRecords } from '../../../storage/records/record-reader.ts';
import { decodeContent, packBatch, unpackBatch } from '../wire/frames.ts';
import { DETAILS_HEADER, Details } from './details.ts';
import { batchContent, describeRecord, isWholeBatch, recordContent } from './from-records.ts';
import { toRecords } from './to-records.ts';

const RUNS = { seed: 20_261, numRuns: 300 };
const ORIGIN = 7;
const text = (value: string) => Buffer.from(value);

const bytes = fc.uint8Array({ maxLength: 12 }).map((array) => Buffer.from(array));
const id = fc.bigInt(0n, 2n ** 63n - 1n);
const name = fc.oneof(fc.string({ unit: 'grapheme', maxLength: 5 }), fc.constant(DETAILS_HEADER));
const keyed = fc.oneof(
  fc.constant({}),
  fc.constant({ nullPartitionKey: true }),
  bytes.map((partitionKey) => ({ partitionKey })),
  fc
    .oneof(
      bytes,
      bytes.map((key) => text(key.toString('base64'))),
    )
    .map((partitionKey) => ({ partitionKey, partitionKeyIsBase64: true })),
);
const optionals = (model) => fc.record(model, { requiredKeys: [] });
const message = fc
  .tuple(
    keyed,
    optionals({
      properties: fc.array(fc.record({ name, value: bytes }), { minLength: 1, maxLength: 3 }),
      eventTime: id,
      orderingKey: bytes,
      sequenceId: id,
    }),
    fc.option(bytes),
  )
  .map(([key, rest, value]) => ({
    metadata: { ...key, ...rest, ...(value ? {} : { nullValue: true }) },
    payload: value ?? Buffer.of(),
  }));
const outer = fc.record(
  {
    producerName: name,
    sequenceId: id,
    publishTime: fc.constantFrom(1000, 0, -1, 2 ** 52),
    schemaVersion: bytes,
    deliverAtTime: fc.maxSafeInteger(),
  },
  { requiredKeys: ['producerName', 'sequenceId', 'publishTime'] },
);

const stored = (records) => readRecords(buildBatch(records)).map((record) => describeRecord(record, ORIGIN));
const store = (metadata, payload) =>
  stored(toRecords({ metadata, payload }, { origin: ORIGIN, timestampMs: 1000, previousSequenceId: -1n }).records);
const canonical = (value) =>
  JSON.stringify(value, (_, item) => {
    if (typeof item === 'bigint') return `${item}n`;
    return item && typeof item === 'object' && !Array.isArray(item)
      ? Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))
      : item;
  });

t.test('a lone message comes back exact', async (t) => {
  const isSentAlone = ({ metadata, payload }) => payload.length > 0 || metadata.nullValue || metadata.properties;
  const property = fc.property(
    outer,
    message.filter((sent) => !!isSentAlone(sent)),
    (head, { metadata: own, payload }) => {
      const metadata = { ...own, ...head, uncompressedSize: payload.length };
      return canonical(decodeContent(recordContent(store(metadata, payload)[0]))) === canonical({ metadata, payload });
    },
  );
  t.doesNotThrow(() => fc.assert(property, RUNS));
});

t.test('a batch comes back exact', async (t) => {
  const property = fc.property(
    outer,
    keyed,
    id,
    fc.array(message, { minLength: 1, maxLength: 5 }),
    (head, key, highestSequenceId, messages) => {
      const payload = packBatch(
        messages.map(({ metadata, payload }) => ({ metadata: { ...metadata, payloadSize: payload.length }, payload })),
      );
      const { nullPartitionKey: _, ...outerKey } = key;
      const metadata = {
        ...head,
        ...outerKey,
        highestSequenceId,
        numMessagesInBatch: messages.length,
        uncompressedSize: payload.length,
      };
      const records = store(metadata, payload);
      return (
        isWholeBatch(records) && canonical(decodeContent(batchContent(records))) === canonical({ metadata, payload })
      );
    },
  );
  t.doesNotThrow(() => fc.assert(property, RUNS));
});

t.test('a chunk is stored as it came', async (t) => {
  const chunk = { uuid: 'u', chunkId: 1, numChunks: 3, totalChunkedSize: 9, compression: 1, uncompressedSize: 99 };
  const metadata = { producerName: 'p', sequenceId: 1n, publishTime: 1000, ...chunk };
  t.strictSame(decodeContent(recordContent(store(metadata, text('abc'))[0])), { metadata, payload: text('abc') });
});

t.test("another protocol's record becomes text where clients need text", async (t) => {
  const headers = [
    ['twice', text('1')],
    ['twice', text('2')],
    ['null', null],
    ['binary', Buffer.of(255)],
  ].map(([name, value]) => ({ name, value }));
  const [record, empty] = stored([
    { timestampMs: -1, key: Buffer.of(255), value: null, headers },
    { timestampMs: 5, key: null, value: Buffer.of(), headers: [] },
  ]);
  t.strictSame(decodeContent(recordContent(record)).metadata, {
    producerName: 'headrace',
    sequenceId: 0n,
    publishTime: 0,
    properties: [
      { name: 'twice', value: text('2') },
      { name: 'null', value: text('') },
      { name: 'binary', value: text('/w==') },
    ],
    partitionKey: text('/w=='),
    partitionKeyIsBase64: true,
    uncompressedSize: 0,
    nullValue: true,
  });
  const { metadata, payload } = decodeContent(recordContent(empty));
  t.strictSame(unpackBatch(payload, metadata.numMessagesInBatch), [
    { metadata: { payloadSize: 0, sequenceId: 1n }, payload: Buffer.of() },
  ]);
});

t.test('a reserved header counts only if it is valid and was written for this partition', async (t) => {
  const valid = { origin: ORIGIN, producerName: 'p' };
  const detailsOf = (value) =>
    stored([{ timestampMs: 0, key: null, value: null, headers: [{ name: DETAILS_HEADER, value }] }])[0].details;
  t.strictSame(detailsOf(Details.encode(valid)), valid);
  const forged = [
    { origin: ORIGIN + 1 },
    { batchIndex: -1 },
    { batchIndex: 0, batch: { size: 2 ** 30, sequenceId: 0n } },
    { chunk: { uuid: 'u', id: 2, count: 2, totalBytes: 1 } },
  ].map((change) => Details.encode({ ...valid, ...change }));
  for (const value of [null, text('rubbish'), ...forged]) t.equal(detailsOf(value), undefined);
});
