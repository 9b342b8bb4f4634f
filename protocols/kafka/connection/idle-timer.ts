import type { Clock, Timer } from '../../../storage/clock.ts';

/** Calls back after each `timeoutMs` without a `touch`. Touching sets no timer, so it is cheap enough for every read. */
export class IdleTimer {
  readonly #clock: Clock;
  readonly #timeoutMs: number;
  readonly #onIdle: () => void;
  #touchedAtMs: number;
  #timer: Timer;

  constructor(clock: Clock, timeoutMs: number, onIdle: () => void) {
    this.#clock = clock;
    this.#timeoutMs = timeoutMs;
    this.#onIdle = onIdle;
    this.#touchedAtMs = clock.nowMs();
    this.#timer = clock.setTimer(timeoutMs, this.#check);
  }

  touch(): void {
    this.#touchedAtMs = this.#clock.nowMs();
  }

  cancel(): void {
    this.#timer.cancel();
  }

  readonly #check = (): void => {
    const remainingMs = this.#touchedAtMs + this.#timeoutMs - this.#clock.nowMs();
    this.#timer = this.#clock.setTimer(remainingMs > 0 ? remainingMs : this.#timeoutMs, this.#check);
    if (remainingMs <= 0) this.#onIdle();
  };
}
