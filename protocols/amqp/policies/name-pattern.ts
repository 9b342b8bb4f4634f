import type { RE2JS } from 're2js';

const EXCLUSION = '(?!';
const MATCHES_NOTHING = '[^\\s\\S]';

export type NameTest = (name: string) => boolean;

/** Splits `(?!A)B` at the first bracket before which A is a whole expression. */
function splitExclusion(re2: typeof RE2JS, text: string): { excluded: RE2JS; rest: string } | undefined {
  if (!text.startsWith(EXCLUSION)) return undefined;
  for (let end = text.indexOf(')'); end >= 0; end = text.indexOf(')', end + 1)) {
    try {
      return { excluded: re2.compile(text.slice(EXCLUSION.length, end)), rest: text.slice(end + 1) };
    } catch {
      // This bracket is escaped, or closes a group inside A.
    }
  }
  return undefined;
}

/**
 * A test for a match anywhere in a name, in linear time. RE2 has no lookaround, but RabbitMQ's users often write
 * `^(?!amq\.).*`, so negative lookaheads straight after a leading `^` are matched on their own. Throws a syntax error.
 */
export async function compileNamePattern(pattern: string): Promise<NameTest> {
  const { RE2JS: re2 } = await import('re2js');
  const exclusions: RE2JS[] = [];
  let rest = pattern.slice(1);
  let split = pattern.startsWith('^') ? splitExclusion(re2, rest) : undefined;
  for (; split; split = splitExclusion(re2, rest)) {
    exclusions.push(split.excluded);
    rest = split.rest;
  }
  const whole = re2.compile(exclusions.length > 0 ? `^${rest}` : pattern);
  // The exclusions bind only the first alternative: `^(?!a)b|c` still matches `ac`.
  const laterAlternatives = exclusions.length > 0 ? re2.compile(MATCHES_NOTHING + rest) : whole;
  return (name) => {
    const isExcluded = exclusions.some((excluded) => excluded.matcher(name).lookingAt());
    return (isExcluded ? laterAlternatives : whole).matcher(name).find();
  };
}
