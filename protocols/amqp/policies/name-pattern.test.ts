import { equal } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { compileNamePattern } from './name-pattern.ts';

t.test('patterns with leading exclusions match as they do in a backtracking engine', async (t) => {
  const part = fc.constantFrom('', 'a', 'b', '.*', 'a|b', '(a|b)c', '\\)', '[)]', 'a$', 'b|^c', '(a)(b)');
  const name = fc.string({ unit: fc.constantFrom('a', 'b', 'c', ')'), maxLength: 4 });
  const property = fc.asyncProperty(
    fc.array(part, { maxLength: 2 }),
    part,
    fc.array(name),
    async (excluded, rest, names) => {
      const pattern = `^${excluded.map((each) => `(?!${each})`).join('')}${rest}`;
      const matches = await compileNamePattern(pattern);
      for (const each of names) equal(matches(each), new RegExp(pattern).test(each), `${pattern} on ${each}`);
    },
  );
  await t.resolves(fc.assert(property, { seed: 9, numRuns: 300 }));
});

t.test('other lookaround, backreferences and huge programs are refused', async (t) => {
  for (const pattern of ['a(?!b)', '^(?=a)', '(a)\\1', '^(?!a', '^(?!a)*b', '(abcdefgh){1000}']) {
    await t.rejects(compileNamePattern(pattern), /parsing regexp|repeated|too complex/, pattern);
  }
});

t.test('a pattern that a backtracking engine would never finish', async (t) => {
  t.equal((await compileNamePattern('^(a+)+$'))(`${'a'.repeat(254)}b`), false);
});
