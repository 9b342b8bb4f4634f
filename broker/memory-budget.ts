import { MIN_ARRIVAL_BUDGET_BYTES } from './arrival-budget.ts';

/** Tells a handler when to stop reading from producers. */
export interface Backpressure {
  /**
   * Too many appended bytes are waiting for the store. That memory drains without any client's help, so pausing a
   * connection for it cannot deadlock one that also carries acknowledgements.
   */
  readonly isFull: boolean;
  /** Calls back once, when there is room again. Returns the way to withdraw. */
  whenRoom(callback: () => void): () => void;
}

/** Divides one figure among the broker's caches and in-flight data. The rest is for what connections buffer. */
export class MemoryBudget implements Backpressure {
  /** Recent batches, for readers at the tail. */
  readonly cacheBytes: number;
  /** Batches of topics, decompressed and parsed for subscriptions. They may read as much again ahead. */
  readonly parsedBytes: number;
  /** The partitions that were used last. The others are packed away. */
  readonly awakeLogBytes: number;
  /** Transient queues, before they spill to disk. */
  readonly transientBytes: number;
  /** Entries that the ledger store has yet to move out of memory. */
  readonly storeBufferBytes: number;
  /** Requests that are still arriving. It is no share, but a ceiling that ordinary traffic stays far below. */
  readonly arrivalBytes: number;
  readonly #maxInFlightBytes: number;
  #inFlightBytes = 0;
  #waiters = new Set<() => void>();

  constructor(totalBytes: number) {
    this.cacheBytes = Math.floor(totalBytes / 8);
    this.parsedBytes = Math.floor(totalBytes / 16);
    this.awakeLogBytes = Math.floor(totalBytes / 16);
    this.transientBytes = Math.floor(totalBytes / 4);
    this.storeBufferBytes = Math.floor(totalBytes / 4);
    this.arrivalBytes = Math.max(2 * totalBytes, MIN_ARRIVAL_BUDGET_BYTES);
    this.#maxInFlightBytes = Math.floor(totalBytes / 8);
  }

  get isFull(): boolean {
    return this.#inFlightBytes >= this.#maxInFlightBytes;
  }

  reserve(bytes: number): void {
    this.#inFlightBytes += bytes;
  }

  release(bytes: number): void {
    this.#inFlightBytes -= bytes;
    // Waking at half full keeps producers from being paused and resumed for every batch.
    if (this.#waiters.size === 0 || this.#inFlightBytes > this.#maxInFlightBytes / 2) return;
    const waiters = this.#waiters;
    this.#waiters = new Set();
    // On a later turn, so that no handler appends from inside a log's own bookkeeping.
    setImmediate(() => {
      for (const waiter of waiters) waiter();
    });
  }

  whenRoom(callback: () => void): () => void {
    const waiters = this.#waiters;
    const waiter = (): void => callback();
    waiters.add(waiter);
    this.release(0);
    return () => waiters.delete(waiter);
  }
}
