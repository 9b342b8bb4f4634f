import t from 'tap';
import { eventually } from '../../../../compat-tests/support/eventually.ts';
import { ManualClock } from '../../../../storage/test-support/manual-clock.ts';
import { ErrorCode } from '../../error-codes.ts';
import { MAX_PATTERNS, TopicPatterns } from './topic-patterns.ts';

function patternsOver(t, names: string[]) {
  const topics = { list: () => names.map((name) => ({ name })) };
  const patterns = new TopicPatterns(topics as never, new ManualClock());
  t.teardown(() => patterns.stop());
  return patterns;
}

t.test('a pattern that would be slow to compile is refused, and ordinary ones are not', async (t) => {
  const patterns = patternsOver(t, []);
  const refused = [
    ['a'.repeat(2049), /longer than/],
    [`(?:${'.?'.repeat(500)}){1000}`, /repeats/],
    [`(?:${'.?'.repeat(500)})\\Q\\E{1000}`, /repeats/],
    ['.{1000}'.repeat(140), /repeats/],
    ['.{1000}'.repeat(5), /too complex/],
    [`(?i)${'[\\x{42}-\\x{1e942}]'.repeat(50)}`, /Unicode/],
    ['(', /missing closing/],
  ] as const;
  for (const [pattern, errorMessage] of refused) {
    t.match(patterns.check(pattern), { errorCode: ErrorCode.InvalidRegularExpression, errorMessage });
  }
  const uuid = '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}';
  for (const pattern of [`(?i)orders-${uuid}`, '\\pL+\\.[a-z]{1,249}']) t.equal(patterns.check(pattern), undefined);
});

t.test('a costly search does not hold up a cheap one, and nothing backtracks', async (t) => {
  const names = Array.from({ length: 3000 }, (_, i) => BigInt(`0x${'9e3779b97f4a7c15'.repeat(2)}`) * BigInt(i + 1)).map(
    (number) => number.toString(2),
  );
  const patterns = patternsOver(t, [...names, 'a'.repeat(249)]);
  const costly = '(.*1.{20}){40}';
  const cheap = '(a+)+b|a*';
  t.equal(patterns.matching(costly), undefined);
  await eventually(() => patterns.matching(cheap) !== undefined, 'the cheap search', { intervalMs: 1 });
  t.strictSame(patterns.matching(cheap), new Set(['a'.repeat(249)]));
  t.equal(patterns.matching(costly), undefined);
});

t.test('past the limit a new pattern waits until unused ones are forgotten', (t) => {
  const clock = new ManualClock();
  const patterns = new TopicPatterns({ list: () => [] }, clock);
  for (let count = 0; count < MAX_PATTERNS; count++) patterns.matching(`p${count}`);
  patterns.stop();
  t.equal(patterns.check('p0'), undefined);
  t.match(patterns.check('new'), { errorCode: 15 });
  clock.advance(120_000);
  t.equal(patterns.check('new'), undefined);
  t.end();
});
