import type { Lane, LaneOrder } from './lane.ts';

/** Each head may take a read from another broker and a sync of its cursor, so they are fetched side by side. */
const MAX_HEADS_AWAITED = 64;

/** The partitions that a queue reads. */
export interface TopicLanes {
  /** For each topic that it has left and not finished, oldest first. */
  readonly left: readonly (readonly Lane[])[];
  readonly joined: readonly Lane[];
}

/** Partitions have no common order. Going by time lets the oldest message expire first, and be dropped first. */
function oldestOf(lanes: readonly Lane[]): Lane | Promise<void> | undefined {
  if (lanes.length === 1) return lanes[0]?.backlog.readyCount ? lanes[0] : undefined;
  let oldest: Lane | undefined;
  let oldestMs = Number.POSITIVE_INFINITY;
  let awaited: Promise<void>[] | undefined;
  for (const lane of lanes) {
    const head = lane.backlog.head();
    if (head instanceof Promise) {
      // If a later lane throws, nobody waits for this one. Its failure is met again by the next look.
      head.catch(() => undefined);
      awaited ??= [];
      if (awaited.push(head) === MAX_HEADS_AWAITED) break;
    } else if (head && head.timestampMs < oldestMs) {
      oldest = lane;
      oldestMs = head.timestampMs;
    }
  }
  return awaited ? Promise.all(awaited).then(() => undefined) : oldest;
}

/** All of a queue's lanes: what a topic that it has left still owes it, then its own logs, then its topic. */
export class QueueLanes implements LaneOrder {
  readonly #own: LaneOrder;
  #topics: TopicLanes | undefined;
  #all: { readonly own: readonly Lane[]; readonly lanes: readonly Lane[] } | undefined;

  constructor(own: LaneOrder) {
    this.#own = own;
  }

  get lanes(): readonly Lane[] {
    const own = this.#own.lanes;
    if (!this.#topics) return own;
    if (this.#all?.own !== own)
      this.#all = { own, lanes: [...this.#topics.left.flat(), ...own, ...this.#topics.joined] };
    return this.#all.lanes;
  }

  setTopics(topics: TopicLanes): void {
    this.#topics = topics.left.length + topics.joined.length > 0 ? topics : undefined;
    this.#all = undefined;
  }

  next(): Lane | Promise<void> | undefined {
    if (!this.#topics) return this.#own.next();
    for (const lanes of this.#topics.left) {
      const lane = oldestOf(lanes);
      if (lane) return lane instanceof Promise ? lane : this.#unlessOwnIsOlder(lane);
    }
    return this.#own.next() ?? oldestOf(this.#topics.joined);
  }

  advance(): void {
    this.#own.advance();
  }

  /** The queue's own logs hold what came after it left a topic, but may still hold some from before it joined. */
  #unlessOwnIsOlder(left: Lane): Lane | Promise<void> | undefined {
    const own = this.#own.next();
    return own instanceof Promise ? own : oldestOf(own ? [left, own] : [left]);
  }
}
