import type { Backlog, Lag } from '../../../admin/types.ts';

/** A message younger than this is only on its way. */
const OLD_SECONDS = 30;
/** Longer than the 5 s between a Kafka client's commits. */
const STILL_MS = 8000;
/** A reader that has been seen to move gets longer, or a slow one would be called stuck between any two messages. */
const STILL_AFTER_MOVING_MS = 30_000;
/** The age and the time of a look are not taken at the same instant. */
const AGE_SLACK_MS = 3000;
const MAX_WATCHED = 20_000;

export interface Health {
  readonly state: 'stuck' | 'unread' | 'behind' | 'flowing' | 'empty' | 'stream';
  /** The indexes of the positions that do not move. */
  readonly stuckPositions: readonly number[];
}

interface Mark {
  /** Absent for a queue's own messages, which have no position. */
  readonly offset?: number | null;
  readonly messages: number;
  readonly oldestAtMs: number;
  readonly stuckAtMs: number;
}

function hasMoved(earlier: Mark, now: Omit<Mark, 'stuckAtMs'>): boolean {
  if (now.offset !== undefined) return now.offset !== earlier.offset;
  return now.messages < earlier.messages || now.oldestAtMs > earlier.oldestAtMs + AGE_SLACK_MS;
}

/** The broker says how far behind a reader is. Whether it is moving takes two looks, which this compares. */
export class ProgressWatch {
  /** Least recently seen first. */
  readonly #marks = new Map<string, Mark>();

  look(backlog: Backlog, nowMs: number): Health {
    const { kind, scope, name, topic, messages, seconds, consumers, positions = [] } = backlog;
    const id = [kind, scope, name, topic];
    const stuckPositions = positions.flatMap((position, index) => {
      const key = JSON.stringify([...id, position.topic, position.partition]);
      // A message that waits for its delivery time is nobody's fault, and its watch starts when that comes.
      if (position.isDelayed) this.#marks.delete(key);
      return !position.isDelayed && this.#isStuck(key, position, nowMs) ? [index] : [];
    });
    const hasOwn = messages > positions.reduce((sum, position) => sum + position.messages, 0);
    const isOwnStuck = this.#isStuck(JSON.stringify(id), backlog, nowMs) && hasOwn;

    const health = (state: Health['state']): Health => ({ state, stuckPositions: [] });
    if (backlog.isRetention) return health('stream');
    if (messages === 0) return health('empty');
    if (consumers === 0 && kind !== 'forwarder') return health('unread');
    if (isOwnStuck || stuckPositions.length > 0) return { state: 'stuck', stuckPositions };
    return health(seconds >= OLD_SECONDS ? 'behind' : 'flowing');
  }

  #isStuck(key: string, { offset, messages, seconds }: Lag & Pick<Mark, 'offset'>, nowMs: number): boolean {
    const earlier = this.#marks.get(key);
    this.#marks.delete(key);
    if (messages === 0) return false;
    const now = { offset, messages, oldestAtMs: nowMs - seconds * 1000 };
    const stuckAtMs = nowMs + (earlier ? STILL_AFTER_MOVING_MS : STILL_MS);
    const mark = earlier && !hasMoved(earlier, now) ? earlier : { ...now, stuckAtMs };
    this.#marks.set(key, mark);
    for (const oldest of this.#marks.keys()) {
      if (this.#marks.size <= MAX_WATCHED) break;
      this.#marks.delete(oldest);
    }
    return seconds >= OLD_SECONDS && nowMs >= mark.stuckAtMs;
  }
}
