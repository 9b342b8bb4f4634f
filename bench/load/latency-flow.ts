import { randomBytes } from 'node:crypto';
import type { Latency } from '../workload.ts';
import { ArrivalError, Arrivals } from './arrivals.ts';

const NUMBER_BYTES = 4;
/** A prime, so that a body that is swapped for one a batch or a buffer earlier does not pass. */
const BODY_COUNT = 1021;

/** The least value that `share` of them do not exceed: always one that was measured. */
export function percentile(sorted: Float64Array, share: number): number {
  const value = sorted[Math.ceil(share * sorted.length) - 1];
  if (value === undefined) throw new RangeError('Cannot take a percentile of nothing');
  return value;
}

export interface PacedResult {
  messages: number;
  latency: Latency;
  /** How long after its due time the generator turned to a message. It is part of `latency`. */
  generatorLagP99Ms: number;
}

export function describePaced({ latency, generatorLagP99Ms }: PacedResult): string {
  const [p50, p99, p999, lag] = [latency.p50Ms, latency.p99Ms, latency.p999Ms, generatorLagP99Ms].map((ms) =>
    ms.toFixed(2),
  );
  return `p50 ${p50}, p99 ${p99}, p99.9 ${p999} ms; the generator's own lag at p99 ${lag} ms`;
}

/**
 * The bookkeeping of messages that fall due at a fixed rate, with no I/O. A message's latency runs from its due time,
 * which nothing moves, so a stall of the broker or of the generator is charged to every message that it holds up.
 * A message's body is its number, followed by random bytes.
 */
export class PacedFlow {
  readonly messageBytes: number;
  readonly intervalMs: number;
  readonly #bodies: Buffer;
  readonly #arrivals = new Arrivals(1);
  /** Of the present stretch of the schedule. Messages are numbered on from one stretch to the next. */
  #first = 0;
  #startMs = 0;
  #latenciesMs = new Float64Array(0);
  #lagsMs = new Float64Array(0);
  #released = 0;
  #acknowledged = 0;
  #delivered = 0;

  constructor(messagesPerSecond: number, messageBytes: number) {
    this.messageBytes = messageBytes;
    this.intervalMs = 1000 / messagesPerSecond;
    this.#bodies = randomBytes(BODY_COUNT * messageBytes);
  }

  /** Messages with lower numbers are to be sent as soon as the protocol allows. */
  get released(): number {
    return this.#released;
  }

  /** Infinite once the whole stretch has been released. */
  get nextDueMs(): number {
    return this.#released < this.#end ? this.#dueMs(this.#released) : Number.POSITIVE_INFINITY;
  }

  get finished(): boolean {
    return this.#acknowledged === this.#end && this.#delivered === this.#end;
  }

  /** For the message of a run that stalled, which is how a lost last message shows. */
  get progress(): string {
    return `${this.#released} due, ${this.#acknowledged} acknowledged, ${this.#delivered} delivered`;
  }

  /** Begins a stretch, after the last has finished. */
  schedule(startMs: number, seconds: number): void {
    const count = Math.max(1, Math.round((seconds * 1000) / this.intervalMs));
    this.#first = this.#end;
    this.#startMs = startMs;
    this.#latenciesMs = new Float64Array(count);
    this.#lagsMs = new Float64Array(count);
  }

  /** Ends the stretch with the messages that are due by now. */
  cutShort(nowMs: number): void {
    this.release(nowMs);
    this.#latenciesMs = this.#latenciesMs.subarray(0, this.#released - this.#first);
    this.#lagsMs = this.#lagsMs.subarray(0, this.#released - this.#first);
  }

  /** Releases every message that is due, however many earlier ones are unanswered. */
  release(nowMs: number): void {
    for (let dueMs = this.nextDueMs; dueMs <= nowMs; dueMs = this.nextDueMs) {
      this.#lagsMs[this.#released++ - this.#first] = nowMs - dueMs;
    }
  }

  writeBody(messageNumber: number, target: Buffer, position: number): void {
    const start = this.#bodyStart(messageNumber);
    this.#bodies.copy(target, position, start, start + this.messageBytes);
    target.writeUInt32BE(messageNumber, position);
  }

  acknowledge(count: number): void {
    this.#acknowledged += count;
    if (this.#acknowledged > this.#released) throw new ArrivalError('More messages were acknowledged than sent');
  }

  deliver(bytes: Buffer, start: number, end: number, nowMs: number): void {
    const messageNumber = bytes.readUInt32BE(start);
    const sent = this.#bodyStart(messageNumber);
    const order = this.#bodies.compare(bytes, start + NUMBER_BYTES, end, sent + NUMBER_BYTES, sent + this.messageBytes);
    this.#arrivals.record(0, messageNumber, order === 0 && messageNumber < this.#released);
    this.#latenciesMs[this.#delivered++ - this.#first] = nowMs - this.#dueMs(messageNumber);
  }

  /** Of the present stretch. Throws unless all of it has been acknowledged and delivered. */
  result(): PacedResult {
    if (!this.finished) throw new ArrivalError(`Of ${this.#end} messages, ${this.progress}`);
    const sorted = this.#latenciesMs.toSorted();
    return {
      messages: sorted.length,
      latency: { p50Ms: percentile(sorted, 0.5), p99Ms: percentile(sorted, 0.99), p999Ms: percentile(sorted, 0.999) },
      generatorLagP99Ms: percentile(this.#lagsMs.toSorted(), 0.99),
    };
  }

  get #end(): number {
    return this.#first + this.#latenciesMs.length;
  }

  #dueMs(messageNumber: number): number {
    return this.#startMs + (messageNumber - this.#first) * this.intervalMs;
  }

  #bodyStart(messageNumber: number): number {
    return (messageNumber % BODY_COUNT) * this.messageBytes;
  }
}
