import { ASK_AGAIN, type Demand, type Supply } from '../../../broker/subscriptions/subscription.ts';
import type { Timer } from '../../../storage/clock.ts';
import type { StoredRecord } from '../../../storage/records/record.ts';
import { QUEUE_RETRY_MS } from '../limits.ts';
import { bodyBytesOf, type Content } from '../wire/frames.ts';
import { withHeaders } from '../wire/property-edits.ts';
import { DeadLetters } from './dead-letters.ts';
import { ExpiryWatch } from './expiry-watch.ts';
import { readFreshRun } from './fresh-run.ts';
import { HeldMessage } from './held-message.ts';
import { HeldRun, type RunSettler } from './held-run.ts';
import type { Lane, LaneOrder, Position, Stretch } from './lane.ts';
import type { Outcome, QueuedMessage, QueuedRun, RunConsumer } from './queue-contents.ts';
import { type QueueContext, warn } from './queue-context.ts';
import { hasLengthLimit, UNLIMITED } from './queue-settings.ts';
import { ReturnedMessages } from './returned-messages.ts';

/** What was read ahead is kept for a head that expires within this time. */
const KEEP_READ_AHEAD_MS = 1000;

export interface Handout extends QueuedMessage {
  readonly receipt: HeldMessage;
}

export interface RunHandout extends QueuedRun {
  readonly receipt: HeldRun;
}

type Step = Handout | Promise<void> | typeof ASK_AGAIN | undefined;

/**
 * A queue's ready messages, in the order in which they leave. Only the head is ever looked at: it is handed out, or it
 * dies because it has expired, is over a limit or has been delivered too often.
 */
export class ReadyLine implements Supply<Handout>, RunSettler {
  readonly deadLetters: DeadLetters;
  readonly expiry: ExpiryWatch;
  heldCount = 0;
  heldBytes = 0;
  hasConsumers = false;
  readonly #queue: QueueContext;
  readonly #order: LaneOrder;
  readonly #dispatch: () => void;
  /** Only a quorum queue has these. */
  readonly #returned: ReturnedMessages | undefined;
  /** A waiting consumer gets a new message before the limits apply, but not one that was over them already. */
  #trimsFirst = true;
  #retry: Timer | undefined;

  constructor(queue: QueueContext, order: LaneOrder, hasExpiryNote: boolean, dispatch: () => void) {
    this.#queue = queue;
    this.#order = order;
    this.#dispatch = dispatch;
    this.deadLetters = new DeadLetters(queue, dispatch);
    this.expiry = new ExpiryWatch(queue, hasExpiryNote, dispatch);
    this.#returned = queue.settings.isQuorum ? new ReturnedMessages() : undefined;
  }

  get lanes(): readonly Lane[] {
    return this.#order.lanes;
  }

  get returned(): ReturnedMessages | undefined {
    return this.#returned;
  }

  get readyCount(): number {
    let count = this.#returned?.count ?? 0;
    for (const { backlog } of this.#order.lanes) count += backlog.readyCount;
    return count;
  }

  /** Undefined until `measure` has run. */
  get readyBytes(): number | undefined {
    let bytes = this.#returned?.bytes ?? 0;
    for (const { readyBytes } of this.#order.lanes) {
      if (readyBytes === undefined) return undefined;
      bytes += readyBytes;
    }
    return bytes;
  }

  get needsUpkeep(): boolean {
    const { settings } = this.#queue;
    return this.expiry.isNeeded || hasLengthLimit(settings) || settings.deadLetter !== undefined;
  }

  async measure(): Promise<void> {
    while (this.readyBytes === undefined) await Promise.all(this.#order.lanes.map((lane) => lane.measure()));
  }

  next(demand: Demand): Step {
    if (demand === 'nobody') this.markWaiting();
    if (this.readyCount === 0) return this.#rest();
    if (this.deadLetters.isFull) return undefined;
    const isOverLimit = this.#isOverLimit();
    if (isOverLimit === undefined) return this.measure();
    this.#trimsFirst &&= isOverLimit;
    if (demand === 'nobody' && !isOverLimit && !this.expiry.wantsLook) return undefined;

    const returned = this.#returned?.next();
    const lane = returned?.lane ?? this.#order.next();
    if (!lane || lane instanceof Promise) return lane;
    const record = returned ? this.#returned?.recordOf(returned) : lane.backlog.head();
    if (!record || record instanceof Promise) return record ?? ASK_AGAIN;

    const mustTrim = isOverLimit && (demand !== 'consumer' || (this.#trimsFirst && !isNew(lane, record.offset)));
    const deadlineMs = lane.deadlineOf(record);
    const hasExpired = deadlineMs !== undefined && this.#hasExpired(lane, record.offset, deadlineMs, demand);
    if (hasExpired || mustTrim) {
      const position = { lane, offset: record.offset, bytes: record.value?.length ?? 0 };
      const isTrimmed = mustTrim && (!hasExpired || this.#meetsLimitFirst(position));
      this.#claim(position, returned);
      this.deadLetters.add(position, isTrimmed ? 'maxlen' : 'expired');
      return ASK_AGAIN;
    }
    return demand === 'nobody' ? this.#watchHead(deadlineMs) : this.#handOut(lane, record, returned, demand);
  }

  /** Straight after `next` has handed a message to a consumer: those behind it that `next` would simply hand over too. */
  takeRun(consumer: RunConsumer, maxCount: number): RunHandout | undefined {
    const lane = this.#onlyReadyLane();
    if (!lane || this.deadLetters.isFull || this.#isOverLimit() !== false) return undefined;
    const { contents, sizes } = readFreshRun(lane, consumer, maxCount);
    if (sizes.length === 0) return undefined;
    const receipt = new HeldRun(this, lane, lane.claimedEnd, sizes);
    this.#trimsFirst = false;
    lane.claimRun(receipt);
    this.heldCount += sizes.length;
    this.heldBytes += receipt.bytes;
    return { contents, receipt };
  }

  acknowledgeRun(run: Stretch): void {
    this.heldCount -= run.sizes.length;
    this.heldBytes -= run.bytes;
    run.lane.acknowledgeRun(run);
  }

  settle(message: HeldMessage, outcome: Outcome): void {
    this.heldCount--;
    this.heldBytes -= message.bytes;
    if (outcome === 'acknowledged') message.lane.acknowledge(message);
    else if (outcome === 'rejected') this.deadLetters.add(message, 'rejected');
    else this.#requeue(message);
  }

  /** Drops every ready message. Resolves to their number, once that is durable. */
  async purge(): Promise<number> {
    const returnedCount = this.#returned?.purge() ?? 0;
    const purging = Promise.all(this.#order.lanes.map((lane) => lane.purge()));
    this.#rest();
    const counts = await purging;
    if (returnedCount > 0) await this.flush();
    return counts.reduce((sum, count) => sum + count, returnedCount);
  }

  async flush(): Promise<void> {
    await Promise.all(this.#order.lanes.map(({ backlog }) => backlog.flush()));
  }

  /** Whatever is in the queue now has found no consumer waiting for it. */
  markWaiting(): void {
    for (const lane of this.#order.lanes) lane.waitedEnd = lane.endOffset;
  }

  /** The limits may be lower, or the line longer at its front. */
  recheck(): void {
    // A quorum queue serves its consumers before it applies its limits, even to what comes back.
    this.#trimsFirst = !this.#queue.settings.isQuorum && this.#isOverLimit() !== false;
    this.expiry.onHeadChanged();
    this.#dispatch();
  }

  dropReadAhead(): void {
    for (const lane of this.#order.lanes) lane.dropReadAhead();
  }

  onFailure(err: Error): void {
    if (!this.needsUpkeep) return;
    if (!this.#retry) warn(this.#queue, 'could not read the head of a queue; trying again', { err });
    this.#retry?.cancel();
    this.#retry = this.#queue.home.broker.livenessClock.setTimer(QUEUE_RETRY_MS, this.#dispatch);
  }

  async stop(): Promise<void> {
    this.#retry?.cancel();
    await this.deadLetters.stop();
  }

  #rest(): undefined {
    this.expiry.onEmpty();
    this.#retry?.cancel();
    this.#retry = undefined;
    this.#trimsFirst = false;
    if (this.deadLetters.count === 0) this.dropReadAhead();
    return undefined;
  }

  /** Undefined too where order or counting needs a look at each message: with priorities, and in a quorum queue. */
  #onlyReadyLane(): Lane | undefined {
    if (this.#returned || this.#queue.settings.maxPriority > 0) return undefined;
    let only: Lane | undefined;
    for (const lane of this.#order.lanes) {
      if (lane.backlog.readyCount === 0) continue;
      if (only) return undefined;
      only = lane;
    }
    return only;
  }

  /** Undefined if the queue has to be measured first. */
  #isOverLimit(): boolean | undefined {
    const { settings } = this.#queue;
    if (!hasLengthLimit(settings) || settings.overflow !== 'drop-head') return false;
    if (this.readyCount > settings.maxLength) return true;
    const bytes = settings.maxBytes === UNLIMITED ? 0 : this.readyBytes;
    return bytes === undefined ? undefined : bytes > settings.maxBytes;
  }

  /** RabbitMQ applies the limits before the time to live to a message that comes back, or is too much by itself. */
  #meetsLimitFirst({ lane, offset, bytes }: Position): boolean {
    const { maxLength, maxBytes } = this.#queue.settings;
    return offset < lane.claimedEnd || maxLength === 0 || bytes > maxBytes;
  }

  /** The time that a message took to reach the disk is not held against it, so a TTL of 0 reaches a waiting consumer. */
  #hasExpired(lane: Lane, offset: number, deadlineMs: number, demand: Demand): boolean {
    if (!this.expiry.isNeeded) void this.expiry.expect();
    if (demand === 'consumer' && isNew(lane, offset)) return false;
    return deadlineMs <= this.#nowMs();
  }

  #watchHead(deadlineMs: number | undefined): undefined {
    this.expiry.onHeadSeen(deadlineMs);
    const isDueSoon = deadlineMs !== undefined && deadlineMs - this.#nowMs() <= KEEP_READ_AHEAD_MS;
    if (!this.hasConsumers && !isDueSoon) this.dropReadAhead();
    return undefined;
  }

  #claim(position: Position, returned: Position | undefined): void {
    this.expiry.onHeadChanged();
    if (returned) {
      this.#returned?.shift();
    } else {
      position.lane.claim(position);
      this.#order.advance();
    }
  }

  #handOut(lane: Lane, record: StoredRecord, returned: Position | undefined, demand: Demand): Step {
    let content = lane.contentOf(record);
    // The record is only borrowed, and a taker gets its message later.
    if (demand === 'taker') content = { address: content.address, properties: content.properties, body: content.body };
    const receipt = new HeldMessage(this, lane, record.offset, bodyBytesOf(content));
    this.#claim(receipt, returned);
    const possibleDeliveries = lane.backlog.recordDelivery(record.offset);
    if (this.#returned) {
      // The cursor counts 1 for a record that may have been delivered, which after a crash includes many that were not.
      // Counting a first delivery twice sets those that really were apart: each stored count is then one too high.
      if (possibleDeliveries === 0) lane.backlog.recordDelivery(record.offset);
      const earlier = Math.max(possibleDeliveries - 1, 0);
      if (earlier > this.#queue.settings.deliveryLimit) {
        this.deadLetters.add(receipt, 'delivery_limit');
        return ASK_AGAIN;
      }
      receipt.deliveryCount = earlier + 1;
      if (earlier > 0) content = withDeliveryCount(content, earlier);
    }
    this.heldCount++;
    this.heldBytes += receipt.bytes;
    return { content, redelivered: possibleDeliveries > 0, receipt };
  }

  #requeue(message: HeldMessage): void {
    const { deliveryLimit } = this.#queue.settings;
    if (message.deliveryCount > deliveryLimit) {
      this.deadLetters.add(message, 'delivery_limit');
      return;
    }
    // With no limit to end it, a message that is refused for ever would otherwise hold up all the others.
    const goesBack = deliveryLimit === UNLIMITED && !message.holder?.hasLeft;
    if (this.#returned) this.#returned.add(message, goesBack ? 'back' : 'front');
    else message.lane.release(message);
    this.recheck();
  }

  #nowMs(): number {
    return this.#queue.home.broker.messageClock.nowMs();
  }
}

/** Whether a message has neither had to wait nor been handed out. */
function isNew(lane: Lane, offset: number): boolean {
  return offset >= lane.waitedEnd && offset >= lane.claimedEnd;
}

function withDeliveryCount({ address, properties, body }: Content, count: number): Content {
  const counted = withHeaders(properties, new Map([['x-delivery-count', { type: 'l', value: BigInt(count) }]]));
  return { address, properties: counted, body };
}
