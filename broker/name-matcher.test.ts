import { equal } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { compileNameMatcher } from './name-matcher.ts';

t.test('patterns with leading exclusions match as they do in a backtracking engine', async (t) => {
  const part = fc.constantFrom('', 'a', 'b', '.*', 'a|b', '(a|b)c', '\\)', '[)]', 'a$', 'b|^c', '(a)(b)');
  const name = fc.string({ unit: fc.constantFrom('a', 'b', 'c', ')'), maxLength: 4 });
  const property = fc.asyncProperty(
    fc.array(part, { maxLength: 2 }),
    part,
    fc.array(name),
    async (excluded, rest, names) => {
      const pattern = `^${excluded.map((each) => `(?!${each})`).join('')}${rest}`;
      const matches = compileNameMatcher(pattern);
      for (const each of names) equal(matches(each), new RegExp(pattern).test(each), `${pattern} on ${each}`);
    },
  );
  await t.resolves(fc.assert(property, { seed: 9, numRuns: 300 }));
});

t.test('other lookaround, backreferences and huge programs are refused', async (t) => {
  for (const pattern of ['a(?!b)', '^(?=a)', '(a)\\1', '^(?!a', '^(?!a)*b', '(abcdefgh){1000}']) {
    t.match(compileNameMatcher(pattern), /parsing regexp|repeated|too complex/, pattern);
  }
});

t.test('a pattern that a backtracking engine would never finish', async (t) => {
  t.equal(compileNameMatcher('^(a+)+$')(`${'a'.repeat(254)}b`), false);
});

t.test('the bounds hold for a pattern as a whole, and case can be ignored in its exclusions too', async (t) => {
  t.match(compileNameMatcher(`^${'(?!\\pL)'.repeat(5)}`), /Unicode classes/);
  t.same(['AMQ.x', 'Q'].map(compileNameMatcher('^(?!amq)[a-z]', { ignoresCase: true })), [false, true]);
});
