/** Tells listeners that something has changed: in a microtask, so that they see no change half made. */
export class ChangeSignal {
  readonly #listeners = new Set<() => void>();
  #isRaised = false;

  /** Returns the way to stop. */
  listen(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  raise(): void {
    if (this.#isRaised) return;
    this.#isRaised = true;
    queueMicrotask(() => {
      this.#isRaised = false;
      for (const listener of [...this.#listeners]) listener();
    });
  }
}
