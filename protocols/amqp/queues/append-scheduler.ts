import type { Backpressure } from '../../../broker/memory-budget.ts';

export interface Appender {
  /** Hands one batch to the store. Returns whether another is ready. */
  appendNext(): boolean;
}

/**
 * Appends at the end of the event loop's turn, so that publishes which arrive together share a batch. A batch is a copy,
 * and is built only when the store has room: one large message for many queues is never copied for all of them at once.
 */
export class AppendScheduler {
  readonly #backpressure: Backpressure;
  readonly #ready = new Set<Appender>();
  #isScheduled = false;

  constructor(backpressure: Backpressure) {
    this.#backpressure = backpressure;
  }

  schedule(appender: Appender): void {
    this.#ready.add(appender);
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(this.#run);
  }

  readonly #run = (): void => {
    for (const appender of this.#ready) {
      if (this.#backpressure.isFull) {
        this.#backpressure.whenRoom(this.#run);
        return;
      }
      this.#ready.delete(appender);
      // To the back of the line, which this loop still reaches.
      if (appender.appendNext()) this.#ready.add(appender);
    }
    this.#isScheduled = false;
  };
}
