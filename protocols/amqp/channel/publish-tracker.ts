import type { Session } from '../connection/session.ts';
import { MAX_HELD_INPUT_BYTES } from '../limits.ts';
import type { MessageCounters } from '../message-counters.ts';
import { Declined, type Destination, type Publisher, Refused, type Run } from '../queues/destination.ts';
import { PublishedRecord, withBlindKeys } from '../queues/stored-message.ts';
import { asAmqpError, type MethodId, preconditionFailed } from '../wire/errors.ts';
import { BurstTime } from './burst-time.ts';
import { PUBLISH_ID, type Publish, publishBytes } from './command.ts';

type InTurn = (work: () => void, method: MethodId) => void;

/** Roughly what a message takes, beyond its bytes, until it is stored. */
const MESSAGE_OVERHEAD_BYTES = 128;

/**
 * Follows one channel's messages into their queues. Messages settle in the order in which they were published, each once
 * all of its queues have answered, so that one confirm with `multiple` covers a whole run of them.
 */
export class PublishTracker implements Publisher {
  readonly #channelNumber: number;
  readonly #session: Session;
  readonly #counters: MessageCounters;
  readonly #inTurn: InTurn;
  readonly #time: BurstTime;
  /** For each unsettled message, from `#firstUnsettled` on, the number of queues that have yet to answer. */
  readonly #unanswered: number[] = [];
  #firstUnsettled = 0;
  /** Counted once for each queue. */
  #unstoredBytes = 0;
  readonly #failed = new Set<number>();
  /** The sequence number of the message whose confirm has tag 1. Undefined without confirms. */
  #firstConfirmed: number | undefined;
  #hasLostMessages = false;
  #declinedCount = 0;
  /** Of the bodies that the broker's traffic does not count yet. */
  #uncountedBytes = 0;
  /** One message at a time is timed, and stands for those that settle with it. */
  #timedSequence = -1;
  #timedFromMs = 0;
  #lastRefusal: string | undefined;
  #lastFailure: Error | undefined;
  #isSettleScheduled = false;
  readonly #waiters: (() => void)[] = [];

  constructor(channelNumber: number, session: Session, counters: MessageCounters, inTurn: InTurn) {
    this.#inTurn = inTurn;
    this.#counters = counters;
    this.#channelNumber = channelNumber;
    this.#session = session;
    this.#time = BurstTime.of(session.messageClock);
  }

  /** A message could not be stored, and there was no confirm to say so in. */
  get hasLostMessages(): boolean {
    return this.#hasLostMessages;
  }

  /** How often a destination has declined a message by its own rules. */
  get declinedCount(): number {
    return this.#declinedCount;
  }

  get isConfirming(): boolean {
    return this.#firstConfirmed !== undefined;
  }

  get unconfirmedCount(): number {
    return this.isConfirming ? this.#unanswered.length : 0;
  }

  get isFull(): boolean {
    return this.#unstoredBytes >= MAX_HELD_INPUT_BYTES;
  }

  enableConfirms(): void {
    this.#firstConfirmed ??= this.#firstUnsettled + this.#unanswered.length;
  }

  add(publish: Publish, queues: readonly Destination[], blindKeys?: readonly string[]): void {
    const sequence = this.#firstUnsettled + this.#unanswered.length;
    this.#unanswered.push(queues.length);
    this.#uncountedBytes += publish.bodyBytes;
    if (queues.length === 0) {
      this.#settleSoon();
      return;
    }
    if (this.#timedSequence < this.#firstUnsettled) {
      this.#timedSequence = sequence;
      this.#timedFromMs = performance.now();
    }
    const { gate } = this.#session;
    const plain = new PublishedRecord(publish, this.#time.nowMs());
    const record = blindKeys ? withBlindKeys(plain, blindKeys) : plain;
    const bytes = publishBytes(publish) + MESSAGE_OVERHEAD_BYTES;
    const publication = { record, bytes, summary: publish.summary, publisher: this, sequence, isFromClient: true };
    this.#unstoredBytes += bytes * queues.length;
    gate.hold(bytes * queues.length);
    for (const queue of queues) queue.accept(publication);
    gate.yieldToStore(bytes * queues.length);
  }

  /** Resolves once no message is unsettled. The channel publishes nothing meanwhile, as its commands run in order. */
  async settled(): Promise<void> {
    if (this.#unanswered.length > 0) await new Promise<void>((resolve) => this.#waiters.push(resolve));
  }

  onStored({ firstSequence, count, bytes }: Run, failure: Error | undefined): void {
    const start = firstSequence - this.#firstUnsettled;
    for (let index = start; index < start + count; index++) (this.#unanswered[index] as number)--;
    if (failure) this.#onFailure(firstSequence, count, failure);
    this.#release(bytes);
  }

  onAllStored(sequences: readonly number[], bytes: number): void {
    for (const sequence of sequences) (this.#unanswered[sequence - this.#firstUnsettled] as number)--;
    this.#release(bytes);
  }

  #release(bytes: number): void {
    this.#unstoredBytes -= bytes;
    this.#session.gate.release(bytes);
    this.#settleSoon();
  }

  #onFailure(firstSequence: number, count: number, failure: Error): void {
    const end = firstSequence + count;
    // A run may have begun before `confirm.select`.
    const firstToNack = Math.max(firstSequence, this.#firstConfirmed ?? end);
    for (let sequence = firstToNack; sequence < end; sequence++) this.#failed.add(sequence);
    if (failure instanceof Declined) {
      this.#declinedCount += count;
      if (failure instanceof Refused) this.#onRefused(failure, firstToNack === firstSequence);
    } else if (firstToNack === firstSequence) {
      // A batch's failure is reported for each of its messages.
      if (failure === this.#lastFailure) return;
      this.#lastFailure = failure;
      this.#session.logger.error({ err: failure, channel: this.#channelNumber }, 'could not store messages');
    } else if (!this.#hasLostMessages) {
      this.#hasLostMessages = true;
      this.#session.fail(asAmqpError(failure), PUBLISH_ID);
    }
  }

  #onRefused({ message: reason }: Refused, isNacked: boolean): void {
    if (reason !== this.#lastRefusal)
      this.#session.logger.warn({ channel: this.#channelNumber, reason }, 'refused a message');
    this.#lastRefusal = reason;
    if (isNacked) return;
    this.#inTurn(() => {
      throw preconditionFailed(reason);
    }, PUBLISH_ID);
  }

  /** One sync answers many batches in the same moment, and they should share a confirm. */
  #settleSoon(): void {
    if (this.#isSettleScheduled) return;
    this.#isSettleScheduled = true;
    process.nextTick(this.#settle);
  }

  readonly #settle = (): void => {
    this.#isSettleScheduled = false;
    let count = 0;
    while (count < this.#unanswered.length && this.#unanswered[count] === 0) count++;
    if (count === 0) return;
    const first = this.#firstUnsettled;
    this.#unanswered.splice(0, count);
    this.#firstUnsettled += count;
    this.#countTraffic(first, count);
    if (this.#firstConfirmed !== undefined) this.#confirm(first, first + count, this.#firstConfirmed);
    if (this.#unanswered.length === 0) for (const waiter of this.#waiters.splice(0)) waiter();
  };

  #countTraffic(first: number, count: number): void {
    const { traffic } = this.#session.server;
    traffic.received(count, this.#uncountedBytes);
    this.#uncountedBytes = 0;
    if (this.#timedSequence >= first && this.#timedSequence < first + count)
      traffic.stored(performance.now() - this.#timedFromMs);
  }

  /** Sends one ack or nack for each stretch of messages that fared alike. */
  #confirm(first: number, end: number, firstConfirmed: number): void {
    let start = Math.max(first, firstConfirmed);
    while (start < end) {
      const hasFailed = this.#failed.delete(start);
      let next = !hasFailed && this.#failed.size === 0 ? end : start + 1;
      while (next < end && this.#failed.has(next) === hasFailed) this.#failed.delete(next++);
      const fields = { deliveryTag: next - firstConfirmed, multiple: next - start > 1, requeue: false };
      this.#session.output.send(this.#channelNumber, hasFailed ? 'basic.nack' : 'basic.ack', fields);
      if (!hasFailed) {
        this.#counters.confirmed += next - start;
        this.#session.virtualHost.counters.confirmed += next - start;
      }
      start = next;
    }
  }
}
