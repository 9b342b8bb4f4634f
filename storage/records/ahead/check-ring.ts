import { copyBytes } from '../compression/copy-bytes.ts';

/** Enough to keep a worker busy while the main thread has a long turn. */
export const RING_SLOTS = 64;
/** Only the pages that batches have touched take memory. */
export const SLOT_BYTES = 256 * 1024;

const Counter = { offered: 0, claimed: 1, wantsWaking: 2 } as const;
const Field = { length: 0, requireKeys: 1, done: 2 } as const;
const COUNTERS = 4;
const FIELDS = 4;
const RESULTS_AT = (COUNTERS + RING_SLOTS * FIELDS) * Int32Array.BYTES_PER_ELEMENT;
const BATCHES_AT = RESULTS_AT + RING_SLOTS * Float64Array.BYTES_PER_ELEMENT;

/** Counters wrap at 32 bits, which the number of slots divides. */
const slotOf = (count: number): number => count & (RING_SLOTS - 1);
const fieldAt = (slot: number, field: number): number => COUNTERS + slot * FIELDS + field;

/**
 * Copies of batches in memory that two threads share. The main thread offers them in turn, and whichever thread is free
 * claims the oldest. Each atomic write publishes the plain writes before it.
 */
export class CheckRing {
  readonly memory: SharedArrayBuffer;
  readonly #words: Int32Array;
  readonly #results: Float64Array;
  readonly #bytes: Buffer;

  constructor(memory = new SharedArrayBuffer(BATCHES_AT + RING_SLOTS * SLOT_BYTES)) {
    this.memory = memory;
    this.#words = new Int32Array(memory, 0, RESULTS_AT / Int32Array.BYTES_PER_ELEMENT);
    this.#results = new Float64Array(memory, RESULTS_AT, RING_SLOTS);
    this.#bytes = Buffer.from(memory, BATCHES_AT);
  }

  /** The slot that `offer` fills next. The caller must know it to be free. */
  get nextSlot(): number {
    return slotOf(Atomics.load(this.#words, Counter.offered));
  }

  offer(batch: Buffer, requireKeys: boolean): void {
    const slot = this.nextSlot;
    copyBytes(batch, this.#bytes, slot * SLOT_BYTES);
    this.#words[fieldAt(slot, Field.length)] = batch.length;
    this.#words[fieldAt(slot, Field.requireKeys)] = Number(requireKeys);
    this.#words[fieldAt(slot, Field.done)] = 0;
    Atomics.add(this.#words, Counter.offered, 1);
  }

  announceOffers(): void {
    Atomics.notify(this.#words, Counter.offered);
  }

  /** Blocks the thread while there is nothing to claim. */
  awaitOffers(): void {
    Atomics.wait(this.#words, Counter.offered, Atomics.load(this.#words, Counter.claimed));
  }

  /** The oldest slot that no thread has claimed, which is now the caller's. */
  claim(): number | undefined {
    for (;;) {
      const claimed = Atomics.load(this.#words, Counter.claimed);
      if (claimed === Atomics.load(this.#words, Counter.offered)) return undefined;
      if (Atomics.compareExchange(this.#words, Counter.claimed, claimed, claimed + 1) === claimed)
        return slotOf(claimed);
    }
  }

  batchIn(slot: number): Buffer {
    const start = slot * SLOT_BYTES;
    return this.#bytes.subarray(start, start + (this.#words[fieldAt(slot, Field.length)] as number));
  }

  requiresKeys(slot: number): boolean {
    return this.#words[fieldAt(slot, Field.requireKeys)] === 1;
  }

  finish(slot: number, result: number | undefined): void {
    this.#results[slot] = result ?? Number.NaN;
    Atomics.store(this.#words, fieldAt(slot, Field.done), 1);
  }

  isFinished(slot: number): boolean {
    return Atomics.load(this.#words, fieldAt(slot, Field.done)) === 1;
  }

  resultIn(slot: number): number | undefined {
    const result = this.#results[slot];
    return Number.isNaN(result) ? undefined : result;
  }

  /** A message costs more than a look at the ring, so the worker sends one only when asked. */
  askToBeWoken(): void {
    Atomics.store(this.#words, Counter.wantsWaking, 1);
  }

  takeWakeRequest(): boolean {
    return Atomics.exchange(this.#words, Counter.wantsWaking, 0) === 1;
  }
}
