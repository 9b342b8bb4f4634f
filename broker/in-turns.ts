import { setImmediate as nextTurn } from 'node:timers/promises';

/** So many are worked on side by side, and can share a commit, before other clients get a turn. */
export const ITEMS_PER_TURN = 64;
/** As many rows or positions in memory take a few milliseconds. */
export const WEIGHT_PER_TURN = 8 * ITEMS_PER_TURN;

type Work<Item, Result> = (item: Item, index: number) => Result | Promise<Result>;

/** Works through the items a few at a time, and lets other clients in between. An item is never divided. */
export async function* inTurns<Item, Result>(
  items: readonly Item[],
  work: Work<Item, Result>,
  weightOf: (item: Item) => number = () => WEIGHT_PER_TURN / ITEMS_PER_TURN,
): AsyncGenerator<Result[]> {
  for (let start = 0, end = 0; start < items.length; start = end) {
    for (let weight = 0; end < items.length && weight < WEIGHT_PER_TURN; end++) {
      weight += Math.max(weightOf(items[end] as Item), 1);
    }
    if (start > 0) await nextTurn();
    yield await Promise.all(items.slice(start, end).map((item, at) => work(item, start + at)));
  }
}

export async function mapInTurns<Item, Result>(
  items: readonly Item[],
  work: Work<Item, Result>,
  weightOf?: (item: Item) => number,
): Promise<Result[]> {
  const results: Result[] = [];
  for await (const some of inTurns(items, work, weightOf)) results.push(...some);
  return results;
}

/** For work in memory. `weightOf` counts an item's rows or positions. */
export function mapByWeight<Item, Result>(
  items: readonly Item[],
  work: Work<Item, Result>,
  weightOf: (item: Item) => number = () => 1,
): Promise<Result[]> {
  return mapInTurns(items, work, weightOf);
}
