import { setImmediate as nextTurn } from 'node:timers/promises';
import type { TopicBacklog } from '../../../broker/topics/topic-subscriptions.ts';
import type { Clock, Timer } from '../../../storage/clock.ts';
import type { Logger } from '../../../storage/logger.ts';
import { batchId, recordId } from '../messages/message-ids.ts';
import { ChunkPins } from './chunk-pins.ts';
import type { Consumer } from './consumer.ts';
import { DelayedPositions } from './delayed-positions.ts';
import { HeldPositions } from './held-positions.ts';
import { opensBatch, takesWhole } from './id-forms.ts';
import { InFlight } from './in-flight.ts';
import { MAX_HELD_POSITIONS, MAX_UNACKED_READER, READ_RETRY_MS } from './limits.ts';
import { ackSetFrom, type Start } from './positions.ts';
import type { RedeliveryCounts } from './redelivery-counts.ts';
import type { Strategy } from './strategies.ts';
import { WireBatch, type WireMessage } from './wire-batch.ts';

/** Other connections get a turn after this many records. */
const STEPS_PER_TURN = 10_000;

export interface DispatcherOptions {
  readonly backlog: TopicBacklog;
  readonly strategy: Strategy;
  readonly counts: RedeliveryCounts;
  readonly start: Start;
  /** See `originOf`. */
  readonly origin: number;
  /** The partition that message ids carry. */
  readonly partition: number | undefined;
  readonly honoursDelays: boolean;
  /** It reads no further while this many positions wait for their time. */
  readonly maxDelayed: number;
  /** Non-durable, and read in order. */
  readonly isReader: boolean;
  readonly messageClock: Clock;
  readonly livenessClock: Clock;
  /** Its lines name the subscription. */
  readonly logger: Logger;
}

/**
 * Moves records from a backlog to consumers. An offset that it has claimed is in exactly one place: gathered into a
 * batch, held, delayed or in flight. Only the gathered ones keep their bytes.
 */
export class Dispatcher {
  readonly inFlight = new InFlight();
  readonly #options: DispatcherOptions;
  readonly #backlog: TopicBacklog;
  readonly #strategy: Strategy;
  readonly #held: HeldPositions;
  readonly #delayed: DelayedPositions;
  readonly #pins = new ChunkPins();
  #gathered: WireMessage[] = [];
  /** No offset from here on has been claimed. */
  #freshOffset = 0;
  /** Spares each cumulative acknowledgement a search from the start. */
  #acknowledgedBelow = 0;
  #isRunning = false;
  #isStopped = false;
  #retry: Timer | undefined;

  constructor(options: DispatcherOptions) {
    this.#options = options;
    this.#backlog = options.backlog;
    this.#strategy = options.strategy;
    this.#held = new HeldPositions((offset) => this.#backlog.release(offset));
    this.#delayed = new DelayedPositions(options.messageClock, (offset) => {
      this.#backlog.release(offset);
      this.wake();
    });
  }

  isDelayed(offset: number): boolean {
    return this.#delayed.has(offset);
  }

  /** Dispatch starts after the caller's own work, so that it sees each change whole. */
  wake(): void {
    if (this.#isRunning || this.#isStopped || this.#retry) return;
    this.#isRunning = true;
    queueMicrotask(() => void this.#run());
  }

  add(consumer: Consumer): void {
    const { active } = this.#strategy;
    this.#strategy.add(consumer);
    this.#reassign(active);
  }

  remove(consumer: Consumer): void {
    const { active } = this.#strategy;
    this.#strategy.remove(consumer);
    this.#pins.forget(consumer);
    this.putBack(this.inFlight.heldBy(consumer));
    this.#reassign(active);
  }

  /** Takes these offsets from their consumers, to be sent again. */
  putBack(offsets: readonly number[]): void {
    for (const offset of offsets) {
      this.#settle(offset);
      this.#backlog.release(offset);
    }
    this.wake();
  }

  /** `end` must not be beyond what can be read. */
  acknowledge(from: number, end: number): void {
    const start = Math.max(from, this.#acknowledgedBelow);
    if (start >= end) return;
    if (start === this.#acknowledgedBelow) this.#acknowledgedBelow = end;
    for (const offset of this.inFlight.within(start, end)) {
      const consumer = this.#settle(offset);
      if (consumer) consumer.totals.acknowledged++;
    }
    if (this.#gathered.some(({ offset }) => offset >= start && offset < end)) this.#ungather();
    this.#backlog.acknowledgeRange(start, end);
    this.#options.counts.forget(start, end);
    this.wake();
  }

  /** For when no consumer is left. All that it had claimed is ready again. */
  stop(): void {
    this.#isStopped = true;
    this.#retry?.cancel();
    this.#ungather();
    this.#held.resumeAll();
    this.#delayed.clear();
    this.#backlog.dropReadAhead();
  }

  #reassign(formerActive: Consumer | undefined): void {
    if (formerActive && formerActive !== this.#strategy.active) this.putBack(this.inFlight.heldBy(formerActive));
    this.#held.resumeAll();
    this.wake();
  }

  #settle(offset: number): Consumer | undefined {
    const freedSlot = this.#strategy.onSettled?.(offset);
    if (freedSlot !== undefined) this.#held.resumeSlot(freedSlot);
    return this.inFlight.remove(offset);
  }

  async #run(): Promise<void> {
    try {
      for (let steps = 1; !this.#isStopped && this.#strategy.hasDemand(); steps++) {
        const outcome = steps % STEPS_PER_TURN === 0 ? nextTurn() : this.#step();
        if (outcome === false) break;
        if (outcome !== true) await outcome;
      }
    } catch (error) {
      this.#retryLater(error);
    }
    this.#ungather();
    this.#isRunning = false;
  }

  #retryLater(error: unknown): void {
    if (this.#isStopped) return;
    this.#options.logger.error({ err: error }, 'a subscription could not read its log, and will try again');
    this.#retry = this.#options.livenessClock.setTimer(READ_RETRY_MS, () => {
      this.#retry = undefined;
      this.wake();
    });
  }

  /** Takes one record. False if there is nothing to do, and a promise if there is something to wait for. */
  #step(): boolean | Promise<void> {
    const head = this.#backlog.head();
    if (head instanceof Promise) return head;
    // What waits for a consumer that has credit again goes first. It may also be the rest of the gathered batch.
    if (this.#held.resumeBelow(head?.offset ?? Number.POSITIVE_INFINITY)) return true;
    const last = this.#gathered.at(-1);
    if (last && head?.offset !== last.offset + 1) {
      if (head && head.offset < last.offset) this.#ungather();
      else this.#placeGathered(false);
      return true;
    }
    if (!head || (!last && head.offset >= this.#freshOffset && this.#isFull())) return false;
    const message = WireBatch.messageOf(head, this.#options.origin);
    this.#backlog.claim(head.offset);
    this.#freshOffset = Math.max(this.#freshOffset, head.offset + 1);
    if (this.#delay(message)) return true;
    if (!last && !opensBatch(message, this.#options.start)) {
      this.#placeAlone(message);
      return true;
    }
    this.#gathered.push(message);
    if (head.offset === message.batch.endOffset - 1) this.#placeGathered(true);
    return true;
  }

  #isFull(): boolean {
    return this.#held.size >= MAX_HELD_POSITIONS || this.#delayed.size >= this.#options.maxDelayed;
  }

  #delay({ native, offset }: WireMessage): boolean {
    const dueMs = native.details?.deliverAtTime;
    return dueMs !== undefined && this.#options.honoursDelays && this.#delayed.holdUntil(dueMs, offset);
  }

  #ungather(): void {
    for (const { offset } of this.#gathered.splice(0)) this.#backlog.release(offset);
  }

  #placeGathered(isComplete: boolean): void {
    const messages = this.#gathered;
    this.#gathered = [];
    const first = messages[0] as WireMessage;
    const consumer = this.#route(first);
    const isForOne =
      isComplete &&
      this.#canTake(consumer, first) &&
      (!this.#strategy.splitsBatches || messages.every((message) => this.#route(message) === consumer));
    if (isForOne && takesWhole(consumer, first.batch, this.#options.start)) this.#sendWhole(consumer, messages);
    else for (const message of messages) this.#placeAlone(message);
  }

  #placeAlone(message: WireMessage): void {
    const target = this.#strategy.hasDemand() ? this.#route(message) : undefined;
    if (target === undefined) this.#backlog.release(message.offset);
    else if (this.#canTake(target, message)) this.#sendAlone(target, message);
    else this.#held.hold(target, message.offset);
  }

  #route(message: WireMessage): Consumer | number {
    const pinned = this.#strategy.active ? undefined : this.#pins.consumerOf(message);
    return pinned ?? this.#strategy.route(message);
  }

  #canTake(target: Consumer | number, { offset }: WireMessage): target is Consumer {
    return typeof target !== 'number' && target.hasCredit && !this.#held.hasEarlier(target, offset);
  }

  #sendWhole(consumer: Consumer, messages: readonly WireMessage[]): void {
    const { batch, offset } = messages[0] as WireMessage;
    const { baseOffset, endOffset } = batch;
    const ackSet = offset > baseOffset ? ackSetFrom(offset - baseOffset, endOffset - baseOffset) : undefined;
    const messageId = { ...batchId(baseOffset), partition: this.#options.partition };
    consumer.send(
      { messageId, redeliveryCount: this.#options.counts.of(offset), ackSet },
      batch.whole,
      messages.length,
    );
    consumer.lastBatchOffset = baseOffset;
    this.inFlight.add(consumer, offset, endOffset, baseOffset);
    this.#onSent(consumer, messages);
  }

  #sendAlone(consumer: Consumer, message: WireMessage): void {
    const { offset, contents } = message;
    const messageId = { ...recordId(offset), partition: this.#options.partition };
    consumer.send({ messageId, redeliveryCount: this.#options.counts.of(offset) }, contents, 1);
    consumer.lastRecordOffset = Math.max(consumer.lastRecordOffset, offset);
    this.inFlight.add(consumer, offset, offset + 1);
    this.#onSent(consumer, [message]);
  }

  #onSent(consumer: Consumer, messages: readonly WireMessage[]): void {
    const first = messages[0] as WireMessage;
    this.#pins.onSent(consumer, first);
    this.#strategy.onSent?.(consumer, messages);
    if (this.#options.isReader && consumer.unackedCount > MAX_UNACKED_READER) {
      this.acknowledge(0, first.offset - MAX_UNACKED_READER / 2);
    }
  }
}
