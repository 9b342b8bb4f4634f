import type { Clock, Timer } from '../../../../storage/clock.ts';
import { unavailable } from '../errors.ts';
import { HELD_ANSWER_IDLE_MS, MAX_HELD_ANSWERS } from '../limits.ts';

type Fetch = (indexes: readonly number[]) => Promise<unknown>;

/** Answers that another broker is reading bit by bit. One that it neither reads nor drops is dropped for it. */
export class Shelf {
  readonly #clock: Clock;
  readonly #held = new Map<number, { readonly fetch: Fetch; readonly expiry: Timer }>();
  #nextId = 0;
  #isClosed = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Ask before the work, which may be such as cannot be undone. */
  checkRoom(): void {
    if (this.#held.size >= MAX_HELD_ANSWERS) throw unavailable('too many long answers are being read');
  }

  hold(fetch: Fetch): number {
    this.#put(this.#nextId, fetch);
    return this.#nextId++;
  }

  async fetch(id: number, indexes: readonly number[]): Promise<unknown> {
    const fetch = this.#held.get(id)?.fetch;
    if (!fetch) throw unavailable('the rest of the answer is no longer held');
    this.#put(id, fetch);
    return fetch(indexes);
  }

  drop(id: number): void {
    this.#held.get(id)?.expiry.cancel();
    this.#held.delete(id);
  }

  close(): void {
    this.#isClosed = true;
    for (const id of this.#held.keys()) this.drop(id);
  }

  #put(id: number, fetch: Fetch): void {
    this.drop(id);
    if (this.#isClosed) return;
    this.#held.set(id, { fetch, expiry: this.#clock.setTimer(HELD_ANSWER_IDLE_MS, () => this.drop(id)) });
  }
}
