import { SerialQueue } from './serial-queue.ts';

/** Runs the tasks of one key in turn, and those of different keys side by side. An idle key takes no memory. */
export class KeyedQueue {
  readonly #queues = new Map<string, SerialQueue>();

  run<T>(key: string, task: () => Promise<T>): Promise<T> {
    const queue = this.#queues.get(key) ?? new SerialQueue();
    this.#queues.set(key, queue);
    return queue.run(task).finally(() => {
      if (queue.isIdle && this.#queues.get(key) === queue) this.#queues.delete(key);
    });
  }

  /** Resolves once the tasks queued so far have ended. */
  async drained(): Promise<void> {
    await Promise.all([...this.#queues.values()].map((queue) => queue.drained()));
  }
}
