/** The upper bounds of the latency buckets. A last bucket takes the rest. */
export const LATENCY_BOUNDS_MS: readonly number[] = [
  0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000,
];

/** One protocol's totals since the start. A handler adds to them once for each batch, not for each message. */
export class Traffic {
  messagesIn = 0;
  bytesIn = 0;
  messagesOut = 0;
  bytesOut = 0;
  latencySumMs = 0;
  readonly latencyCounts = new Float64Array(LATENCY_BOUNDS_MS.length + 1);

  received(messages: number, bytes: number): void {
    this.messagesIn += messages;
    this.bytesIn += bytes;
  }

  sent(messages: number, bytes: number): void {
    this.messagesOut += messages;
    this.bytesOut += bytes;
  }

  /** From taking a producer's batch to when it may be acknowledged. */
  stored(elapsedMs: number): void {
    let bucket = 0;
    while (elapsedMs > (LATENCY_BOUNDS_MS[bucket] ?? Number.POSITIVE_INFINITY)) bucket++;
    this.latencyCounts[bucket] = (this.latencyCounts[bucket] ?? 0) + 1;
    this.latencySumMs += elapsedMs;
  }
}
