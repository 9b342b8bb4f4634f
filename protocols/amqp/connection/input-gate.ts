import type { Backpressure } from '../../../broker/memory-budget.ts';
import { MAX_HELD_INPUT_BYTES } from '../limits.ts';

/** Counts what one connection's input holds in memory, and says when to stop reading it. */
export class InputGate {
  /** Claimed by content headers whose bodies have not all arrived. */
  incompleteBodyBytes = 0;
  readonly #backpressure: Backpressure;
  readonly #onOpened: () => void;
  #heldBytes = 0;
  #holdsTooMuch = false;
  #stopWaitingForStore: (() => void) | undefined;

  constructor(backpressure: Backpressure, onOpened: () => void) {
    this.#backpressure = backpressure;
    this.#onOpened = onOpened;
  }

  get isOpen(): boolean {
    return !this.#holdsTooMuch && !this.#stopWaitingForStore;
  }

  /** Only for memory that is released without further input. */
  hold(bytes: number): void {
    this.#heldBytes += bytes;
    if (this.#heldBytes >= MAX_HELD_INPUT_BYTES) this.#holdsTooMuch = true;
  }

  release(bytes: number): void {
    this.#heldBytes -= bytes;
    if (!this.#holdsTooMuch || this.#heldBytes > MAX_HELD_INPUT_BYTES / 2) return;
    this.#holdsTooMuch = false;
    this.#onOpened();
  }

  /** Called after a publish, so that a full store never pauses a connection that only consumes. */
  yieldToStore(): void {
    if (this.#stopWaitingForStore || !this.#backpressure.isFull) return;
    this.#stopWaitingForStore = this.#backpressure.whenRoom(() => {
      this.#stopWaitingForStore = undefined;
      this.#onOpened();
    });
  }

  dispose(): void {
    this.#stopWaitingForStore?.();
    this.#stopWaitingForStore = undefined;
  }
}
