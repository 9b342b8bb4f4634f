import type { RE2JS } from 're2js';
import { compileBoundedPattern, MAX_INSTRUCTIONS, sizeProblem, TOO_COMPLEX } from './bounded-pattern.ts';

const EXCLUSION = '(?!';
const MATCHES_NOTHING = '[^\\s\\S]';

export type NameMatcher = (name: string) => boolean;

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
 * A test for a match anywhere in a name, in linear time, or the reason for a refusal. RE2 has no lookaround, but RabbitMQ's
 * users often write `^(?!amq\.).*`, so negative lookaheads straight after a leading `^` are matched on their own.
 */
export function compileNameMatcher(pattern: string, { ignoresCase = false } = {}): NameMatcher | string {
  const problem = sizeProblem(pattern);
  if (problem) return problem;
  const excluded: string[] = [];
  let rest = pattern.slice(1);
  for (let split = pattern.startsWith('^') && splitExclusion(rest); split; split = splitExclusion(rest)) {
    excluded.push(split.excluded);
    rest = split.rest;
  }
  if (excluded.length > 0 && /^[*+?{]/.test(rest)) return 'a lookahead cannot be repeated';
  // The exclusions bind only the first alternative: `^(?!a)b|c` still matches `ac`.
  const sources = excluded.length > 0 ? [`^${rest}`, MATCHES_NOTHING + rest, ...excluded] : [pattern];
  const programs: RE2JS[] = [];
  for (const source of sources) {
    const program = compileBoundedPattern(ignoresCase ? `(?i)${source}` : source);
    if (typeof program === 'string') return program;
    programs.push(program);
  }
  const [whole, laterAlternatives = whole, ...exclusions] = programs as [RE2JS, ...RE2JS[]];
  const instructions = [whole, ...exclusions].reduce((sum, each) => sum + each.programSize(), 0);
  if (instructions > MAX_INSTRUCTIONS) return TOO_COMPLEX;
  return (name) => {
    const isExcluded = exclusions.some((exclusion) => exclusion.matcher(name).lookingAt());
    return (isExcluded ? laterAlternatives : whole).matcher(name).find();
  };
}
