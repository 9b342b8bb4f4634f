import { WaitingLine } from '../connection/waiting-line.ts';

/** The limit that `basic.qos` with `global` puts on all of a channel's consumers together. It can change at any time. */
export class SharedPrefetch {
  readonly waiting = new WaitingLine();
  readonly #ceiling: number;
  #limit: number;
  #isSet = false;
  #count = 0;
  #onCeiling: (() => void) | undefined;

  /** The ceiling is the broker's own limit. Calls back the first time that it is reached. */
  constructor(ceiling: number, onCeiling: () => void) {
    this.#ceiling = ceiling;
    this.#limit = ceiling;
    this.#onCeiling = onCeiling;
  }

  /** Whether the client has set a limit. */
  get isSet(): boolean {
    return this.#isSet;
  }

  get isReached(): boolean {
    return this.#count >= this.#limit;
  }

  /** Zero leaves only the ceiling. */
  setLimit(limit: number): void {
    this.#isSet = limit > 0;
    this.#limit = limit || this.#ceiling;
    this.waiting.wakeAll();
  }

  add(): void {
    if (++this.#count < this.#ceiling) return;
    this.#onCeiling?.();
    this.#onCeiling = undefined;
  }

  remove(): void {
    if (this.#count-- === this.#limit) this.waiting.wakeAll();
  }
}
