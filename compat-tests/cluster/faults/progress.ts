import { eventually } from '../../support/eventually.ts';
import { type Operation, workloadOf } from './history.ts';

/** Tells when every stream has carried a new message from end to end, and every group has stored an offset. */
export class Progress {
  readonly #workloads: readonly string[];
  /** All that has been attempted so far, and so is expected to work again. */
  readonly #goals = new Set<string>();
  readonly #reached = new Set<string>();
  readonly #newValues = new Set<string>();

  constructor(workloads: readonly string[]) {
    this.#workloads = workloads;
  }

  observe(operation: Operation): void {
    if (!('stream' in operation)) return;
    const { f, type, stream } = operation;
    if (f === 'store-offset') {
      this.#goals.add(`${stream} offsets`);
      if (type === 'ok') this.#reached.add(`${stream} offsets`);
    }
    if (!('value' in operation) || f === 'ack') return;
    const isWrite = f === 'write' || f === 'publish';
    if (isWrite && type === 'invoke') {
      this.#goals.add(`${stream} writes`).add(`${stream} reads`);
      this.#newValues.add(operation.value);
    } else if (type === 'ok' && this.#newValues.has(operation.value)) {
      this.#reached.add(`${stream} ${isWrite ? 'writes' : 'reads'}`);
    }
  }

  /** Only messages that are sent from now on count. */
  async demand(timeoutMs: number, signal: AbortSignal): Promise<void> {
    this.#reached.clear();
    this.#newValues.clear();
    await eventually(() => signal.aborted || this.#missing().length === 0, 'progress', { timeoutMs }).catch(() => {
      throw new Error(`No progress in ${timeoutMs / 1000} s: ${this.#missing().join(', ')}`);
    });
    signal.throwIfAborted();
  }

  #missing(): string[] {
    const goals = [...this.#goals];
    const silent = this.#workloads.filter((name) => !goals.some((goal) => workloadOf(goal) === name));
    return [...silent, ...goals.filter((goal) => !this.#reached.has(goal)).sort()];
  }
}
