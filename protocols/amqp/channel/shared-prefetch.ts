import { WaitingLine } from '../connection/waiting-line.ts';

/** The limit that `basic.qos` with `global` puts on all of a channel's consumers together. It can change at any time. */
export class SharedPrefetch {
  readonly waiting = new WaitingLine();
  #limit = 0;
  #count = 0;

  get isReached(): boolean {
    return this.#limit > 0 && this.#count >= this.#limit;
  }

  /** Zero is no limit. */
  setLimit(limit: number): void {
    this.#limit = limit;
    this.waiting.wakeAll();
  }

  add(): void {
    this.#count++;
  }

  remove(): void {
    if (this.#count-- === this.#limit) this.waiting.wakeAll();
  }
}
