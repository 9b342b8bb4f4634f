import type { Session } from '../connection/session.ts';
import { MessageCounters } from '../message-counters.ts';
import type { Queue } from '../queues/queue.ts';
import type { Outcome, Receipt } from '../queues/queue-contents.ts';
import { withoutLineBreaks } from '../topology/names.ts';
import { AmqpError } from '../wire/errors.ts';
import type { Fields, MethodName } from '../wire/methods.ts';
import type { ChannelConsumer } from './consumer.ts';
import { PublishTracker } from './publish-tracker.ts';
import { SharedPrefetch } from './shared-prefetch.ts';
import { Unacknowledged } from './unacknowledged.ts';

const MIN_QUEUES_BEFORE_PRUNING = 64;

export interface Delivery {
  readonly queue: Queue;
  readonly receipt: Receipt;
  /** Undefined after `basic.get`, which no prefetch limit counts. */
  readonly consumer: ChannelConsumer | undefined;
}

/** The state of an open channel, which the handlers in `requests/` act on. */
export class Channel {
  readonly number: number;
  readonly session: Session;
  readonly counters = new MessageCounters();
  readonly publishes: PublishTracker;
  readonly unacknowledged = new Unacknowledged<Delivery>();
  readonly consumers = new Map<string, ChannelConsumer>();
  readonly sharedPrefetch: SharedPrefetch;
  /** For consumers that start from now on. Zero is no limit. */
  consumerPrefetch = 0;
  lastDeclaredQueue: string | undefined;
  /** The durable queues that this channel has acknowledged messages of, to be flushed when it closes. */
  readonly #acknowledgedIn = new Set<Queue>();
  #pruneAtSize = MIN_QUEUES_BEFORE_PRUNING;

  constructor(number: number, session: Session) {
    this.number = number;
    this.session = session;
    this.publishes = new PublishTracker(number, session);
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

  /** Gives a delivery its tag. */
  track(delivery: Delivery, noAck: boolean): number {
    if (!noAck) return this.unacknowledged.add(delivery);
    this.#finish(delivery, 'acknowledged');
    return this.unacknowledged.skipTag();
  }

  settle(deliveries: readonly Delivery[], outcome: Outcome): void {
    for (const delivery of deliveries) {
      if (outcome === 'requeued') delivery.receipt.settle(outcome);
      else this.#finish(delivery, outcome);
      delivery.consumer?.onSettled();
    }
  }

  /** Cancels the consumers, requeues what they hold, and resolves once all publishes and acknowledgements are stored. */
  async release(): Promise<void> {
    const cancellations = [...this.consumers.values()].map((consumer) => consumer.cancel());
    this.settle(this.unacknowledged.takeAll(), 'requeued');
    const flushes = [...this.#acknowledgedIn].map((queue) => queue.flush());
    const outcomes = await Promise.allSettled([...cancellations, ...flushes, this.publishes.settled()]);
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  }

  #warnOfCeiling(): void {
    const fields = { channel: this.number, limit: this.session.server.maxUnacknowledged };
    this.session.logger.warn(fields, 'pausing deliveries to a channel until it acknowledges some');
  }

  #finish({ queue, receipt }: Delivery, outcome: Outcome): void {
    receipt.settle(outcome);
    if (!queue.survivesRestart || this.#acknowledgedIn.add(queue).size < this.#pruneAtSize) return;
    // A long-lived channel must not keep every queue that it ever read from.
    for (const each of this.#acknowledgedIn) if (each.isDeleted) this.#acknowledgedIn.delete(each);
    this.#pruneAtSize = Math.max(2 * this.#acknowledgedIn.size, MIN_QUEUES_BEFORE_PRUNING);
  }
}
