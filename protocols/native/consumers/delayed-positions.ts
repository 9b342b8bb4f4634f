import type { Clock, Timer } from '../../../storage/clock.ts';

/**
 * Offsets whose delivery time has not come, as a binary heap with one timer. Nothing is stored: a delayed message stays
 * unacknowledged in its log, so after a restart it is read and set aside again.
 */
export class DelayedPositions {
  readonly #clock: Clock;
  readonly #onDue: (offset: number) => void;
  /** Two arrays of numbers take a third of the memory of one array of objects. */
  #dueTimesMs: number[] = [];
  #offsets: number[] = [];
  #timer: Timer | undefined;

  constructor(clock: Clock, onDue: (offset: number) => void) {
    this.#clock = clock;
    this.#onDue = onDue;
  }

  get size(): number {
    return this.#offsets.length;
  }

  /** A scan, which suits an operator's question and not dispatch. */
  has(offset: number): boolean {
    return this.#offsets.includes(offset);
  }

  /** Takes the offset, unless its time has come. */
  holdUntil(dueMs: number, offset: number): boolean {
    // While the timer is late, a chunk must not pass the one before it.
    if (dueMs <= this.#clock.nowMs() && dueMs < this.#dueAt(0)) return false;
    let index = this.size;
    for (; index > 0 && this.#dueAt((index - 1) >> 1) > dueMs; index = (index - 1) >> 1) {
      this.#move((index - 1) >> 1, index);
    }
    this.#put(index, dueMs, offset);
    if (index === 0) this.#arm();
    return true;
  }

  /** Gives up every offset as if it were due. */
  clear(): void {
    const offsets = this.#offsets;
    this.#offsets = [];
    this.#dueTimesMs = [];
    this.#arm();
    this.#giveUp(offsets);
  }

  #arm(): void {
    this.#timer?.cancel();
    const delayMs = this.#dueAt(0) - this.#clock.nowMs();
    this.#timer = this.size > 0 ? this.#clock.setTimer(delayMs, () => this.#releaseDue()) : undefined;
  }

  #releaseDue(): void {
    const nowMs = this.#clock.nowMs();
    const due: number[] = [];
    while (this.#dueAt(0) <= nowMs) due.push(this.#pop());
    this.#arm();
    this.#giveUp(due);
  }

  /** In rising order, in which a set of ranges grows cheaply. */
  #giveUp(offsets: readonly number[]): void {
    for (const offset of Float64Array.from(offsets).sort()) this.#onDue(offset);
  }

  #pop(): number {
    const first = this.#offsets[0] as number;
    const dueMs = this.#dueTimesMs.pop() as number;
    const offset = this.#offsets.pop() as number;
    if (this.size === 0) return first;
    let index = 0;
    for (;;) {
      const left = 2 * index + 1;
      const child = this.#dueAt(left + 1) < this.#dueAt(left) ? left + 1 : left;
      if (this.#dueAt(child) >= dueMs) break;
      this.#move(child, index);
      index = child;
    }
    this.#put(index, dueMs, offset);
    return first;
  }

  #dueAt(index: number): number {
    return this.#dueTimesMs[index] ?? Number.POSITIVE_INFINITY;
  }

  #move(from: number, to: number): void {
    this.#put(to, this.#dueAt(from), this.#offsets[from] as number);
  }

  #put(index: number, dueMs: number, offset: number): void {
    this.#dueTimesMs[index] = dueMs;
    this.#offsets[index] = offset;
  }
}
