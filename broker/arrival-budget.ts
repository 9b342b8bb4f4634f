/** A connection that holds no more than this is not counted, which keeps ordinary traffic off the books. */
export const UNCOUNTED_ARRIVAL_BYTES = 64 * 1024;
/** Room for a few of the largest requests at once, however small the memory budget is. */
export const MIN_ARRIVAL_BUDGET_BYTES = 512 * 1024 * 1024;

/** One connection's input that cannot be served until the rest of it has arrived. */
export interface Arrival {
  /** Says how much that is now. A connection that closes must say 0. */
  hold(bytes: number): void;
}

interface Holder {
  countedBytes: number;
  readonly evict: (reason: string) => void;
}

/**
 * Bounds the unfinished input of all connections together. Pausing could not, since that memory is freed only by reading
 * on. Whoever has gone longest without finishing anything is evicted, so stalled senders cannot shut the others out.
 */
export class ArrivalBudget {
  readonly #maxBytes: number;
  /** In the order in which they would be evicted. */
  readonly #holders = new Set<Holder>();
  #heldBytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** `evict` must close the connection. It is called in a microtask, and never from within `hold`. */
  track(evict: (reason: string) => void): Arrival {
    const holder: Holder = { countedBytes: 0, evict };
    return { hold: (bytes) => this.#count(holder, bytes > UNCOUNTED_ARRIVAL_BYTES ? bytes : 0) };
  }

  #count(holder: Holder, bytes: number): void {
    if (bytes === holder.countedBytes) return;
    if (bytes < holder.countedBytes) this.#holders.delete(holder);
    if (bytes > 0) this.#holders.add(holder);
    this.#heldBytes += bytes - holder.countedBytes;
    holder.countedBytes = bytes;
    if (this.#heldBytes > this.#maxBytes) this.#evictOldest();
  }

  #evictOldest(): void {
    const [oldest] = this.#holders;
    if (!oldest) return;
    const reason = `unfinished requests on all connections exceed ${this.#maxBytes} bytes; see --memory-budget`;
    queueMicrotask(() => oldest.evict(reason));
    this.#count(oldest, 0);
  }
}
