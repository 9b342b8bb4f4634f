import { ArrivalError } from '../load/arrivals.ts';

/** Its multiples, modulo 1, are evenly scattered however many are taken. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/** When each delayed message falls due, and the check that each arrives and none early. */
export class Timetable {
  readonly firstDueMs: number;
  repeats = 0;
  readonly #spreadMs: number;
  /** NaN until the message arrives. */
  readonly #lateMs: Float32Array;
  #arrived = 0;

  constructor(count: number, firstDueMs: number, spreadMs: number) {
    this.firstDueMs = firstDueMs;
    this.#spreadMs = spreadMs;
    this.#lateMs = new Float32Array(count).fill(Number.NaN);
  }

  get missing(): number {
    return this.#lateMs.length - this.#arrived;
  }

  dueMs(messageNumber: number): number {
    return this.firstDueMs + Math.floor(((messageNumber * GOLDEN_RATIO) % 1) * this.#spreadMs);
  }

  /** Delayed messages are delivered at least once, so a repeat is counted and not refused. */
  record(messageNumber: number, nowMs: number): void {
    const lateMs = nowMs - this.dueMs(messageNumber);
    if (lateMs < 0) throw new ArrivalError(`Item ${messageNumber} arrived ${-lateMs} ms early`);
    if (Number.isNaN(this.#lateMs[messageNumber])) {
      this.#lateMs[messageNumber] = lateMs;
      this.#arrived++;
    } else this.repeats++;
  }

  lateness(): { medianMs: number; maxMs: number } {
    if (this.missing > 0) throw new ArrivalError(`${this.missing} items did not arrive`);
    const sorted = this.#lateMs.toSorted();
    return { medianMs: sorted[sorted.length >> 1] as number, maxMs: sorted.at(-1) as number };
  }
}
