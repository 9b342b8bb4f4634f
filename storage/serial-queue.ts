/** Runs tasks one at a time, in call order. A task that fails does not hold up the next. */
export class SerialQueue {
  #tail: Promise<unknown> = Promise.resolve();
  #length = 0;

  get isIdle(): boolean {
    return this.#length === 0;
  }

  run<T>(task: () => Promise<T>): Promise<T> {
    this.#length++;
    const result = this.#tail.then(task).finally(() => this.#length--);
    this.#tail = result.catch(() => undefined);
    return result;
  }

  /** Resolves once the tasks queued so far have ended. */
  async drained(): Promise<void> {
    await this.#tail;
  }
}
