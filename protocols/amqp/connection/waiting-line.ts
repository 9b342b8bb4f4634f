export interface Waiter {
  wake(): void;
}

/**
 * Those who found no room in something shared. Being woken does not take a waiter out of the line, being served does.
 * So whoever was passed over is woken first next time, and one busy queue cannot starve the others.
 */
export class WaitingLine {
  readonly #waiters = new Set<Waiter>();

  join(waiter: Waiter): void {
    this.#waiters.add(waiter);
  }

  leave(waiter: Waiter): void {
    this.#waiters.delete(waiter);
  }

  wakeAll(): void {
    for (const waiter of this.#waiters) waiter.wake();
  }
}
