import fc from 'fast-check';
import t from 'tap';
import { ByteSpan } from '../../../storage/byte-span.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { readRecords } from '../../../storage/records/record-reader.ts';
import { textField } from '../wire/field-value.ts';
import { checkProperties, encodeProperties } from '../wire/properties.ts';
import { contentFromHeaders } from './record-to-content.ts';
import { PROPERTY_HEADERS } from './reserved-headers.ts';
import { BY_ROUTING_KEY, parseKeyRule } from './topic-key.ts';
import { TopicMapping, transcodeToRecord } from './topic-mapping.ts';
import { transcodeToContent } from './transcode-to-content.ts';

const NOW_MS = 1_700_000_000_500;
const BODY = Buffer.from('body');
const mapping = new TopicMapping(Buffer.from('secret'), 'topic');

const shortString = (text) => Buffer.concat([Buffer.of(Buffer.byteLength(text)), Buffer.from(text)]);
const messageOf = (properties, key = 'key') => ({
  address: Buffer.concat([shortString('shop'), shortString(key)]),
  properties: encodeProperties(properties),
  body: BODY,
});
/** Amid other bytes, as in a socket's chunk. */
const spanOf = (bytes) => new ByteSpan(ByteSpan.of(Buffer.concat([BODY, bytes, BODY])).area, 4, 4 + bytes.length);
const transcode = ({ address, properties }, rule = BY_ROUTING_KEY, body = spanOf(BODY)) =>
  transcodeToRecord(
    { addressSpan: spanOf(address), propertySpan: spanOf(properties), body, bodyBytes: 4 },
    rule,
    NOW_MS,
  );
const stored = (record) => readRecords(buildBatch([record]))[0];
const bytesOf = ({ address, properties, body }) =>
  [address, properties, body].map((part) => part.toString('hex')).join();

const text = fc.oneof(fc.string({ maxLength: 3 }), fc.string({ unit: 'binary', maxLength: 40 }));
const bytes = fc.uint8Array({ maxLength: 80 }).map((array) => Buffer.from(array));
const typed = (type, value) => fc.record({ type: fc.constant(type), value });
const integer = (type, min, max) => typed(type, fc.bigInt(BigInt(min), BigInt(max)).map(Number));
const field = fc.oneof(
  text.map(textField),
  typed('x', bytes),
  typed('t', fc.boolean()),
  typed('V', fc.constant(null)),
  ...[integer('b', -128, 127), integer('B', 0, 255), integer('s', -32_768, 32_767), integer('u', 0, 65_535)],
  ...[integer('I', -(2 ** 31), 2 ** 31 - 1), integer('i', 0, 2 ** 32 - 1)],
  typed('l', fc.bigInt(1n - 10n ** 15n, 10n ** 15n - 1n)),
  typed('T', fc.bigInt(0n, 2n ** 37n)),
);
const TEXTS = ['contentType', 'contentEncoding', 'correlationId', 'replyTo', 'messageId', 'type', 'appId', 'clusterId'];
const ordinaryProperties = fc.record(
  {
    ...Object.fromEntries(TEXTS.map((name) => [name, text])),
    headers: fc.array(fc.tuple(text, field), { maxLength: 5 }).map((entries) => new Map(entries)),
    deliveryMode: fc.constantFrom(1, 2),
    priority: fc.nat(255),
    expiration: fc.nat().map(String),
    timestamp: fc.bigInt(0n, 2n ** 37n),
  },
  { requiredKeys: [] },
);
const anyRule = fc.constantFrom('routing-key', 'message-id', 'none', 'header:a').map((rule) => parseKeyRule(rule));
const damage = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(0, 0x2c, 0x2d, 0x30, 0x61))), {
  minLength: 1,
  maxLength: 2,
});

/** Runs a property whose predicate returns undefined for a case that was not transcoded, and counts both kinds. */
function agrees(t, arbitraries, predicate): void {
  const counts = { transcoded: 0, passedOn: 0 };
  const property = fc.property(...arbitraries, (...values) => {
    const verdict = predicate(...values);
    counts[verdict === undefined ? 'passedOn' : 'transcoded']++;
    return verdict ?? true;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 2000 }));
  t.ok(counts.transcoded > 200 && counts.passedOn > 200, JSON.stringify(counts));
}

function readsAlike(record): boolean | undefined {
  const view = stored(record);
  const content = transcodeToContent(view);
  return content && bytesOf(content) === bytesOf(contentFromHeaders({ ...record, headers: view.headers() }));
}

t.test('an ordinary message is transcoded both ways, to the bytes that the mapping gives', async (t) => {
  const property = fc.property(ordinaryProperties, text, anyRule, (properties, key, rule) => {
    const message = messageOf(properties, key);
    const record = transcode(message, rule);
    const isSame = buildBatch([record]).equals(buildBatch([mapping.toRecord(message, rule, NOW_MS)]));
    return (
      isSame &&
      readsAlike(mapping.toRecord(message, rule, NOW_MS)) === true &&
      bytesOf(transcodeToContent(stored(record))) === bytesOf(message)
    );
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 1000 }));
});

t.test('a transcoded record reads as any other, with its body in parts too', async (t) => {
  const message = messageOf({ headers: new Map([['a', { type: 'V', value: null }]]), priority: 3 });
  const record = transcode(message, BY_ROUTING_KEY, [BODY.subarray(0, 1), BODY.subarray(1)]);
  const { timestampMs, key, value, headers } = record;
  const expected = buildBatch([mapping.toRecord(message, BY_ROUTING_KEY, NOW_MS)]);
  t.same([buildBatch([record]), buildBatch([{ timestampMs, key, value, headers }])], [expected, expected]);
});

t.test('whatever a publisher may send is transcoded as it would be mapped, or not at all', async (t) => {
  agrees(t, [ordinaryProperties, fc.oneof(text, text, bytes), damage], (properties, key, edits) => {
    const message = messageOf(properties, key);
    for (const [at, byte] of edits) message.properties[at % message.properties.length] = byte;
    try {
      checkProperties(message.properties);
    } catch {
      return true;
    }
    const record = transcode(message);
    return record && buildBatch([record]).equals(buildBatch([mapping.toRecord(message, BY_ROUTING_KEY, NOW_MS)]));
  });
});

t.test('what needs a seal or an escape is left to the mapping', async (t) => {
  const table = (...names) => ({ headers: new Map(names.map((name) => [name, textField('')])) });
  const repeated = messageOf(table('a', 'b'));
  repeated.properties[repeated.properties.indexOf('b')] = 0x61;
  const messages = {
    'a user': messageOf({ userId: 'alice' }),
    'a reserved name': messageOf(table('amqp.user-id')),
    'a repeated name': repeated,
    'many headers': messageOf(table(...Array.from({ length: 33 }, (_, index) => String(index)))),
    'a large table': messageOf({ headers: new Map([['a', textField('x'.repeat(8000))]]) }),
    'a large number': messageOf({ headers: new Map([['a', { type: 'l', value: 2n ** 53n + 1n }]]) }),
    'a padded expiration': messageOf({ expiration: '01' }),
  };
  for (const [name, message] of Object.entries(messages)) t.equal(transcode(message), undefined, name);
});

t.test('a changed record of a publisher is read as it would be mapped, or not at all', async (t) => {
  agrees(t, [ordinaryProperties, text, damage], (properties, key, edits) => {
    const record = mapping.toRecord(messageOf(properties, key), BY_ROUTING_KEY, NOW_MS);
    const headers = record.headers.map(({ name, value }) => ({ name, value: value && Buffer.from(value) }));
    for (const [at, byte] of edits) {
      const { value } = headers[at % headers.length];
      if (value?.length) value[(at >> 4) % value.length] = byte;
    }
    return readsAlike({ ...record, headers });
  });
});

t.test("another protocol's record is read as it would be mapped, or not at all", async (t) => {
  const reserved = ['exchange', 'routing-key', 'types', 'original', 'header.amqp.a'].map((name) => `amqp.${name}`);
  const name = fc.oneof(
    text,
    text,
    fc.constantFrom(...reserved, 'native.metadata', ...PROPERTY_HEADERS.map(([each]) => each)),
  );
  const likely = fc.constantFrom(
    '',
    '0',
    '1',
    '2',
    '-0',
    '-1',
    '01',
    '256',
    'true',
    '1:',
    '1:t',
    '1:b',
    '1:S,x',
    'k'.repeat(256),
  );
  const value = fc.option(
    fc.oneof(
      likely.map((each) => Buffer.from(each)),
      likely.map((each) => Buffer.from(each)),
      bytes,
    ),
  );
  const headers = fc.array(fc.record({ name, value }), { maxLength: 3 });
  const time = fc.oneof(
    { arbitrary: fc.constant(NOW_MS), weight: 8 },
    { arbitrary: fc.constantFrom(-1, 0, 2 ** 50), weight: 1 },
  );
  agrees(t, [time, value, fc.option(bytes, { freq: 20 }), headers], (timestampMs, key, value, headers) =>
    readsAlike({ timestampMs, key, value, headers }),
  );
});

t.test('the largest that is transcoded leaves earlier results whole', async (t) => {
  const entries = Array.from({ length: 31 }, (_, index) => [`${index}`, { type: 'l', value: 1n - 10n ** 15n }]);
  const large = (letter) =>
    messageOf({ headers: new Map([...entries, ['a', textField(letter.repeat(3200))]]) }, 'k'.repeat(255));
  const messages = Array.from({ length: 52 }, (_, index) => large(String.fromCharCode(0x41 + index)));
  const records = messages.map((message) => transcode(message));
  const contents = records.map((record) => mapping.convert(stored(record)));
  t.same(contents.map(bytesOf), messages.map(bytesOf));
});
