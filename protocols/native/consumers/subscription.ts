import type { TopicBacklog } from '../../../broker/topics/topic-subscriptions.ts';
import type { Log } from '../../../storage/log/log.ts';
import type { Logger } from '../../../storage/logger.ts';
import type { BrokerView } from '../../handler.ts';
import { originOf } from '../messages/details.ts';
import { bundleOf } from '../topics/owners.ts';
import type { TopicPartition } from '../topics/topic-resolver.ts';
import { SubscriptionType } from '../wire/commands.ts';
import { Refusal } from '../wire/errors.ts';
import type { Consumer } from './consumer.ts';
import { Dispatcher } from './dispatcher.ts';
import { MAX_CONSUMERS_PER_SUBSCRIPTION, MAX_DELAYED_POSITIONS } from './limits.ts';
import type { Mode } from './mode.ts';
import type { Start } from './positions.ts';
import { RedeliveryCounts } from './redelivery-counts.ts';
import type { Strategy } from './strategies.ts';

export interface SubscriptionOptions {
  readonly broker: BrokerView;
  readonly place: TopicPartition;
  readonly name: string;
  readonly isDurable: boolean;
  readonly log: Log;
  readonly backlog: TopicBacklog;
  /** Called once, when the backlog has closed for whatever reason. */
  onClosed(): void;
}

/** What lasts from a first consumer's joining to the last one's leaving. The next may choose another mode. */
interface Service {
  readonly mode: Mode;
  readonly strategy: Strategy;
  readonly dispatcher: Dispatcher;
}

/** One subscription on one partition, while it is open. */
export class Subscription {
  readonly place: TopicPartition;
  readonly bundle: number;
  readonly name: string;
  readonly isDurable: boolean;
  readonly log: Log;
  readonly backlog: TopicBacklog;
  readonly origin: number;
  /** The partition as message ids carry it. */
  readonly partition: number | undefined;
  /** Where it was last told to start. */
  start: Start = { position: 'latest' };
  readonly #broker: BrokerView;
  readonly #logger: Logger;
  /** Each with the way to tell its connection that it is gone. */
  readonly #consumers = new Map<Consumer, () => void>();
  #counts = new RedeliveryCounts();
  #service: Service | undefined;

  constructor({ broker, place, name, isDurable, log, backlog, onClosed }: SubscriptionOptions) {
    this.place = place;
    this.bundle = bundleOf(broker.ownership, place);
    this.name = name;
    this.isDurable = isDurable;
    this.log = log;
    this.backlog = backlog;
    this.origin = originOf(place.topic, place.partition);
    this.partition = place.isPartitionName ? place.partition : undefined;
    this.#broker = broker;
    this.#logger = broker.logger.child({ topic: place.topic.name, partition: place.partition, subscription: name });
    const unwatch = backlog.watch(() => {
      if (!backlog.closed) return this.wake();
      unwatch();
      this.evictAll();
      onClosed();
    });
  }

  get consumerCount(): number {
    return this.#consumers.size;
  }

  get consumers(): Consumer[] {
    return [...this.#consumers.keys()];
  }

  /** Only Exclusive and Failover have one. */
  get activeConsumer(): Consumer | undefined {
    return this.#service?.strategy.active;
  }

  get mode(): Mode | undefined {
    return this.#service?.mode;
  }

  /** Whether closing it would lose something that the next consumer should find. */
  get remembersRedeliveries(): boolean {
    return !this.#counts.isEmpty;
  }

  /** Throws a `Refusal`. Once the client has its answer, call `announceActive`. */
  join(consumer: Consumer, mode: Mode, onEvicted: () => void): void {
    if (this.backlog.closed) throw new Refusal('ServiceNotReady', 'the subscription has just been closed');
    if (this.#service && this.#service.mode.label !== mode.label) {
      throw new Refusal(
        'ConsumerBusy',
        `the subscription's consumers are ${this.#service.mode.label}, not ${mode.label}`,
      );
    }
    if (this.consumerCount >= MAX_CONSUMERS_PER_SUBSCRIPTION) {
      throw new Refusal('ConsumerBusy', `a subscription has at most ${MAX_CONSUMERS_PER_SUBSCRIPTION} consumers`);
    }
    const service = this.#service ?? this.#serve(mode, consumer);
    service.dispatcher.add(consumer);
    this.#service = service;
    this.#consumers.set(consumer, onEvicted);
  }

  leave(consumer: Consumer): void {
    if (!this.#consumers.delete(consumer)) return;
    this.#service?.dispatcher.remove(consumer);
    this.announceActive();
    if (this.consumerCount > 0) return;
    this.#service?.dispatcher.stop();
    this.#service = undefined;
  }

  announceActive(): void {
    if (this.#service?.mode.type !== SubscriptionType.failover) return;
    const { active } = this.#service.strategy;
    for (const consumer of this.#consumers.keys()) consumer.tellActive(consumer === active);
  }

  evictAll(): void {
    const consumers = [...this.#consumers];
    this.#consumers.clear();
    for (const [consumer, onEvicted] of consumers) {
      this.#service?.dispatcher.remove(consumer);
      consumer.evict();
      onEvicted();
    }
    this.#service?.dispatcher.stop();
    this.#service = undefined;
  }

  wake(): void {
    this.#service?.dispatcher.wake();
  }

  isInFlight(offset: number): boolean {
    return this.#service?.dispatcher.inFlight.within(offset, offset + 1).length === 1;
  }

  isDelayed(offset: number): boolean {
    return this.#service?.dispatcher.isDelayed(offset) ?? false;
  }

  /** Where a batch ends, if a consumer holds it under the batch's id. */
  endOfBatchInFlight(baseOffset: number): number | undefined {
    return this.#service?.dispatcher.inFlight.endOfBatch(baseOffset);
  }

  acknowledge(start: number, end: number): void {
    const readableEnd = Math.min(end, this.log.stableOffset);
    if (this.#service) this.#service.dispatcher.acknowledge(start, readableEnd);
    else this.backlog.acknowledgeRange(start, readableEnd);
  }

  /** Sends again what the consumer holds of these offsets. Only Shared and Key_Shared count that, as in Pulsar. */
  redeliver(consumer: Consumer, start?: number, end?: number): void {
    const dispatcher = this.#service?.dispatcher;
    if (!dispatcher) return;
    const offsets = dispatcher.inFlight.heldBy(consumer, start, end);
    if (!consumer.readsInOrder) for (const offset of offsets) this.#counts.raise(offset);
    consumer.totals.redelivered += offsets.length;
    dispatcher.putBack(offsets);
  }

  /** Closes the consumers, which is how their clients learn to drop what they have queued. */
  async seek(start: Start): Promise<void> {
    this.evictAll();
    this.#counts = new RedeliveryCounts();
    this.start = start;
    await this.backlog.seek(start.position);
  }

  #serve(mode: Mode, first: Consumer): Service {
    const { messageClock, livenessClock } = this.#broker;
    const strategy = mode.createStrategy(this.partition);
    const dispatcher = new Dispatcher({
      backlog: this.backlog,
      strategy,
      counts: this.#counts,
      start: this.start,
      origin: this.origin,
      partition: this.partition,
      honoursDelays: !first.readsInOrder,
      maxDelayed: MAX_DELAYED_POSITIONS,
      isReader: first.readsInOrder && !this.isDurable,
      messageClock,
      livenessClock,
      logger: this.#logger,
    });
    return { mode, strategy, dispatcher };
  }
}
