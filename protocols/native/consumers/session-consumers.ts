import type { Handlers, Session } from '../connection/session.ts';
import type { NativeContext } from '../context.ts';
import type { Command } from '../wire/commands.ts';
import { Refusal } from '../wire/errors.ts';
import { type Acknowledgement, apply, lookUpEnd, readAck } from './acknowledgements.ts';
import { Consumer } from './consumer.ts';
import { lastMessageFor } from './last-message.ts';
import { MAX_CONSUMERS_PER_CONNECTION } from './limits.ts';
import { modeOf } from './mode.ts';
import { targetOf } from './positions.ts';
import { initialStart, seekStart } from './start-positions.ts';
import { ConsumerMeter } from './stats.ts';
import type { AutoSplit } from './strategies.ts';
import type { Subscription } from './subscription.ts';
import type { SubscriptionTable } from './subscription-table.ts';

type ConsumerCommandType =
  | 'subscribe'
  | 'flow'
  | 'ack'
  | 'redeliver'
  | 'seek'
  | 'getLastMessageId'
  | 'unsubscribe'
  | 'closeConsumer'
  | 'consumerStats';

interface Member {
  readonly consumer: Consumer;
  readonly subscription: Subscription;
  readonly meter: ConsumerMeter;
}

/** The consumers of one connection. Commands that get no answer are ignored for a consumer that is gone. */
export class SessionConsumers {
  readonly handlers: Handlers<ConsumerCommandType> = {
    subscribe: (command) => this.#subscribe(command),
    flow: (command) => this.#flow(command),
    ack: (command) => this.#acknowledge(command),
    redeliver: (command) => this.#redeliver(command),
    seek: (command) => this.#seek(command),
    getLastMessageId: (command) => this.#getLastMessageId(command),
    unsubscribe: (command) => this.#unsubscribe(command),
    closeConsumer: (command) => this.#closeConsumer(command),
    consumerStats: ({ consumerId, requestId }) => {
      const { meter, subscription } = this.#member(consumerId);
      this.#session.send({ type: 'consumerStatsResponse', requestId, ...meter.read(subscription) });
    },
  };
  readonly #context: NativeContext;
  readonly #table: SubscriptionTable;
  readonly #autoSplit: AutoSplit;
  readonly #session: Session;
  readonly #members = new Map<bigint, Member>();
  readonly #joining = new Map<bigint, Consumer>();
  #resumeCount = 0;

  constructor(context: NativeContext, table: SubscriptionTable, autoSplit: AutoSplit, session: Session) {
    this.#context = context;
    this.#table = table;
    this.#autoSplit = autoSplit;
    this.#session = session;
  }

  /** The session has room again. The first to be woken may use it all, so they take turns at being first. */
  resume(): void {
    const members = [...this.#members.values()];
    const first = this.#resumeCount++ % members.length;
    for (const { subscription } of [...members.slice(first), ...members.slice(0, first)]) subscription.wake();
  }

  /** Closes those whose topic the user may no longer read. The client subscribes again, and is then told why. */
  review(): void {
    const { rights, client } = this.#session;
    for (const member of [...this.#members.values()]) {
      const { topic } = member.subscription.place;
      if (rights.may('read', topic)) continue;
      client.logger.warn({ reason: rights.refusal('read', topic).message }, 'closing a consumer');
      member.consumer.evict();
      this.#leave(member);
      this.#table.releaseInBackground(member.subscription);
    }
  }

  /** The connection is gone. Handlers that are under way may still finish. */
  close(): void {
    this.#joining.clear();
    for (const member of this.#members.values()) {
      this.#leave(member);
      this.#table.releaseInBackground(member.subscription);
    }
  }

  async #subscribe(command: Command<'subscribe'>): Promise<void> {
    const { consumerId, requestId, subscription: name } = command;
    const { broker, resolver, schemas } = this.#context;
    const { rights } = this.#session;
    const mode = modeOf(command, this.#autoSplit);
    if (this.#isRepeat(command)) return this.#session.send({ type: 'success', requestId });
    const consumer = new Consumer(this.#session, command, broker.operations.trafficOf('native'));
    const isWanted = (): boolean => this.#joining.get(consumerId) === consumer;
    this.#joining.set(consumerId, consumer);
    try {
      const create = command.forceTopicCreation !== false;
      const place = await resolver.resolveOwned(command.topic, { rights, operation: 'read', create });
      // A consumer's schema may be a topic's first, but adds no version to those of its producers.
      const mayRegister = command.schema !== undefined && rights.may('write', place.topic);
      if (mayRegister && !(await schemas.find(place.topic))) await schemas.register(place.topic, command.schema);
      const start = await initialStart(broker, place, command);
      await this.#table.open({ place, name, isDurable: command.durable !== false, start }, (subscription) => {
        if (!isWanted()) throw new Refusal('ServiceNotReady', 'the consumer was closed while it subscribed');
        // Again, because no review has seen a consumer that had yet to join.
        rights.check('read', place.topic);
        subscription.join(consumer, mode, () => {
          if (this.#members.get(consumerId)?.consumer === consumer) this.#members.delete(consumerId);
        });
        this.#members.set(consumerId, { consumer, subscription, meter: new ConsumerMeter(broker, consumer) });
        this.#joining.delete(consumerId);
        this.#session.send({ type: 'success', requestId });
        subscription.announceActive();
      });
    } finally {
      if (isWanted()) this.#joining.delete(consumerId);
    }
  }

  /** A client repeats a SUBSCRIBE whose answer it gave up on. Throws if the id cannot be used. */
  #isRepeat({ consumerId, subscription: name, topic }: Command<'subscribe'>): boolean {
    if (this.#joining.has(consumerId)) throw new Refusal('ServiceNotReady', 'that consumer is still subscribing');
    const known = this.#members.get(consumerId)?.subscription;
    if (known) {
      const place = this.#context.resolver.find(topic, { rights: this.#session.rights, operation: 'read' });
      const isSamePlace = place?.topic.id === known.place.topic.id && place.partition === known.place.partition;
      if (isSamePlace && known.name === name) return true;
      throw new Refusal('NotAllowedError', `the consumer id ${consumerId} is in use on this connection`);
    }
    if (this.#members.size + this.#joining.size >= MAX_CONSUMERS_PER_CONNECTION) {
      throw new Refusal('NotAllowedError', `a connection has at most ${MAX_CONSUMERS_PER_CONNECTION} consumers`);
    }
    return false;
  }

  #flow({ consumerId, permits }: Command<'flow'>): void {
    const member = this.#members.get(consumerId);
    member?.consumer.grant(permits);
    member?.subscription.wake();
  }

  #acknowledge(ack: Command<'ack'>): Promise<void> | undefined {
    const { consumerId, requestId, validationError } = ack;
    if (requestId === undefined && !this.#members.has(consumerId)) return undefined;
    const member = this.#member(consumerId);
    const { consumer, subscription } = member;
    if (validationError !== undefined) {
      const fields = { subscription: subscription.name, entryId: ack.messageIds?.[0]?.entryId, validationError };
      this.#session.client.logger.warn(fields, 'a consumer discarded a message that it could not read');
    }
    const unsized: Acknowledgement[] = [];
    for (const named of readAck(ack, consumer, subscription)) {
      if (named.endOffset === undefined) unsized.push(named);
      else apply(subscription, named, named.endOffset);
    }
    if (requestId === undefined && unsized.length === 0) return undefined;
    return this.#finishAcknowledging(member, unsized, requestId);
  }

  async #finishAcknowledging(member: Member, unsized: Acknowledgement[], requestId?: bigint): Promise<void> {
    const { consumer, subscription } = member;
    if (unsized.length > 0) {
      await this.#inTurn(member, async () => {
        for (const named of unsized) apply(subscription, named, await lookUpEnd(subscription, named.offset));
      });
    }
    if (requestId === undefined) return;
    await subscription.backlog.flush();
    this.#session.send({ type: 'ackResponse', consumerId: consumer.id, requestId });
  }

  #redeliver({ consumerId, messageIds = [], consumerEpoch }: Command<'redeliver'>): void {
    const member = this.#members.get(consumerId);
    if (!member) return;
    const { consumer, subscription } = member;
    if (consumerEpoch !== undefined) consumer.epoch = Math.max(consumerEpoch, consumer.epoch ?? 0);
    if (messageIds.length === 0 || consumer.readsInOrder) {
      subscription.redeliver(consumer);
      return;
    }
    // Each entry once, or one frame could have a large batch searched for every few bytes.
    for (const id of new Map(messageIds.map((id) => [id.entryId, id])).values()) {
      const target = targetOf(id);
      const end = target?.isBatch ? subscription.endOfBatchInFlight(target.offset) : target && target.offset + 1;
      if (target && end !== undefined) subscription.redeliver(consumer, target.offset, end);
    }
  }

  async #seek(command: Command<'seek'>): Promise<void> {
    const member = this.#member(command.consumerId);
    const { subscription } = member;
    await this.#inTurn(member, async () => this.#table.seek(subscription, await seekStart(subscription.log, command)));
    this.#session.send({ type: 'success', requestId: command.requestId });
  }

  async #getLastMessageId({ consumerId, requestId }: Command<'getLastMessageId'>): Promise<void> {
    const { consumer, subscription } = this.#member(consumerId);
    const last = await lastMessageFor(this.#context.broker.subscriptions, subscription, consumer);
    this.#session.send({ type: 'getLastMessageIdResponse', requestId, ...last });
  }

  async #unsubscribe({ consumerId, requestId, force }: Command<'unsubscribe'>): Promise<void> {
    const member = this.#member(consumerId);
    const { subscription } = member;
    await this.#inTurn(member, async () => {
      if (subscription.consumerCount > Number(this.#members.get(consumerId) === member) && !force) {
        throw new Refusal('ConsumerBusy', 'the subscription has other consumers');
      }
      this.#leave(member);
      await this.#table.delete(subscription);
    });
    this.#session.send({ type: 'success', requestId });
  }

  async #closeConsumer({ consumerId, requestId }: Command<'closeConsumer'>): Promise<void> {
    this.#joining.delete(consumerId);
    const member = this.#members.get(consumerId);
    if (member) {
      this.#members.delete(consumerId);
      member.consumer.permits = 0;
      // In turn, so that what it has acknowledged by now is not sent to the next consumer.
      await this.#table.inTurn(member.subscription, async () => member.subscription.leave(member.consumer));
      await this.#table.release(member.subscription);
    }
    this.#session.send({ type: 'success', requestId });
  }

  #leave(member: Member): void {
    const { consumer, subscription } = member;
    if (this.#members.get(consumer.id) === member) this.#members.delete(consumer.id);
    subscription.leave(consumer);
  }

  /** A seek or a deletion that comes first voids what the consumer asked for. */
  #inTurn({ consumer, subscription }: Member, task: () => Promise<void>): Promise<void> {
    return this.#table.inTurn(subscription, async () => {
      if (consumer.isEvicted) throw new Refusal('ConsumerNotFound', 'the broker has closed the consumer');
      await task();
    });
  }

  #member(consumerId: bigint): Member {
    const member = this.#members.get(consumerId);
    if (!member) throw new Refusal('ConsumerNotFound', `this connection has no consumer ${consumerId}`);
    return member;
  }
}
