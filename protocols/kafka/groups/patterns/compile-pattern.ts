import type { RE2JS } from 're2js';
import { compileBoundedPattern } from '../../../../broker/bounded-pattern.ts';
import { ErrorCode } from '../../error-codes.ts';
import { Refusal } from '../../refusal.ts';

/** They are slow to compile, above all with `(?i)`, and no topic name needs them. */
const MAX_UNICODE_ITEMS = 4;
const UNICODE_ITEM = /\\[pP]|\\x\{|[^\0-\x7f]/gu;

export function compilePattern(pattern: string): RE2JS | Refusal {
  const invalid = (reason: string): Refusal =>
    new Refusal(ErrorCode.InvalidRegularExpression, `the subscription's regular expression is refused: ${reason}`);
  if ((pattern.match(UNICODE_ITEM)?.length ?? 0) > MAX_UNICODE_ITEMS) {
    return invalid(`it has more than ${MAX_UNICODE_ITEMS} Unicode characters or classes, and topic names are ASCII`);
  }
  const compiled = compileBoundedPattern(pattern);
  return typeof compiled === 'string' ? invalid(compiled) : compiled;
}
