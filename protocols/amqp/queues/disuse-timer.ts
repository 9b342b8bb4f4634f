import type { Clock, Timer } from '../../../storage/clock.ts';
import { UNLIMITED } from './queue-settings.ts';

export interface Expirable {
  readonly expiresMs: number;
  readonly hasConsumers: boolean;
}

/** Calls back when a queue has had no consumer, and no other use, for its `x-expires`. */
export class DisuseTimer {
  readonly #clock: Clock;
  readonly #queue: () => Expirable;
  readonly #onExpired: () => void;
  #lastUsedMs = 0;
  #timer: Timer | undefined;

  constructor(clock: Clock, queue: () => Expirable, onExpired: () => void) {
    this.#clock = clock;
    this.#queue = queue;
    this.#onExpired = onExpired;
  }

  get hasExpired(): boolean {
    return this.#remainingMs <= 0;
  }

  /** A running timer is left alone, and finds the new time when it fires. */
  touch(): void {
    this.#lastUsedMs = this.#clock.nowMs();
    if (!this.#timer) this.#arm();
  }

  cancel(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
  }

  get #remainingMs(): number {
    const { expiresMs, hasConsumers } = this.#queue();
    return hasConsumers ? UNLIMITED : this.#lastUsedMs + expiresMs - this.#clock.nowMs();
  }

  #arm(): void {
    const remainingMs = this.#remainingMs;
    if (remainingMs === UNLIMITED) return;
    this.#timer = this.#clock.setTimer(remainingMs, () => {
      this.#timer = undefined;
      if (this.hasExpired) this.#onExpired();
      else this.#arm();
    });
  }
}
