import type { Session } from '../connection/session.ts';
import { countDelivery, MessageCounters } from '../message-counters.ts';
import type { Queue } from '../queues/queue.ts';
import type { Outcome, QueuedMessage, Receipt } from '../queues/queue-contents.ts';
import { generateName, withoutLineBreaks } from '../topology/names.ts';
import { AmqpError, type MethodId, preconditionFailed } from '../wire/errors.ts';
import type { Fields, MethodName } from '../wire/methods.ts';
import { BurstTime } from './burst-time.ts';
import type { ChannelConsumer } from './consumer.ts';
import { DeliveryTimeouts } from './delivery-timeouts.ts';
import { PublishTracker } from './publish-tracker.ts';
import type { ReplyConsumer } from './reply-consumer.ts';
import { SharedPrefetch } from './shared-prefetch.ts';
import type { Transaction } from './transaction.ts';
import { type Delivery, Unacknowledged } from './unacknowledged.ts';

const MIN_QUEUES_BEFORE_PRUNING = 64;

/** The state of an open channel, which the handlers in `requests/` act on. */
export class Channel {
  readonly number: number;
  readonly session: Session;
  /** Runs `work` after the commands received so far, unless the channel has closed by then. A failure names `method`. */
  readonly inTurn: (work: () => void, method?: MethodId) => void;
  readonly counters = new MessageCounters();
  readonly publishes: PublishTracker;
  readonly unacknowledged = new Unacknowledged();
  readonly consumers = new Map<string, ChannelConsumer>();
  readonly sharedPrefetch: SharedPrefetch;
  /** For consumers that start from now on. Zero is no limit. */
  consumerPrefetch = 0;
  lastDeclaredQueue: string | undefined;
  replyConsumer: ReplyConsumer | undefined;
  /** Set from `tx.select` on. */
  transaction: Transaction | undefined;
  readonly #timeouts: DeliveryTimeouts;
  readonly #time: BurstTime;
  /** The durable queues that this channel has acknowledged messages of, to be flushed when it closes. */
  readonly #acknowledgedIn = new Set<Queue>();
  #lastAcknowledgedIn: Queue | undefined;
  #pruneAtSize = MIN_QUEUES_BEFORE_PRUNING;

  constructor(number: number, session: Session, inTurn: Channel['inTurn']) {
    this.inTurn = inTurn;
    // In turn, so that the acknowledgements before it count.
    const onTimeoutDue = (): void => inTurn(() => this.#checkTimeouts());
    const { broker, consumerTimeoutMs } = session.server;
    this.#timeouts = new DeliveryTimeouts(broker.livenessClock, consumerTimeoutMs, onTimeoutDue);
    this.#time = BurstTime.of(broker.livenessClock);
    this.number = number;
    this.session = session;
    this.publishes = new PublishTracker(number, session, this.counters, inTurn);
    this.sharedPrefetch = new SharedPrefetch(session.server.maxUnacknowledged, () => this.#warnOfCeiling());
  }

  send<Name extends MethodName>(name: Name, fields: Fields<Name>): void {
    this.session.output.send(this.number, name, fields);
  }

  /** The empty name stands for the queue that this channel declared last. */
  queueName(name: string): string {
    if (name !== '') return withoutLineBreaks(name);
    if (this.lastDeclaredQueue === undefined) throw new AmqpError('NOT_FOUND', 'no previously declared queue');
    return this.lastDeclaredQueue;
  }

  /** A queue that exists and that this connection may use. */
  queue(name: string): Queue {
    return this.session.virtualHost.queue(this.queueName(name), this.session);
  }

  /** The tag that the client asks for, if it is free, or else a generated one for the empty tag. */
  newConsumerTag(wanted: string): string {
    const tag = wanted || generateName('amq.ctag');
    if (!this.consumers.has(tag) && this.replyConsumer?.tag !== tag) return tag;
    throw new AmqpError('NOT_ALLOWED', `attempt to reuse consumer tag '${tag}'`);
  }

  /** Counts a delivery, or a run of them, and returns the first tag. Without a consumer it is the answer to a `basic.get`. */
  track(
    queue: Queue,
    message: Omit<QueuedMessage, 'content'>,
    consumer: ChannelConsumer | undefined,
    noAck: boolean,
    count = 1,
  ): number {
    const { receipt, redelivered } = message;
    const { server, virtualHost } = this.session;
    const tag = this.unacknowledged.nextTag(count);
    server.history.wake();
    server.traffic.sent(count, receipt.bytes);
    countDelivery(this.counters, consumer !== undefined, noAck, redelivered, count);
    countDelivery(queue.counters, consumer !== undefined, noAck, redelivered, count);
    countDelivery(virtualHost.counters, consumer !== undefined, noAck, redelivered, count);
    if (noAck) {
      this.#finish(queue, receipt, 'acknowledged');
    } else {
      const delivery = { tag, count, queue, receipt, consumer, deliveredAtMs: this.#time.nowMs() };
      this.unacknowledged.add(delivery);
      this.#timeouts.watch(delivery);
    }
    return tag;
  }

  #checkTimeouts(): void {
    const timeoutMs = this.#timeouts.check(this.unacknowledged.values());
    if (timeoutMs === undefined) return;
    throw preconditionFailed(
      `delivery acknowledgement on channel ${this.number} timed out. Timeout value used: ${timeoutMs} ms. ` +
        'This timeout value can be configured, see consumers doc guide to learn more',
    );
  }

  /** Takes the client's ack, nack or reject, which a transaction holds until its commit. */
  answer(deliveryTag: number, multiple: boolean, outcome: Outcome): void {
    const deliveries = this.unacknowledged.take(deliveryTag, multiple);
    if (this.transaction) this.transaction.settle(deliveries, outcome);
    else this.settle(deliveries, outcome);
  }

  /** Acknowledges a delivery in the client's place, which frees its share of the prefetch. The client may still answer. */
  withdraw(deliveryTag: number): void {
    const { receipt, consumer } = this.unacknowledged.withdraw(deliveryTag);
    receipt.settle('acknowledged');
    consumer?.onSettled(1);
  }

  /** Drops the transaction's messages, and leaves what it answered unacknowledged. */
  rollBack(): void {
    const deliveries = this.transaction?.rollBack() ?? [];
    this.unacknowledged.putBack(deliveries);
    for (const delivery of deliveries) this.#timeouts.watch(delivery);
  }

  settle(deliveries: readonly Delivery[], outcome: Outcome): void {
    for (const { count, queue, receipt, consumer } of deliveries) {
      if (outcome === 'requeued') receipt.settle(outcome);
      else this.#finish(queue, receipt, outcome);
      consumer?.onSettled(count);
      if (outcome !== 'acknowledged') continue;
      queue.counters.acknowledged += count;
      this.counters.acknowledged += count;
      this.session.virtualHost.counters.acknowledged += count;
    }
  }

  /** Cancels the consumers, requeues what they hold, and resolves once all publishes and acknowledgements are stored. */
  async release(): Promise<void> {
    const cancellations = [...this.consumers.values()].map((consumer) => consumer.cancel());
    this.replyConsumer?.cancel();
    this.rollBack();
    this.#timeouts.stop();
    this.settle(this.unacknowledged.takeAll(), 'requeued');
    const flushes = [...this.#acknowledgedIn].map((queue) => queue.flush());
    const outcomes = await Promise.allSettled([...cancellations, ...flushes, this.publishes.settled()]);
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  }

  #warnOfCeiling(): void {
    const fields = { channel: this.number, limit: this.session.server.maxUnacknowledged };
    this.session.logger.warn(fields, 'pausing deliveries to a channel until it acknowledges some');
  }

  #finish(queue: Queue, receipt: Receipt, outcome: Outcome): void {
    receipt.settle(outcome);
    if (queue === this.#lastAcknowledgedIn || !queue.survivesRestart) return;
    this.#lastAcknowledgedIn = queue;
    if (this.#acknowledgedIn.add(queue).size < this.#pruneAtSize) return;
    // A long-lived channel must not keep every queue that it ever read from.
    for (const each of this.#acknowledgedIn) if (each.isDeleted) this.#acknowledgedIn.delete(each);
    this.#pruneAtSize = Math.max(2 * this.#acknowledgedIn.size, MIN_QUEUES_BEFORE_PRUNING);
  }
}
