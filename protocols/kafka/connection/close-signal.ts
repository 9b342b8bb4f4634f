/** Tells parked requests that waiting any longer is pointless. */
export class CloseSignal {
  readonly #listeners = new Set<() => void>();
  #raised = false;

  readonly listen = (listener: () => void): (() => void) => {
    const entry = (): void => listener();
    this.#listeners.add(entry);
    if (this.#raised) queueMicrotask(() => this.raise());
    return () => this.#listeners.delete(entry);
  };

  raise(): void {
    this.#raised = true;
    for (const listener of this.#listeners) {
      this.#listeners.delete(listener);
      listener();
    }
  }
}
