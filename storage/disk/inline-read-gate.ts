/** A larger read is worth its trip through the thread pool. */
const MAX_INLINE_BYTES = 128 * 1024;
/** After this much inline reading the event loop gets a turn. */
const MAX_TURN_MS = 1;
/** A read that takes longer has probably waited for the disk. */
const SLOW_READ_MS = 0.25;
/** A slow read is paid off over this multiple of its time, so waiting takes at most 0.5% of the event loop's. */
const PAYBACK_FACTOR = 200;
/** Inline reads go on with this much unpaid, since a read may be slow only because the thread was preempted. */
const CREDIT_MS = 2000;
const MAX_DEBT_MS = 12_000;

/**
 * Decides which reads run on the event loop. A small read from the page cache takes a fraction of the time that waking
 * a pool thread does. Node cannot ask whether a page is cached, so this goes by how long the last reads took.
 */
export class InlineReadGate {
  #paidOffAtMs = 0;
  #turnMs = 0;

  allows(bytes: number, nowMs: number): boolean {
    return bytes <= MAX_INLINE_BYTES && this.#turnMs < MAX_TURN_MS && this.#paidOffAtMs - nowMs <= CREDIT_MS;
  }

  noteInlineRead(startMs: number, endMs: number): void {
    const tookMs = endMs - startMs;
    this.#turnMs += tookMs;
    if (tookMs <= SLOW_READ_MS) return;
    const debtMs = Math.max(this.#paidOffAtMs - endMs, 0) + tookMs * PAYBACK_FACTOR;
    this.#paidOffAtMs = endMs + Math.min(debtMs, MAX_DEBT_MS);
  }

  /** Its result came by way of the event loop, which has therefore had its turn. */
  notePooledRead(): void {
    this.#turnMs = 0;
  }
}
