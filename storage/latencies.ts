/** The upper bounds of the latency buckets. A last bucket takes the rest. */
export const LATENCY_BOUNDS_MS: readonly number[] = [
  0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000,
];

/** A histogram that is cheap enough to keep whether or not anyone reads it. */
export class Latencies {
  latencySumMs = 0;
  readonly latencyCounts = new Float64Array(LATENCY_BOUNDS_MS.length + 1);

  observe(elapsedMs: number): void {
    let bucket = 0;
    while (elapsedMs > (LATENCY_BOUNDS_MS[bucket] ?? Number.POSITIVE_INFINITY)) bucket++;
    this.latencyCounts[bucket] = (this.latencyCounts[bucket] ?? 0) + 1;
    this.latencySumMs += elapsedMs;
  }
}
