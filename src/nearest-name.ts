import { createRequire } from 'node:module';

/** Longer text is no typo, and would take long to compare. */
const MAX_LENGTH = 256;

const plain = (name: string): string => name.slice(0, MAX_LENGTH).replaceAll(/[-_.]/g, '').toLowerCase();

/** The known name that is fewest edits from a mistaken one, whatever their letter case and punctuation. */
export function nearestName(mistaken: string, known: readonly string[]): string | undefined {
  const { distance } = createRequire(import.meta.url)('fastest-levenshtein') as typeof import('fastest-levenshtein');
  const given = plain(mistaken);
  // A name that is cut short, as `memory` for `memory-budget`, is near although it lacks many letters.
  const costOf = (name: string): number => distance(given, name) / (name.includes(given) ? 4 : 1);
  const costs = known.map((name) => costOf(plain(name)));
  return known[costs.indexOf(costs.reduce((least, cost) => Math.min(least, cost), Number.POSITIVE_INFINITY))];
}
