import type { Traffic } from '../../../broker/operations/traffic.ts';
import type { SlotRange } from '../../../broker/subscriptions/key-owners.ts';
import type { Session } from '../connection/session.ts';
import { type Command, SubscriptionType } from '../wire/commands.ts';
import type { MessageIdData } from '../wire/structures.ts';
import { MAX_PERMITS, MAX_UNACKED_IN_ORDER, MAX_UNACKED_SHARED } from './limits.ts';

export interface Envelope {
  readonly messageId: MessageIdData;
  readonly redeliveryCount: number;
  readonly ackSet?: bigint[];
}

/** One SUBSCRIBE: a client's consumer on one partition. */
export class Consumer {
  readonly session: Session;
  readonly id: bigint;
  readonly name: string;
  /** The lowest level is served first. */
  readonly priorityLevel: number;
  readonly hashRanges: readonly SlotRange[];
  /** Exclusive and Failover. */
  readonly readsInOrder: boolean;
  /** Totals, for consumer stats. */
  readonly totals = { sent: 0, sentBytes: 0, redelivered: 0, acknowledged: 0 };
  /** Goes below zero when a batch is larger than what was left, since clients refill only after using half. */
  permits = 0;
  unackedCount = 0;
  /** The client discards messages stamped with an earlier one, which were under way when it asked for a rewind. */
  epoch: number | undefined;
  /** The last offsets that it was sent under each form of id. */
  lastBatchOffset = -1;
  lastRecordOffset = -1;
  /** Set when the broker, not the client, has closed it. */
  isEvicted = false;
  readonly #traffic: Traffic;
  #firstGrant = 0;
  #wasToldActive: boolean | undefined;

  constructor(session: Session, subscribe: Command<'subscribe'>, traffic: Traffic) {
    const type = subscribe.subscriptionType;
    this.#traffic = traffic;
    this.session = session;
    this.id = subscribe.consumerId;
    this.name = subscribe.consumerName ?? '';
    this.priorityLevel = subscribe.priorityLevel ?? 0;
    this.hashRanges = subscribe.keySharedMeta?.hashRanges ?? [];
    this.readsInOrder = type === SubscriptionType.exclusive || type === SubscriptionType.failover;
    this.epoch = subscribe.consumerEpoch;
  }

  get isBlockedOnUnacked(): boolean {
    return this.unackedCount >= (this.readsInOrder ? MAX_UNACKED_IN_ORDER : MAX_UNACKED_SHARED);
  }

  get hasCredit(): boolean {
    return this.permits > 0 && !this.isBlockedOnUnacked && this.session.hasRoom;
  }

  /**
   * A client with no receiver queue cannot take a batch, and shows itself only by asking for one message. Later grants
   * change nothing, since a reader keeps the last message id that it was told, in the form that it was told.
   */
  get takesBatches(): boolean {
    return this.#firstGrant !== 1;
  }

  grant(permits: number): void {
    this.permits = Math.min(this.permits + permits, MAX_PERMITS);
    this.#firstGrant ||= permits;
  }

  /** Several contents are the chunks of one message, and each of those costs a permit. */
  send({ messageId, redeliveryCount, ackSet }: Envelope, contents: readonly Buffer[], messageCount: number): void {
    const { totals } = this;
    const bytesBefore = totals.sentBytes;
    for (const content of contents) {
      this.session.send(
        { type: 'message', consumerId: this.id, messageId, redeliveryCount, ackSet, consumerEpoch: this.epoch },
        content,
      );
      totals.sentBytes += content.length;
    }
    totals.sent += messageCount;
    this.#traffic.sent(messageCount, totals.sentBytes - bytesBefore);
    this.permits -= messageCount * contents.length;
  }

  tellActive(isActive: boolean): void {
    if (this.#wasToldActive === isActive) return;
    this.#wasToldActive = isActive;
    this.session.send({ type: 'activeConsumerChange', consumerId: this.id, isActive });
  }

  /** The client subscribes again by itself. */
  evict(): void {
    this.isEvicted = true;
    this.session.send({ type: 'closeConsumer', consumerId: this.id, requestId: -1n });
  }
}
