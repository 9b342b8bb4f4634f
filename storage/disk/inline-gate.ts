/** After this much inline work the event loop gets a turn. */
const MAX_TURN_MS = 1;
/** A call that takes longer has probably waited for the disk. */
const SLOW_CALL_MS = 0.25;
/** A slow call is paid off over this multiple of its time, so waiting takes at most 0.5% of the event loop's. */
const PAYBACK_FACTOR = 200;
/** Inline calls go on with this much unpaid, since one may be slow only because the thread was preempted. */
const CREDIT_MS = 2000;
const MAX_DEBT_MS = 12_000;

/**
 * Decides which reads or writes run on the event loop. A small one that the page cache serves takes a fraction of the
 * time that waking a pool thread does. Node cannot ask whether a call would wait, so this goes by how long the last took.
 */
export class InlineGate {
  readonly #maxBytes: number;
  #paidOffAtMs = 0;
  #turnMs = 0;

  /** A call larger than `maxBytes` is worth its trip through the thread pool. */
  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  allows(bytes: number, nowMs: number): boolean {
    return bytes <= this.#maxBytes && this.#turnMs < MAX_TURN_MS && this.#paidOffAtMs - nowMs <= CREDIT_MS;
  }

  noteInline(startMs: number, endMs: number): void {
    const tookMs = endMs - startMs;
    this.#turnMs += tookMs;
    if (tookMs <= SLOW_CALL_MS) return;
    const debtMs = Math.max(this.#paidOffAtMs - endMs, 0) + tookMs * PAYBACK_FACTOR;
    this.#paidOffAtMs = endMs + Math.min(debtMs, MAX_DEBT_MS);
  }

  /** Its result came by way of the event loop, which has therefore had its turn. */
  notePooled(): void {
    this.#turnMs = 0;
  }
}
