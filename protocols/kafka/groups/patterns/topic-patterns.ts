import type { Topics } from '../../../../broker/topics/topics.ts';
import type { Clock } from '../../../../storage/clock.ts';
import { ErrorCode } from '../../error-codes.ts';
import { Refusal } from '../../refusal.ts';
import { compilePattern } from './compile-pattern.ts';

const LISTING_INTERVAL_MS = 1000;
const FORGET_UNUSED_AFTER_MS = 120_000;
export const MAX_PATTERNS = 10_000;
const TOO_MANY = new Refusal(ErrorCode.CoordinatorNotAvailable, `${MAX_PATTERNS} regular expressions are in use`);
/** How long one pattern may hold the event loop before other work has a turn. */
const TURN_MS = 5;

interface Search {
  readonly pattern: string;
  readonly matches: Set<string>;
  /** Names with a serial number up to this one have been tried. */
  triedUpTo: number;
  /** Where an unfinished search goes on. */
  cursor: Iterator<[name: string, serial: number]> | undefined;
  hasFinishedOnce: boolean;
  usedAtMs: number;
}

/**
 * Knows which topics the subscribed patterns match. Matching goes on in the background in short turns, so that neither
 * a costly pattern nor a great many topics holds up requests, and each name is tried once for each pattern.
 */
export class TopicPatterns {
  readonly #topics: Pick<Topics, 'list'>;
  readonly #clock: Clock;
  /** Topic names, in the order of their serial numbers. */
  readonly #serials = new Map<string, number>();
  readonly #searches = new Map<string, Search>();
  readonly #waiting = new Set<Search>();
  #lastSerial = 0;
  #listedAtMs = Number.NEGATIVE_INFINITY;
  #turn: NodeJS.Immediate | undefined;

  constructor(topics: Pick<Topics, 'list'>, clock: Clock) {
    this.#topics = topics;
    this.#clock = clock;
  }

  /** The reason to refuse a pattern, if there is one. */
  check(pattern: string): Refusal | undefined {
    if (this.#searches.has(pattern)) return undefined;
    this.#listIfDue(this.#clock.nowMs());
    const compiled = this.#searches.size < MAX_PATTERNS ? compilePattern(pattern) : TOO_MANY;
    return compiled instanceof Refusal ? compiled : undefined;
  }

  /** Undefined until the first search has finished. A new topic shows in a later call than the one that notices it. */
  matching(pattern: string): ReadonlySet<string> | undefined {
    const nowMs = this.#clock.nowMs();
    const search = this.#searches.get(pattern) ?? this.#newSearch(pattern);
    search.usedAtMs = nowMs;
    this.#listIfDue(nowMs);
    if (!search.hasFinishedOnce || search.triedUpTo < this.#lastSerial) this.#enqueue(search);
    return search.hasFinishedOnce ? search.matches : undefined;
  }

  stop(): void {
    clearImmediate(this.#turn);
    this.#waiting.clear();
  }

  #newSearch(pattern: string): Search {
    const matches = new Set<string>();
    const search = { pattern, matches, triedUpTo: 0, cursor: undefined, hasFinishedOnce: false, usedAtMs: 0 };
    this.#searches.set(pattern, search);
    return search;
  }

  #listIfDue(nowMs: number): void {
    if (nowMs - this.#listedAtMs < LISTING_INTERVAL_MS) return;
    this.#listedAtMs = nowMs;
    const names = new Set(this.#topics.list().map(({ name }) => name));
    for (const name of names) if (!this.#serials.has(name)) this.#serials.set(name, ++this.#lastSerial);
    const gone = [...this.#serials.keys()].filter((name) => !names.has(name));
    for (const name of gone) this.#serials.delete(name);
    for (const search of this.#searches.values()) {
      for (const name of gone) search.matches.delete(name);
      if (nowMs - search.usedAtMs < FORGET_UNUSED_AFTER_MS) continue;
      this.#searches.delete(search.pattern);
      this.#waiting.delete(search);
    }
  }

  #enqueue(search: Search): void {
    this.#waiting.add(search);
    this.#turn ??= setImmediate(() => this.#takeTurn());
  }

  #takeTurn(): void {
    this.#turn = undefined;
    const [search, following] = this.#waiting;
    if (!search) return;
    this.#waiting.delete(search);
    if (this.#advance(search)) {
      search.cursor = undefined;
      search.triedUpTo = this.#lastSerial;
      search.hasFinishedOnce = true;
    } else {
      this.#enqueue(search);
    }
    if (following) this.#enqueue(following);
  }

  /** Returns whether the search has finished. */
  #advance(search: Search): boolean {
    // Compiled anew for each turn, because a compiled pattern gathers megabytes of states as it is used.
    const compiled = compilePattern(search.pattern);
    if (compiled instanceof Refusal) return true;
    const deadlineMs = performance.now() + TURN_MS;
    search.cursor ??= this.#serials.entries();
    for (let next = search.cursor.next(); !next.done; next = search.cursor.next()) {
      const [name, serial] = next.value;
      if (serial <= search.triedUpTo) continue;
      if (compiled.testExact(name)) search.matches.add(name);
      if (performance.now() >= deadlineMs) return false;
    }
    return true;
  }
}
