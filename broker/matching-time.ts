import { setImmediate as nextTurn } from 'node:timers/promises';
import type { NameMatcher } from './name-matcher.ts';

/** What one request may spend on trying a user's pattern. A usual one gets through a million names in that time. */
export const MAX_MATCHING_MS = 2000;
/** How long matching may hold the event loop, where it can take turns. */
const TURN_MS = 5;

/**
 * Each match is bounded by the size of its pattern, but a request may try any number of names. The result throws what
 * `refusal` makes once its calls have taken `MAX_MATCHING_MS` together.
 */
export function timeLimited<Args extends unknown[]>(
  matches: (...args: Args) => boolean,
  refusal: (reason: string) => unknown,
): (...args: Args) => boolean {
  let spentMs = 0;
  return (...args) => {
    if (spentMs > MAX_MATCHING_MS) throw refusal(`matching it takes longer than the limit of ${MAX_MATCHING_MS} ms`);
    const startMs = performance.now();
    const isMatch = matches(...args);
    spentMs += performance.now() - startMs;
    return isMatch;
  };
}

/** The items whose names match, found within the time limit and with turns for other clients in between. */
export async function filterByName<Item>(
  items: readonly Item[],
  nameOf: (item: Item) => string,
  matches: NameMatcher,
  refusal: (reason: string) => unknown,
): Promise<Item[]> {
  const limited = timeLimited(matches, refusal);
  const found: Item[] = [];
  let turnEndMs = performance.now() + TURN_MS;
  for (const item of items) {
    if (limited(nameOf(item))) found.push(item);
    if (performance.now() < turnEndMs) continue;
    await nextTurn();
    turnEndMs = performance.now() + TURN_MS;
  }
  return found;
}
