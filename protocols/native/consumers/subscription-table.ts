import type { Timer } from '../../../storage/clock.ts';
import { KeyedQueue } from '../../../storage/keyed-queue.ts';
import type { BrokerView } from '../../handler.ts';
import { SUBSCRIPTION_OWNER } from '../context.ts';
import { checkOwned } from '../topics/owners.ts';
import type { TopicPartition } from '../topics/topic-resolver.ts';
import { Refusal } from '../wire/errors.ts';
import { SEEK_RECONNECT_MS } from './limits.ts';
import type { Start } from './positions.ts';
import { Subscription } from './subscription.ts';
import { WireBatch } from './wire-batch.ts';

export interface Address {
  readonly place: TopicPartition;
  readonly name: string;
}

export interface Opening extends Address {
  readonly isDurable: boolean;
  /** Ignored if the subscription exists. */
  readonly start: Start;
}

const keyOf = ({ place, name }: Address): string => `${place.topic.id}/${place.partition}/${name}`;
const identityOf = ({ name }: Address) => ({ owner: SUBSCRIPTION_OWNER, name });

/** The open subscriptions. Whatever has to wait in changing one does so in its turn, so that no two changes overlap. */
export class SubscriptionTable {
  readonly #broker: BrokerView;
  readonly #open = new Map<string, Subscription>();
  readonly #turns = new KeyedQueue();
  readonly #awaitingReconnect = new Map<Subscription, Timer>();

  constructor(broker: BrokerView) {
    this.#broker = broker;
  }

  inTurn<T>(address: Address, task: () => Promise<T>): Promise<T> {
    return this.#turns.run(keyOf(address), task);
  }

  /** Opens the subscription, or creates it, for `join` to add a consumer. */
  open(opening: Opening, join: (subscription: Subscription) => void): Promise<void> {
    return this.inTurn(opening, async () => {
      const subscription = this.find(opening) ?? (await this.#load(opening));
      try {
        checkOwned(this.#broker.ownership, opening.place);
        if (subscription.isDurable !== opening.isDurable) throw otherDurability(subscription.isDurable);
        join(subscription);
        if (subscription.consumerCount > 0) this.#stopAwaiting(subscription);
      } finally {
        await this.#closeIfUnused(subscription);
      }
    });
  }

  find(address: Address): Subscription | undefined {
    return this.#open.get(keyOf(address));
  }

  /**
   * Lends a durable subscription to `task` in its turn, whether or not it has consumers. With `start` it is created if
   * need be. Resolves to whether there was one.
   */
  use(
    address: Address & { readonly start?: Start },
    task: (subscription: Subscription) => Promise<void>,
  ): Promise<boolean> {
    return this.inTurn(address, async () => {
      const { start } = address;
      if (!start && !this.#isStored(address)) return false;
      const subscription =
        this.find(address) ??
        (await this.#load({ ...address, isDurable: true, start: start ?? { position: 'latest' } }));
      if (!subscription.isDurable) throw otherDurability(false);
      try {
        await task(subscription);
      } finally {
        if (!subscription.backlog.closed) await this.#closeIfUnused(subscription);
      }
      return true;
    });
  }

  /** Call after a consumer has left. Resolves once its acknowledgements are durable. */
  release(subscription: Subscription): Promise<void> {
    return this.inTurn(subscription, async () => {
      await subscription.backlog.flush();
      await this.#closeIfUnused(subscription);
    });
  }

  /** Call in the subscription's turn. */
  async seek(subscription: Subscription, start: Start): Promise<void> {
    this.#stopAwaiting(subscription);
    const giveUp = (): void => {
      this.#awaitingReconnect.delete(subscription);
      this.releaseInBackground(subscription);
    };
    this.#awaitingReconnect.set(subscription, this.#broker.livenessClock.setTimer(SEEK_RECONNECT_MS, giveUp));
    await subscription.seek(start);
    await skipToNamedRecord(subscription);
  }

  /** Call in the subscription's turn. */
  async delete(subscription: Subscription): Promise<void> {
    const { topic, partition } = subscription.place;
    if (subscription.isDurable) await this.#broker.subscriptions.delete(topic, partition, identityOf(subscription));
    subscription.backlog.close();
  }

  releaseInBackground(subscription: Subscription): void {
    this.release(subscription).catch((err: unknown) => {
      this.#broker.logger.error({ subscription: subscription.name, err }, 'could not store acknowledgements');
    });
  }

  /** One that is still being opened finds for itself that the bundle has gone. */
  async releaseBundle(bundle: number): Promise<void> {
    const close = (subscription: Subscription): Promise<void> => {
      subscription.evictAll();
      const { backlog } = subscription;
      return this.inTurn(subscription, () => backlog.flush().finally(() => backlog.close()));
    };
    const closings = this.#in(bundle).map(close);
    await Promise.allSettled(closings);
    await Promise.all(closings);
  }

  consumerCountIn(bundle: number): number {
    return this.#in(bundle).reduce((sum, { consumerCount }) => sum + consumerCount, 0);
  }

  async stop(): Promise<void> {
    await this.#turns.drained();
    for (const { backlog } of [...this.#open.values()]) backlog.close();
  }

  #in(bundle: number): Subscription[] {
    return [...this.#open.values()].filter((subscription) => subscription.bundle === bundle);
  }

  #isStored({ place, name }: Address): boolean {
    const stored = this.#broker.subscriptions.list(place.topic, place.partition);
    return stored.some((known) => known.owner === SUBSCRIPTION_OWNER && known.name === name);
  }

  async #load(opening: Opening): Promise<Subscription> {
    const { place, name, isDurable, start } = opening;
    const { topic, partition } = place;
    const broker = this.#broker;
    const { subscriptions } = broker;
    if (!isDurable && this.#isStored(opening)) throw otherDurability(true);
    const log = await broker.topics.log(topic, partition);
    const backlog = await (isDurable
      ? subscriptions.open(topic, partition, identityOf(opening), start.position)
      : subscriptions.openReader(topic, partition, start.position));
    if (backlog.closed) throw new Refusal('ServiceNotReady', 'the topic has just been closed');
    const onClosed = (): void => {
      this.#open.delete(keyOf(opening));
      this.#stopAwaiting(subscription);
    };
    const subscription = new Subscription({ broker, place, name, isDurable, log, backlog, onClosed });
    this.#open.set(keyOf(opening), subscription);
    subscription.start = start;
    await skipToNamedRecord(subscription).catch((error: unknown) => {
      backlog.close();
      throw error;
    });
    return subscription;
  }

  async #closeIfUnused(subscription: Subscription): Promise<void> {
    if (subscription.consumerCount > 0 || this.#awaitingReconnect.has(subscription)) return;
    if (subscription.isDurable && subscription.remembersRedeliveries) return;
    await subscription.backlog.flush();
    subscription.backlog.close();
  }

  #stopAwaiting(subscription: Subscription): void {
    this.#awaitingReconnect.get(subscription)?.cancel();
    this.#awaitingReconnect.delete(subscription);
  }
}

function otherDurability(isDurable: boolean): Refusal {
  return new Refusal('NotAllowedError', `a ${isDurable ? 'durable' : 'non-durable'} subscription has that name`);
}

/** A client skips the start of a batch by itself, but not of one that has to be sent record by record. */
async function skipToNamedRecord({ backlog, origin, start: { named, batchIndex } }: Subscription): Promise<void> {
  if (!named || !batchIndex) return;
  const record = await backlog.read(named.offset + batchIndex);
  if (record?.batch.baseOffset !== named.offset) return;
  if (WireBatch.messageOf(record, origin).batch.whole.length === 0) backlog.acknowledgeRange(0, record.offset);
}
