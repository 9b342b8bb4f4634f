/** Undoes a start-up, last step first, whether it got to its end or not. */
export class Teardown {
  readonly #steps: (() => Promise<unknown>)[] = [];
  #running: Promise<void> | undefined;

  add(step: () => Promise<unknown>): void {
    this.#steps.push(step);
  }

  /** Runs every step, even after one fails, and then throws the first failure. Later calls share the first. */
  run(): Promise<void> {
    this.#running ??= this.#runSteps();
    return this.#running;
  }

  /** For a start-up that failed: its own error is the one worth reporting. */
  async abort(cause: unknown): Promise<never> {
    await this.run().catch(() => undefined);
    throw cause;
  }

  async #runSteps(): Promise<void> {
    const failures: unknown[] = [];
    for (const step of this.#steps.toReversed()) await step().catch((error: unknown) => failures.push(error));
    if (failures.length > 0) throw failures[0];
  }
}
