import { randomBytes } from 'node:crypto';
import { type Limits, startSending } from '../workload.ts';
import { ArrivalError, Arrivals } from './arrivals.ts';

export const CONFIRM_WINDOW = 1000;
export const PREFETCH = 1000;
/** Holds a publisher to its consumer's pace, so that a row measures a steady flow and not a growing backlog. */
const MAX_UNDELIVERED = 10_000;
const MIN_SLOTS = 4 * CONFIRM_WINDOW;
const NUMBER_BYTES = 4;

/**
 * The bookkeeping of one publisher and the consumer of its queues, with no I/O. Message n goes to queue n modulo the
 * number of queues. Its body is n, followed by the random bytes of slot n modulo the number of slots. In a fan-out
 * there are several consumers, each of which is due a copy of every message.
 */
export class Flow {
  readonly slotCount: number;
  /** Messages are claimed in multiples of this, for a publisher that sends batches. */
  readonly messagesPerSend: number;
  readonly #queueCount: number;
  readonly #messageBytes: number;
  readonly #bodies: Buffer;
  readonly #arrivals: Arrivals;
  readonly #deliveredByCopy: number[];
  /** RabbitMQ confirms out of order when the messages went to different queues. */
  readonly #confirmedEarly = new Set<number>();
  #confirmedThrough = 0;
  #published = 0;
  #shouldSend: ((sentBytes: number) => boolean) | undefined;

  constructor(queueCount: number, messageBytes: number, { copies = 1, messagesPerSend = 1 } = {}) {
    // A whole number of rounds, so that each slot always goes to the same queue.
    const round = queueCount * messagesPerSend;
    this.slotCount = Math.ceil(MIN_SLOTS / round) * round;
    this.messagesPerSend = messagesPerSend;
    this.#queueCount = queueCount;
    this.#messageBytes = messageBytes;
    this.#bodies = randomBytes(this.slotCount * messageBytes);
    this.#arrivals = new Arrivals(queueCount * copies);
    this.#deliveredByCopy = new Array<number>(copies).fill(0);
  }

  /** To the slowest consumer. */
  get #delivered(): number {
    return Math.min(...this.#deliveredByCopy);
  }

  get published(): number {
    return this.#published;
  }

  /** Whether publishing has stopped, and all that was published has been confirmed and delivered. */
  get finished(): boolean {
    const drained = this.#confirmedThrough === this.#published && this.#delivered >= this.#published;
    return drained && this.#shouldSend?.(this.#published * this.#messageBytes) === false;
  }

  /** For the message of a run that stalled, which is how a lost last message shows. */
  get progress(): string {
    return `${this.#published} published, ${this.#confirmedThrough} confirmed, ${this.#delivered} delivered`;
  }

  start(limits: Limits): void {
    this.#shouldSend = startSending(limits);
  }

  body(messageNumber: number): Buffer {
    const start = (messageNumber % this.slotCount) * this.#messageBytes;
    const body = Buffer.from(this.#bodies.subarray(start, start + this.#messageBytes));
    body.writeUInt32BE(messageNumber);
    return body;
  }

  /** Counts as published as many messages as may be sent now, and returns the first one's number. */
  claim(): number {
    const first = this.#published;
    if (!this.#shouldSend?.(first * this.#messageBytes)) return first;
    const allowed = Math.min(
      this.#confirmedThrough + this.#confirmedEarly.size + CONFIRM_WINDOW,
      // Until a message is confirmed the socket may still be reading its slot.
      this.#confirmedThrough + this.slotCount,
      this.#delivered + MAX_UNDELIVERED,
    );
    this.#published = allowed - (allowed % this.messagesPerSend);
    return first;
  }

  /** Tags count from 1. */
  confirm(tag: number, multiple: boolean): void {
    if (tag > this.#published) throw new ArrivalError(`Message ${tag} was confirmed before it was published`);
    if (multiple) while (this.#confirmedThrough < tag) this.#confirmedEarly.delete(++this.#confirmedThrough);
    else if (tag > this.#confirmedThrough) this.#confirmedEarly.add(tag);
    while (this.#confirmedEarly.delete(this.#confirmedThrough + 1)) this.#confirmedThrough++;
  }

  deliver(bytes: Buffer, start: number, end: number, copy = 0): void {
    const messageNumber = bytes.readUInt32BE(start);
    const slot = (messageNumber % this.slotCount) * this.#messageBytes;
    const order = this.#bodies.compare(
      bytes,
      start + NUMBER_BYTES,
      end,
      slot + NUMBER_BYTES,
      slot + this.#messageBytes,
    );
    const stream = copy * this.#queueCount + (messageNumber % this.#queueCount);
    this.#arrivals.record(stream, Math.floor(messageNumber / this.#queueCount), order === 0);
    this.#deliveredByCopy[copy] = (this.#deliveredByCopy[copy] as number) + 1;
  }

  verify(): void {
    const queues = this.#queueCount;
    this.#arrivals.verify((stream) => Math.floor((this.#published + queues - 1 - (stream % queues)) / queues));
  }
}
