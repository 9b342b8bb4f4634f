import { createRequire } from 'node:module';
import type { RE2JS } from 're2js';

/**
 * RE2 matches in linear time, but the constant is the size of the program, and a short pattern can take seconds to
 * compile. These bounds keep one compilation, and the match of one name, to tens of milliseconds.
 */
export const MAX_PATTERN_LENGTH = 2048;
export const MAX_EXPANDED_LENGTH = 20_000;
export const MAX_INSTRUCTIONS = 4096;
export const TOO_COMPLEX = `it is too complex, with more than ${MAX_INSTRUCTIONS} instructions`;
/** They are slow to compile, above all with `(?i)`. */
export const MAX_UNICODE_CLASSES = 4;
/** RE2's own limit on a count, and on the product of nested ones. */
const MAX_REPEATS = 1000;

const UNICODE_CLASS = /\\[pP]|-(?:\\x\{|[^\0-\x7f])/gu;
const COUNTED_REPEAT = /(\)|\\E)?\{(\d+)(?:,(\d*))?\}/g;

const require = createRequire(import.meta.url);

/** The reason not even to compile a pattern, if there is one. */
export function sizeProblem(pattern: string): string | undefined {
  if (pattern.length > MAX_PATTERN_LENGTH) return `it is longer than ${MAX_PATTERN_LENGTH} characters`;
  if ((pattern.match(UNICODE_CLASS)?.length ?? 0) > MAX_UNICODE_CLASSES) {
    return `it has more than ${MAX_UNICODE_CLASSES} Unicode classes or ranges`;
  }
  if (expandedLength(pattern) <= MAX_EXPANDED_LENGTH) return undefined;
  return `its counted repeats are too large, making it longer than ${MAX_EXPANDED_LENGTH} characters`;
}

/** Compiles a regular expression that a user wrote, or returns the reason not to. */
export function compileBoundedPattern(pattern: string): RE2JS | string {
  const problem = sizeProblem(pattern);
  if (problem) return problem;
  const re2 = require('re2js') as typeof import('re2js');
  try {
    const compiled = re2.RE2JS.compile(pattern);
    return compiled.programSize() > MAX_INSTRUCTIONS ? TOO_COMPLEX : compiled;
  } catch (error) {
    return error instanceof Error ? error.message : String(error);
  }
}

/** At least the pattern's length with its counted repeats written out. Any count after a group is taken to repeat it all. */
function expandedLength(pattern: string): number {
  let length = pattern.length;
  let copies = 1;
  for (const [, groupEnd, least, most] of pattern.matchAll(COUNTED_REPEAT)) {
    const count = Math.min(Math.max(Number(most || least), 1), MAX_REPEATS);
    if (groupEnd) copies = Math.min(copies * count, MAX_REPEATS);
    else length += count;
  }
  return length * copies;
}
