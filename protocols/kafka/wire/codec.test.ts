import fc from 'fast-check';
import t from 'tap';
import { versionsOf } from '../test-support/kafka-fixture.ts';
import { codecFor, readRequestHeader } from './codec.ts';
import { ProtocolError } from './protocol-error.ts';
import { MAX_ELEMENTS_PER_MESSAGE, Reader } from './reader.ts';
import { array, defineApi, includesVersion, int16, int32, records, string, struct, uuid } from './schema.ts';
import { servedApis } from './test-support/served-apis.ts';

const SEED = 20_240_229;

const anyBytes = fc.oneof(fc.uint8Array(), fc.constant(new Uint8Array(700).fill(7))).map((bytes) => Buffer.from(bytes));
const SCALARS = {
  bool: fc.boolean(),
  int8: fc.integer({ min: -128, max: 127 }),
  int16: fc.integer({ min: -32768, max: 32767 }),
  int32: fc.integer(),
  int64: fc.maxSafeInteger(),
  float64: fc.double({ noNaN: true }),
  string: fc.oneof(fc.string({ unit: 'binary' }), fc.constant('é'.repeat(200))),
  uuid: fc.uuid(),
  bytes: anyBytes,
  records: anyBytes,
};

function anyValue(field, version) {
  if (field.type === 'struct') return anyMessage(field.fields, version);
  if (field.type !== 'array') return SCALARS[field.type];
  return fc.array(SCALARS[field.element] ?? anyMessage(field.element, version), { maxLength: 3 });
}

/** Has exactly the fields of this version. */
function anyMessage(fields, version) {
  const entries = Object.entries(fields)
    .filter(([, field]) => includesVersion(field.versions, version))
    .map(([name, field]) => {
      const value = anyValue(field, version);
      return [name, includesVersion(field.nullable, version) ? fc.option(value) : value];
    });
  return fc.record(Object.fromEntries(entries), { noNullPrototype: true });
}

/** Whether `actual` has all that `expected` has. A reader adds defaults for the fields that a version lacks. */
function holds(actual, expected) {
  if (Buffer.isBuffer(expected)) return Buffer.isBuffer(actual) && expected.equals(actual);
  if (expected === null || typeof expected !== 'object') return actual === expected;
  if (actual === null || actual.length !== expected.length) return false;
  return Object.keys(expected).every((key) => holds(actual[key], expected[key]));
}

function decodeRequest(api, version, frame) {
  const reader = new Reader(frame);
  return { header: readRequestHeader(reader), body: codecFor(api, version).readRequest(reader), reader };
}

const frameOf = (chunks) => Buffer.concat(chunks).subarray(4);
const apis = await servedApis();

t.test('every version of every message survives a round trip', async (t) => {
  for (const api of apis) {
    for (const version of versionsOf(api)) {
      const codec = codecFor(api, version);
      const messages = [anyMessage(api.request, version), anyMessage(api.response, version)];
      const property = fc.property(...messages, (request, response) => {
        const { header, body, reader } = decodeRequest(api, version, frameOf(codec.encodeRequest(5, null, request)));
        const back = new Reader(Buffer.concat(codec.encodeResponse(6, response)));
        return (
          holds(header, { apiKey: api.key, version, correlationId: 5, clientId: null }) &&
          holds(body, request) &&
          back.int32() === back.bytesLeft &&
          back.int32() === 6 &&
          holds(codec.readResponse(back), response) &&
          reader.bytesLeft + back.bytesLeft === 0
        );
      });
      t.doesNotThrow(() => fc.assert(property, { seed: SEED, numRuns: 20 }), `${api.name} v${version}`);
    }
  }
});

t.test('a cut request is a protocol error, and a damaged one is never anything worse', async (t) => {
  for (const api of apis) {
    const version = versionsOf(api).at(-1);
    const errorFrom = (frame) => {
      try {
        decodeRequest(api, version, frame);
        return undefined;
      } catch (error) {
        return error;
      }
    };
    const property = fc.property(anyMessage(api.request, version), fc.nat(), fc.nat(255), (request, at, byte) => {
      const frame = frameOf(codecFor(api, version).encodeRequest(1, 'c', request));
      const cut = errorFrom(frame.subarray(0, at % frame.length));
      frame[at % frame.length] = byte;
      return cut instanceof ProtocolError && (errorFrom(frame) ?? cut) instanceof ProtocolError;
    });
    t.doesNotThrow(() => fc.assert(property, { seed: SEED, numRuns: 50 }), api.name);
  }
});

const Sample = defineApi({
  name: 'Sample',
  key: 1000,
  versions: '0-1',
  flexibleVersions: '1+',
  request: {
    name: string('0+', { nullable: '1+' }),
    items: array('0+', 'int8'),
    extra: int16('1+', { default: 9 }),
    tagged: int32('1+', { tag: 2, default: -1 }),
  },
  response: { id: uuid('1+'), data: records('0+') },
});
const HEADERS = ['03e8 0000 00000001 ffff', '03e8 0001 00000001 ffff 00'];
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const read = (version, body) => decodeRequest(Sample, version, hex(HEADERS[version] + body)).body;
const written = (version, request) => frameOf(codecFor(Sample, version).encodeRequest(1, null, request));

t.test('the bytes are those of the version', async (t) => {
  t.same(written(0, { name: null, items: [5], extra: 1, tagged: 1 }), hex(`${HEADERS[0]} 0000 00000001 05`));
  t.same(written(1, { name: null, items: [5], tagged: -1 }), hex(`${HEADERS[1]} 00 02 05 0009 00`));
  t.same(written(1, { name: 'a', items: [], tagged: 3 }), hex(`${HEADERS[1]} 02 61 01 0009 01 02 04 00000003`));
  t.strictSame(read(0, '0001 61 00000000'), { name: 'a', items: [], extra: 9, tagged: -1 });
});

t.test('a nullable structure has a byte before it that says whether it is there', async (t) => {
  const inner = struct('0+', { id: int16('0+') }, { nullable: '1+', default: null });
  const Nested = { ...Sample, request: { inner } };
  const frame = (version, request) => frameOf(codecFor(Nested, version).encodeRequest(1, null, request));
  t.same(frame(1, {}), hex(`${HEADERS[1]} ff 00`));
  t.same(frame(1, { inner: { id: 7 } }), hex(`${HEADERS[1]} 01 0007 00 00`));
  t.same(frame(0, { inner: null }), hex(`${HEADERS[0]} 0000`));
});

t.test('unknown tags are skipped, and a known one cannot read past its size', async (t) => {
  t.has(read(1, '00 01 0000 03 0102aaaa 020400000007 0900'), { tagged: 7 });
  t.throws(() => read(1, '00 01 0000 01 0202 00000007'), ProtocolError);
});

t.test('lengths and counts are checked before they are used', async (t) => {
  t.throws(() => read(0, '0000 7fffffff 01'), /2147483647 elements cannot fit/);
  t.throws(() => read(0, 'ffff 00000000'), /cannot be null/);
  t.throws(() => read(1, 'ffffffff0f'), /a string of \d+ bytes/);
  t.throws(() => read(1, '808080808000'), /varint/);
  t.throws(() => read(1, '00 01 0000 ffffffff0f'), /elements cannot fit/);
  const withItems = (count) => decodeRequest(Sample, 0, written(0, { name: '', items: Array(count).fill(0) }));
  t.equal(withItems(MAX_ELEMENTS_PER_MESSAGE).body.items.length, MAX_ELEMENTS_PER_MESSAGE);
  t.throws(() => withItems(MAX_ELEMENTS_PER_MESSAGE + 1), /has over/);
});

t.test('a value that does not fit its type is not written', async (t) => {
  t.throws(() => written(1, { name: 'x'.repeat(32_768), items: [] }), RangeError);
  t.throws(() => codecFor(Sample, 1).encodeResponse(1, { id: 'abc', data: [] }), RangeError);
});

t.test('record sets are written and read without a copy', async (t) => {
  const batch = Buffer.alloc(4096, 1);
  const chunks = codecFor(Sample, 0).encodeResponse(1, { data: [batch, batch] });
  t.equal(chunks.filter((chunk) => chunk === batch).length, 2);
  const body = Buffer.concat(chunks).subarray(8);
  const { data } = codecFor(Sample, 0).readResponse(new Reader(body));
  t.equal(data.buffer, body.buffer);
  t.equal(data.length, 8192);
});
