import fc from 'fast-check';
import t from 'tap';
import { parseObject, stringify } from '../../json.ts';
import { tableFromJson, tableToJson } from './field-json.ts';

const parse = (text) => parseObject(Buffer.from(text));

t.test('brackets and commas in text do not count towards the limits', async (t) => {
  const text = `\\"${'['.repeat(200)},\\`;
  t.strictSame(parse(JSON.stringify({ text })), { text });
  t.throws(() => parse(`{"text":"\\\\","list":${'['.repeat(128)}${']'.repeat(128)}}`), /deeper than the limit/);
});

t.test('64-bit integers pass through a table exactly, and digits in text stay text', async (t) => {
  const property = fc.property(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), fc.string(), (integer, label) => {
    const text = `{"a":[${integer},0.1234567890123456],"b":${JSON.stringify(`${label}:${integer}`)}}`;
    return stringify(tableToJson(tableFromJson(parse(text)))) === text;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 200 }));
  t.throws(() => tableFromJson(parse('{"a":9223372036854775808}')), /does not fit in 64 bits/);
});

t.test('a file reads the same however it was saved', async (t) => {
  const text = '{\r\n"name": "é"\r\n}\r\n';
  for (const marked of [text, `\ufeff${text}`]) {
    const little = Buffer.from(marked, 'utf16le');
    for (const bytes of [Buffer.from(marked), little, Buffer.from(little).swap16()]) {
      t.strictSame(parseObject(bytes), { name: 'é' });
    }
  }
  t.throws(() => parseObject(Buffer.from(text, 'latin1')), /not valid UTF-8 or UTF-16/);
});

t.test('what is not JSON is refused by its line, and is not quoted', async (t) => {
  t.throws(() => parse('{\n"a": 1,\n}'), /not_json: .* on line 3$/);
  t.throws(() => parse('{\n"queues": [],\n"users":\n// none\n[]\n}'), /token '\/' on line 4$/);
  t.throws(() => parse('// notes\n{}'), /token '\/' on line 1$/);
  t.throws(() => parse('{"password": secret}'), { message: /^not_json: (?!.*secret)/ });
  const nested = (depth) => `{"a":${'['.repeat(depth)}${']'.repeat(depth)}}`;
  t.throws(() => tableFromJson(parse(nested(100))), /nested more than 64 deep/);
  t.throws(() => tableFromJson(parse(nested(10_000))), /deeper than the limit of 128/);
});
