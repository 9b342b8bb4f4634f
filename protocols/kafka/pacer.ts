import { setImmediate as nextTurn } from 'node:timers/promises';
import { MAX_ITEMS_PER_TURN } from './limits.ts';

/** Spreads one request's items over turns of the event loop, so that other clients' heartbeats are not held up. */
export class Pacer {
  #items = 0;

  /** Counts work done. Gives a promise, to be awaited, only when the request has had its share of this turn. */
  step(items = 1): Promise<void> | undefined {
    this.#items += items;
    if (this.#items < MAX_ITEMS_PER_TURN) return undefined;
    this.#items = 0;
    return nextTurn();
  }

  /** Serves a turn's worth of items side by side. Calls on one pacer must not overlap, or each would take a share. */
  async map<T, R>(items: readonly T[], serve: (item: T) => R | Promise<R>): Promise<R[]> {
    const results: R[] = [];
    for (let start = 0; start < items.length; start += MAX_ITEMS_PER_TURN) {
      const part = items.slice(start, start + MAX_ITEMS_PER_TURN);
      results.push(...(await Promise.all(part.map((item) => serve(item)))));
      await this.step(part.length);
    }
    return results;
  }
}
