import type { Clock, Timer } from '../../../storage/clock.ts';

/** At most one pending timer for each key. */
export class KeyedTimers<Key> {
  readonly #clock: Clock;
  readonly #timers = new Map<Key, Timer>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  has(key: Key): boolean {
    return this.#timers.has(key);
  }

  /** Replaces the key's timer. */
  set(key: Key, delayMs: number, callback: () => void): void {
    this.#timers.get(key)?.cancel();
    const timer = this.#clock.setTimer(delayMs, () => {
      this.#timers.delete(key);
      callback();
    });
    this.#timers.set(key, timer);
  }

  cancel(key: Key): void {
    this.#timers.get(key)?.cancel();
    this.#timers.delete(key);
  }

  cancelAll(): void {
    for (const timer of this.#timers.values()) timer.cancel();
    this.#timers.clear();
  }
}
