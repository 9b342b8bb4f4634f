import fc from 'fast-check';
import t from 'tap';
import { duration, moment, shownName, size } from './format.ts';
import { hexDump } from './hex-dump.ts';
import { layOutJson } from './json-layout.ts';
import { parsePairs, parseTypedPairs, typedPairsText } from './pairs.ts';

const laidOut = (json: string) =>
  layOutJson(json)
    .map(({ text }) => text)
    .join('');

t.test('JSON is laid out as JSON.stringify would, however it was spaced', async (t) => {
  const property = fc.property(fc.jsonValue(), fc.constantFrom('', '\t'), (value, space) => {
    return laidOut(JSON.stringify(value, null, space)) === JSON.stringify(value, null, 2);
  });
  t.equal(fc.check(property, { numRuns: 500 }).counterexample, null);
});

t.test('what parsing would change stays as it was sent', async (t) => {
  t.equal(
    laidOut('{"a" :18446744073709551615,"a":1E400,"\\u0062":{ }}'),
    '{\n  "a": 18446744073709551615,\n  "a": 1E400,\n  "\\u0062": {}\n}',
  );
});

t.test('deep nesting costs in proportion to its length', async (t) => {
  t.ok(laidOut('['.repeat(20_000) + ']'.repeat(20_000)).length < 40_000 * 60);
});

t.test('a hex dump lines up a short last row', async (t) => {
  t.same(hexDump(Buffer.from('0123456789abcdef\x00\x7f')).split('\n'), [
    '00000000  30 31 32 33 34 35 36 37  38 39 61 62 63 64 65 66  |0123456789abcdef|',
    '00000010  00 7f                                             |..|',
  ]);
});

t.test('settings keep their types through the text that is edited', async (t) => {
  const settings = { ttl: 5, exchange: '', key: '5', queue: 'a=b', spaced: ' a ', flag: true };
  t.strictSame(parseTypedPairs(typedPairsText(settings)), settings);
  t.throws(() => parsePairs('a=1\nno sign'), /“no sign” is not of the form/);
});

t.test('figures at the edges of their units', async (t) => {
  t.same([0, 999, 1000, 1536, 2 ** 30].map(size), ['0 B', '999 B', '0.977 KiB', '1.5 KiB', '1 GiB']);
  t.same([59.9, 60, 3600, 90_000].map(duration), ['59 s', '1 min 0 s', '1 h 0 min', '1 d 1 h']);
  t.same([-1, 9e18].map(moment), ['-1', '9000000000000000000']);
});

t.test('a name is shown as it is, unless it could pass for another', async (t) => {
  const plain = ['orders', 'two words', 'שלום ☕', 'a"b'];
  t.same(plain.map(shownName), plain);
  const odd = ['', ' a', 'a  b', 'a\u00a0b', 'a\nb', '"a "'];
  t.same(odd.map(shownName), ['""', '" a"', '"a \\u0020b"', '"a\\u00a0b"', '"a\\nb"', '"\\"a \\""']);
});

t.test('JSON that indenting would swell by megabytes is left as it was sent', async (t) => {
  const nested = '['.repeat(100_000) + ']'.repeat(100_000);
  t.ok(laidOut(nested) === nested);
});
