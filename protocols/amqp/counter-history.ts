import type { Clock, Timer } from '../../storage/clock.ts';

export const RATE_WINDOW_MS = 5000;

/** An object whose fields are all counts, which start at zero and only rise. */
export type Counters<T> = Readonly<Record<keyof T, number>>;

interface Sample {
  readonly atMs: number;
  readonly counts: object | undefined;
}

function totalOf(counts: object | undefined): number {
  let total = 0;
  for (const name in counts) total += (counts as Record<string, number>)[name] as number;
  return total;
}

/**
 * Remembers what counters were a few seconds ago, so that the first request for a rate has an answer. They are sampled
 * only while some of them move, and one that never has takes no memory.
 */
export class CounterHistory {
  readonly #clock: Clock;
  readonly #allCounters: () => Iterable<object>;
  /** `earlier` is set if the last sampling found a change. */
  readonly #samples = new WeakMap<object, { latest: object; earlier: Sample | undefined }>();
  #sampledAtMs: number;
  #timer: Timer | undefined;
  #isStopped = false;

  constructor(clock: Clock, allCounters: () => Iterable<object>) {
    this.#clock = clock;
    this.#allCounters = allCounters;
    this.#sampledAtMs = clock.nowMs();
  }

  /** Called before counting, and cheap. What is counted without it is spread over the time since the last sample. */
  wake(): void {
    if (this.#timer || this.#isStopped) return;
    this.#sample();
    this.#sampleLater();
  }

  /** The counters as they were at least `RATE_WINDOW_MS` ago. Undefined stands for zeros. */
  before<T extends Counters<T>>(counters: T): { counts: T | undefined; ageMs: number } {
    const samples = this.#samples.get(counters);
    const { atMs, counts } = samples?.earlier ?? { atMs: this.#sampledAtMs, counts: samples?.latest };
    // A sample is younger than the window only for counters that stood still before it.
    return { counts: counts as T | undefined, ageMs: Math.max(this.#clock.nowMs() - atMs, RATE_WINDOW_MS) };
  }

  stop(): void {
    this.#isStopped = true;
    this.#timer?.cancel();
  }

  #sampleLater(): void {
    this.#timer = this.#clock.setTimer(RATE_WINDOW_MS, () => {
      this.#timer = undefined;
      if (this.#sample()) this.#sampleLater();
    });
  }

  /** Returns whether anything has changed. */
  #sample(): boolean {
    let hasChanged = false;
    for (const counters of this.#allCounters()) {
      const samples = this.#samples.get(counters);
      if (totalOf(counters) !== totalOf(samples?.latest)) {
        const earlier = { atMs: this.#sampledAtMs, counts: samples?.latest };
        this.#samples.set(counters, { latest: { ...counters }, earlier });
        hasChanged = true;
      } else if (samples) {
        samples.earlier = undefined;
      }
    }
    this.#sampledAtMs = this.#clock.nowMs();
    return hasChanged;
  }
}
