import type { Clock, Timer } from '../../storage/clock.ts';
import { Latencies } from '../../storage/latencies.ts';

const INTERVAL_MS = 50;
/** So that one look with curl does not keep an idle broker waking for good. */
export const UNREAD_MS = 10 * 60_000;

/**
 * How late a timer fires, while somebody is reading that. Node's own monitor gives percentiles since its last reset, which
 * two scrapers would take from each other.
 */
export class EventLoopDelay {
  readonly #clock: Clock;
  readonly #delays = new Latencies();
  #timer: Timer | undefined;
  #readAtMs = 0;
  #isStopped = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  read(): Latencies {
    this.#readAtMs = this.#clock.nowMs();
    if (!this.#timer && !this.#isStopped) this.#arm();
    return this.#delays;
  }

  stop(): void {
    this.#isStopped = true;
    this.#timer?.cancel();
  }

  #arm(): void {
    const dueMs = this.#clock.nowMs() + INTERVAL_MS;
    this.#timer = this.#clock.setTimer(INTERVAL_MS, () => {
      const nowMs = this.#clock.nowMs();
      this.#delays.observe(Math.max(nowMs - dueMs, 0));
      this.#timer = undefined;
      if (nowMs - this.#readAtMs < UNREAD_MS) this.#arm();
    });
  }
}
