import type { Clock, Timer } from '../../../clock.ts';

interface Event {
  readonly dueMs: number;
  callback: (() => void) | undefined;
}

/** A clock that jumps to its next timer whenever the code under test has nothing left to do. */
export class VirtualTime implements Clock {
  #nowMs = 0;
  /** The next is last. */
  #events: Event[] = [];
  #isScheduled = false;
  #isStopped = false;

  get pendingTimers(): number {
    return this.#events.filter(({ callback }) => callback).length;
  }

  nowMs(): number {
    return this.#nowMs;
  }

  setTimer(delayMs: number, callback: () => void): Timer {
    const event: Event = { dueMs: this.#nowMs + delayMs, callback };
    this.#events.splice(this.#events.findLastIndex(({ dueMs }) => dueMs > event.dueMs) + 1, 0, event);
    this.#schedule();
    return {
      cancel: () => {
        event.callback = undefined;
      },
    };
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.setTimer(delayMs, resolve));
  }

  stop(): void {
    this.#isStopped = true;
  }

  #schedule(): void {
    if (this.#isScheduled || this.#isStopped) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      while (this.#events.length > 0 && !this.#events.at(-1)?.callback) this.#events.pop();
      const dueMs = this.#events.at(-1)?.dueMs;
      if (dueMs === undefined) return;
      this.#nowMs = dueMs;
      while (this.#events.at(-1)?.dueMs === dueMs) this.#events.pop()?.callback?.();
      this.#schedule();
    });
  }
}
