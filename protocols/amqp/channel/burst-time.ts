import type { Clock } from '../../../storage/clock.ts';

const timesByClock = new WeakMap<Clock, BurstTime>();

/** Reads a clock once for all the messages that are handled without a pause, since a reading costs as much as routing. */
export class BurstTime {
  readonly #clock: Clock;
  #nowMs = 0;
  #isCurrent = false;

  private constructor(clock: Clock) {
    this.#clock = clock;
  }

  static of(clock: Clock): BurstTime {
    const time = timesByClock.get(clock) ?? new BurstTime(clock);
    timesByClock.set(clock, time);
    return time;
  }

  nowMs(): number {
    if (!this.#isCurrent) {
      this.#isCurrent = true;
      this.#nowMs = this.#clock.nowMs();
      void Promise.resolve().then(this.#expire);
    }
    return this.#nowMs;
  }

  readonly #expire = (): void => {
    this.#isCurrent = false;
  };
}
