import type { RE2JS } from 're2js';

const EXCLUSION = '(?!';
const MATCHES_NOTHING = '[^\\s\\S]';

/** Matching takes time in proportion to the program, which counted repeats can make far larger than the pattern. */
const MAX_INSTRUCTIONS = 4096;

export type NameTest = (name: string) => boolean;

/** An escape, a character class or a bracket. */
const TOKEN = /\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|[()]/gs;

/** Splits `(?!A)B` into A and B. */
function splitExclusion(text: string): { excluded: string; rest: string } | undefined {
  if (!text.startsWith(EXCLUSION)) return undefined;
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token === '(') depth++;
    if (token === ')' && --depth === 0) {
      return { excluded: text.slice(EXCLUSION.length, index), rest: text.slice(index + 1) };
    }
  }
  return undefined;
}

/**
 * A test for a match anywhere in a name, in linear time. RE2 has no lookaround, but RabbitMQ's users often write
 * `^(?!amq\.).*`, so negative lookaheads straight after a leading `^` are matched on their own. Throws the reason for a refusal.
 */
export async function compileNamePattern(pattern: string): Promise<NameTest> {
  const { RE2JS: re2 } = await import('re2js');
  const exclusions: RE2JS[] = [];
  let rest = pattern.slice(1);
  let split = pattern.startsWith('^') ? splitExclusion(rest) : undefined;
  for (; split; split = splitExclusion(rest)) {
    exclusions.push(re2.compile(split.excluded));
    rest = split.rest;
  }
  const whole = re2.compile(exclusions.length > 0 ? `^${rest}` : pattern);
  const instructions = [whole, ...exclusions].reduce((sum, each) => sum + each.programSize(), 0);
  if (instructions > MAX_INSTRUCTIONS) throw new Error('it is too complex');
  if (exclusions.length > 0 && /^[*+?{]/.test(rest)) throw new Error('a lookahead cannot be repeated');
  // The exclusions bind only the first alternative: `^(?!a)b|c` still matches `ac`.
  const laterAlternatives = exclusions.length > 0 ? re2.compile(MATCHES_NOTHING + rest) : whole;
  return (name) => {
    const isExcluded = exclusions.some((excluded) => excluded.matcher(name).lookingAt());
    return (isExcluded ? laterAlternatives : whole).matcher(name).find();
  };
}
