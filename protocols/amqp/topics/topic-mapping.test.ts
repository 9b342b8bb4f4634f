import { createRequire } from 'node:module';
import fc from 'fast-check';
import t from 'tap';
import { ParsedBatchCache } from '../../../broker/topics/subscriptions/parsed-batch-cache.ts';
import { MemoryMetadataStore } from '../../../storage/metadata/memory/memory-metadata-store.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { readRecords } from '../../../storage/records/record-reader.ts';
import { verdictOn } from '../../../storage/records/test-support/batches.ts';
import { textField } from '../wire/field-value.ts';
import { checkProperties, decodeProperties, encodeProperties } from '../wire/properties.ts';
import { MAX_PROPERTIES_BYTES } from './record-to-content.ts';
import { PROPERTY_HEADERS } from './reserved-headers.ts';
import { loadSealSecret } from './seal.ts';
import { BY_ROUTING_KEY, parseKeyRule } from './topic-key.ts';
import { TopicMapping } from './topic-mapping.ts';

const amqplibDefs = createRequire(import.meta.resolve('amqplib'))('./lib/defs.js');

const NOW_MS = 1_700_000_000_500;
const SECRET = Buffer.from('secret');
const mapping = new TopicMapping(SECRET, 'topic');

const bytesOf = (value) => (value === null ? null : Buffer.from(value));
const shortString = (value) => Buffer.concat([Buffer.of(Buffer.byteLength(value)), Buffer.from(value)]);
const addressOf = (exchange, key) => Buffer.concat([shortString(exchange), shortString(key)]);
const stored = (record) => readRecords(buildBatch([record]))[0];
const textOf = ({ headers }) => Object.fromEntries(headers.map(({ name, value }) => [name, value && String(value)]));
const message = (properties, key = 'key') => ({
  address: addressOf('shop', key),
  properties: encodeProperties(properties),
  body: Buffer.from('body'),
});
const write = (content, rule = BY_ROUTING_KEY) => mapping.toRecord(content, rule, NOW_MS);

/** What amqplib makes of a record. */
function delivered(record, reader = mapping) {
  const { address, properties, body } = reader.convert(stored(record));
  const fields = amqplibDefs.decode(amqplibDefs.BasicProperties, properties);
  const keyStart = address[0] + 2;
  return {
    exchange: address.toString('utf8', 1, keyStart - 1),
    routingKey: address.toString('utf8', keyStart),
    body: String(body),
    ...Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)),
  };
}

const foreign = (headers = [], fields = {}) => ({
  timestampMs: NOW_MS,
  key: null,
  value: Buffer.from('body'),
  headers: headers.map(([name, value]) => ({ name, value: bytesOf(value) })),
  ...fields,
});
const FILLED_IN = { exchange: '', routingKey: '', body: 'body', deliveryMode: 2, timestamp: 1_700_000_000 };

const anyBytes = fc.uint8Array({ maxLength: 12 }).map((array) => Buffer.from(array));
const anyText = fc.string({ unit: 'binary', maxLength: 8 });
const reservedName = fc.constantFrom(
  ...PROPERTY_HEADERS.map(([name]) => name),
  ...['exchange', 'routing-key', 'types', 'original', 'header.amqp.types', 'header.a'].map((name) => `amqp.${name}`),
);
const anyName = fc.oneof(anyText, reservedName);
const typed = (type, value) => fc.record({ type: fc.constant(type), value });
const integer = (type, bits, signed) =>
  typed(type, fc.bigInt(signed ? -(2n ** (bits - 1n)) : 0n, 2n ** (signed ? bits - 1n : bits) - 1n).map(Number));
const { table: ordinaryTable } = fc.letrec((tie) => ({
  table: fc.array(fc.tuple(anyName, tie('field')), { maxLength: 4 }).map((entries) => new Map(entries)),
  field: fc.oneof(
    { maxDepth: 2 },
    typed('t', fc.boolean()),
    ...[integer('b', 8n, true), integer('B', 8n, false), integer('s', 16n, true), integer('u', 16n, false)],
    ...[integer('I', 32n, true), integer('i', 32n, false), typed('l', fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n))],
    typed('T', fc.bigInt(0n, 2n ** 37n)),
    typed('f', fc.float({ noNaN: true, noDefaultInfinity: true }).filter(Boolean)),
    typed('d', fc.double({ noNaN: true, noDefaultInfinity: true }).filter(Boolean)),
    typed('D', fc.record({ scale: fc.nat(255), digits: fc.nat() })),
    typed('S', anyText.map(bytesOf)),
    typed('x', anyBytes),
    typed('V', fc.constant(null)),
    typed('A', fc.array(tie('field'), { maxLength: 3 })),
    typed('F', tie('table')),
  ),
}));
const ordinaryProperties = fc.record(
  {
    ...Object.fromEntries(
      ['contentType', 'contentEncoding', 'correlationId', 'replyTo', 'messageId', 'type', 'appId', 'clusterId'].map(
        (name) => [name, anyText],
      ),
    ),
    headers: ordinaryTable,
    deliveryMode: fc.constantFrom(1, 2),
    priority: fc.nat(255),
    expiration: fc.nat().map(String),
    timestamp: fc.bigInt(0n, 2n ** 37n),
  },
  { requiredKeys: [] },
);
const anyRule = fc
  .constantFrom('routing-key', 'message-id', 'correlation-id', 'none', 'header:')
  .map((text) => parseKeyRule(text === 'header:' ? 'header:amqp.types' : text));

function comesBackExactly(content, record) {
  const { address, properties, body } = mapping.convert(stored(record));
  return address.equals(content.address) && properties.equals(content.properties) && body.equals(content.body);
}

t.test('a message is readable as a record', async (t) => {
  const headers = new Map([
    ['text', textField('é')],
    ['count', { type: 'I', value: -3 }],
    ['price', { type: 'D', value: { scale: 2, digits: 5 } }],
    ['nothing', { type: 'V', value: null }],
    [
      'nested',
      { type: 'F', value: new Map([['list', { type: 'A', value: [textField('"'), { type: 'l', value: 1n }] }]]) },
    ],
    ['amqp.user-id', textField('mine')],
  ]);
  const record = write(message({ headers, contentType: 'text/plain', deliveryMode: 2, timestamp: 7n }));
  const { 'amqp.types': types, ...visible } = textOf(record);
  t.strictSame(visible, {
    text: 'é',
    count: '-3',
    price: '0.05',
    nothing: null,
    nested: '{"list":["\\"",1]}',
    'amqp.header.amqp.user-id': 'mine',
    'amqp.exchange': 'shop',
    'amqp.routing-key': 'key',
    'amqp.content-type': 'text/plain',
    'amqp.delivery-mode': '2',
    'amqp.timestamp': '7',
  });
  t.match(types, /^1:S,I,=[\w-]+,V,=[\w-]+,S$/);
  t.strictSame([String(record.key), String(record.value), record.timestampMs], ['key', 'body', NOW_MS]);
  t.equal(await verdictOn(buildBatch([record])), 'accepted');
});

t.test('the key is chosen by its rule, and is null where that finds nothing', async (t) => {
  const full = message({ messageId: 'm', correlationId: 'c', headers: new Map([['a:b', { type: 'I', value: 5 }]]) });
  const rules = ['routing-key', 'message-id', 'correlation-id', 'header:a:b', 'none'].map(parseKeyRule);
  const keysOf = (content) => rules.map((rule) => write(content, rule).key?.toString() ?? null);
  t.strictSame(keysOf(full), ['key', 'm', 'c', '5', null]);
  t.strictSame(keysOf(message({ messageId: '' }, '')), Array(5).fill(null));
  t.strictSame(['header:', 'body', ''].map(parseKeyRule), Array(3).fill(undefined));
});

t.test('an ordinary message comes back exactly, without a sealed copy', async (t) => {
  const property = fc.property(ordinaryProperties, anyText, anyRule, (properties, key, rule) => {
    const content = message(properties, key);
    const record = write(content, rule);
    return comesBackExactly(content, record) && !('amqp.original' in textOf(record));
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 1000 }));
});

t.test('whatever a publisher may send comes back exactly', async (t) => {
  let sealed = 0;
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
  const property = fc.property(ordinaryProperties, anyBytes, damage, (properties, key, edits) => {
    const content = message(properties, key);
    for (const [at, byte] of edits) content.properties[at % content.properties.length] = byte;
    try {
      checkProperties(content.properties);
    } catch {
      return true;
    }
    const record = write(content);
    if ('amqp.original' in textOf(record)) sealed++;
    return comesBackExactly(content, record);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 2, numRuns: 1500 }));
  t.ok(sealed > 100);

  const table = (...entries) => {
    const length = Buffer.alloc(4);
    length.writeUInt32BE(Buffer.concat(entries).length);
    return Buffer.concat([length, ...entries]);
  };
  const entry = (name, value) => Buffer.concat([shortString(name), Buffer.from(value)]);
  const undecodable = entry(Buffer.alloc(255, 0xff), 'V');
  const oddTables = {
    'a repeated name': table(entry('a', 'V'), entry('a', 't\x01')),
    'a long name that is not UTF-8': table(undecodable),
    'such a name in a nested table': table(entry('a', Buffer.concat([Buffer.from('F'), table(undecodable)]))),
    'not a number': table(entry('a', Buffer.from('647ff8000000000123', 'hex'))),
    'a negative zero': table(entry('a', Buffer.from('648000000000000000', 'hex'))),
    'a true that is not 1': table(entry('a', 't\x02')),
    'a time after the year 9999': table(entry('a', Buffer.from('547f00000000000000', 'hex'))),
    'a large table': table(entry('a', Buffer.concat([Buffer.from('S'), table(Buffer.alloc(50_000, 'a'))]))),
  };
  for (const [name, bytes] of Object.entries(oddTables)) {
    const content = { ...message({}), properties: Buffer.concat([Buffer.of(0x20, 0), bytes]) };
    t.ok(comesBackExactly(content, write({ ...content, body: [Buffer.from('bo'), Buffer.from('dy')] })), name);
  }
});

t.test('only an AMQP publisher can set user-id', async (t) => {
  const record = write(message({ userId: 'alice' }));
  t.equal(textOf(record)['amqp.user-id'], 'alice');
  t.equal(delivered(record).userId, 'alice');

  const sealedText = textOf(record)['amqp.original'];
  const renamed = Buffer.from(
    Buffer.from(sealedText, 'base64url').toString('latin1').replace('alice', 'admin'),
    'latin1',
  );
  const attempts = {
    'the header alone': delivered(foreign([['amqp.user-id', 'alice']])),
    'another body': delivered({ ...record, value: Buffer.from('other') }),
    'another name': delivered(foreign([['amqp.original', renamed.toString('base64url')]])),
    'another topic': delivered(record, new TopicMapping(SECRET, 'other')),
    'another broker': delivered(record, new TopicMapping(Buffer.from('other'), 'topic')),
  };
  for (const [name, fields] of Object.entries(attempts)) t.equal(fields.userId, undefined, name);
});

t.test('the secret is made once', async (t) => {
  const metadata = new MemoryMetadataStore();
  const [first, second] = await Promise.all([loadSealSecret(metadata), loadSealSecret(metadata)]);
  t.strictSame([second, await loadSealSecret(metadata)], [first, first]);
  t.notSame(await loadSealSecret(new MemoryMetadataStore()), first);
});

t.test("another protocol's record becomes a persistent message with its time", async (t) => {
  const check = (name, record, expected) => t.strictSame(delivered(record), { ...FILLED_IN, ...expected }, name);
  const binary = Buffer.of(0xff);
  const long = 'k'.repeat(256);
  check('no key', foreign(), {});
  check('a key', foreign([], { key: Buffer.from('é') }), { routingKey: 'é' });
  check('a binary key', foreign([], { key: binary }), { headers: { 'x-record-key': binary } });
  check('a long key', foreign([], { key: Buffer.from(long) }), { headers: { 'x-record-key': long } });
  check('a key beside a routing key', foreign([['amqp.routing-key', 'r']], { key: Buffer.from('k') }), {
    routingKey: 'r',
    headers: { 'x-record-key': 'k' },
  });
  check('a tombstone', foreign([], { value: null }), { body: '', headers: { 'x-null-value': true } });
  check(
    'headers',
    foreign([
      ['a', '1'],
      ['b', binary],
      ['c', null],
      ['a', '2'],
    ]),
    {
      headers: { a: ['1', '2'], b: binary, c: null },
    },
  );
  check(
    'a long name',
    foreign([
      [long, ''],
      ['a', '1'],
    ]),
    { headers: { a: '1', 'x-omitted-headers': 1 } },
  );
  check(
    'too many bytes',
    foreign([
      ['large', 'x'.repeat(5000)],
      ['smaller', 'x'.repeat(4000)],
      ['a', '1'],
    ]),
    {
      headers: { smaller: 'x'.repeat(4000), a: '1', 'x-omitted-headers': 1 },
    },
  );
  const valid = { 'amqp.exchange': 'e', 'amqp.priority': '9', 'amqp.timestamp': '5', 'amqp.delivery-mode': '1' };
  check('properties', foreign(Object.entries(valid)), { exchange: 'e', priority: 9, timestamp: 5, deliveryMode: 1 });
  const invalid = { 'amqp.priority': '256', 'amqp.expiration': '-1', 'amqp.type': long, 'amqp.exchange': binary };
  check('invalid properties', foreign(Object.entries(invalid)), { headers: invalid });
  for (const timestampMs of [-1, 2 ** 53]) t.equal(delivered(foreign([], { timestampMs })).timestamp, undefined);
});

t.test('types count only while they agree with the headers', async (t) => {
  const headersWith = (types, value) =>
    delivered(
      foreign([
        ['a', value],
        ['amqp.types', types],
      ]),
    ).headers;
  t.strictSame(headersWith('1:b', '5'), { a: 5 });
  const list = textOf(write(message({ headers: new Map([['a', { type: 'A', value: [] }]]) })))['amqp.types'];
  t.strictSame(headersWith(list, '[]'), { a: [] });
  const disagreements = [
    [list, '[1]'],
    ['1:b', '500'],
    ['1:b,b', '5'],
    ['2:b', '5'],
    ['1:t', 'yes'],
    ['1:d', 'NaN'],
    ['1:T', '999999999999999'],
    ['1:=AAAA', '5'],
  ];
  for (const [types, value] of disagreements) t.strictSame(headersWith(types, value), { a: value }, types);
});

t.test('any record gives properties that decode, fit a small frame and name no user', async (t) => {
  const anyType = fc.oneof(
    fc.constantFrom(...'tbBsuIilTfdSxVAF'),
    anyBytes.map((bytes) => `=${bytes.toString('base64url')}`),
  );
  const large = fc.nat(5000).map((length) => 'x'.repeat(length));
  const value = fc.option(fc.oneof(anyBytes, anyText, large, fc.bigInt().map(String), fc.integer(-2, 300).map(String)));
  const headers = fc.array(fc.tuple(fc.oneof(anyName, large), value, anyType), { maxLength: 8 });
  const property = fc.property(headers, value, fc.boolean(), (entries, key, isTyped) => {
    const types = isTyped ? [['amqp.types', `1:${entries.map(([, , type]) => type)}`]] : [];
    const record = foreign([...entries, ...types], { key: bytesOf(key) });
    const { properties } = mapping.convert(stored(record));
    checkProperties(properties);
    const isCanonical = encodeProperties(decodeProperties(properties)).equals(properties);
    return isCanonical && properties.length <= MAX_PROPERTIES_BYTES && delivered(record).userId === undefined;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 3, numRuns: 1000 }));
});

t.test('readers of one batch share a conversion', async (t) => {
  const cache = new ParsedBatchCache(1024 * 1024);
  const batch = buildBatch([foreign(), foreign([], { value: Buffer.from('second') })]);
  const read = () => cache.get('log', Buffer.from(batch)).records.map((record) => mapping.contentOf(record));
  const [first, again] = [read(), read()];
  t.equal(again[1], first[1]);
  t.strictSame(
    first.map(({ body }) => String(body)),
    ['body', 'second'],
  );
});

t.test('conversions count against the cache of batches', async (t) => {
  const cache = new ParsedBatchCache(128 * 1024);
  const batch = buildBatch(Array.from({ length: 8 }, () => foreign([['large', 'x'.repeat(5000)]])));
  const parsed = cache.get('log', batch);
  t.ok(cache.get('log', batch) === parsed, 'it fits until it is converted');
  for (const record of parsed.records) mapping.contentOf(record);
  t.ok(cache.get('log', batch) !== parsed);
});
