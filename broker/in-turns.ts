import { setImmediate as nextTurn } from 'node:timers/promises';

/** So many are worked on side by side, and can share a commit, before other clients get a turn. */
export const ITEMS_PER_TURN = 64;

/** Works through the items a few at a time, and lets other clients in between. */
export async function* inTurns<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Result | Promise<Result>,
): AsyncGenerator<Result[]> {
  for (let start = 0; start < items.length; start += ITEMS_PER_TURN) {
    if (start > 0) await nextTurn();
    yield await Promise.all(items.slice(start, start + ITEMS_PER_TURN).map((item) => work(item)));
  }
}

export async function mapInTurns<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Result | Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for await (const some of inTurns(items, work)) results.push(...some);
  return results;
}
