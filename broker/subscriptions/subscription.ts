export interface Consumer<Item> {
  /** Asked before every delivery. After it turns true again, call `Dispatcher.dispatch`. */
  hasCredit(): boolean;
  deliver(item: Item): void;
  /**
   * For a supply's only consumer, straight after `deliver`: takes up to so many of the items that follow in one step, and
   * returns their number. Whatever it leaves comes through `deliver`.
   */
  takeMore?(maxCount: number): number;
  /** The supply could not be read, and the consumer has been removed. */
  fail(error: Error): void;
}

/** Who would get the next item: a consumer with credit, a single `take`, or nobody. */
export type Demand = 'consumer' | 'taker' | 'nobody';

/** The answer of a supply that has done a step of its own work, such as dropping an item, and should be asked again. */
export const ASK_AGAIN = Symbol('ask again');

/** What a dispatcher hands out: the records of one or more backlogs, in the order and the form that a protocol wants. */
export interface Supply<Item> {
  readonly readyCount: number;
  /** Whether it has to be asked even while there is no consumer, since it drops items by itself. */
  readonly needsUpkeep: boolean;
  /**
   * Claims the next item, or returns undefined if there is none or the demand is `nobody`. A promise means that
   * something has to be read first: it is asked again once that settles.
   */
  next(demand: Demand): Item | Promise<void> | typeof ASK_AGAIN | undefined;
  /** `next` has failed. Whoever was waiting has been told, and it is not asked again before the next `dispatch`. */
  onFailure(error: Error): void;
}
