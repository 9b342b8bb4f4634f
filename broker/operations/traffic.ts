import { LATENCY_BOUNDS_MS, Latencies } from '../../storage/latencies.ts';

export { LATENCY_BOUNDS_MS };

/** One protocol's totals since the start. A handler adds to them once for each batch, not for each message. */
export class Traffic extends Latencies {
  messagesIn = 0;
  bytesIn = 0;
  messagesOut = 0;
  bytesOut = 0;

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
    this.observe(elapsedMs);
  }
}
