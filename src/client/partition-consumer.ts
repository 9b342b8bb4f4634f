import { recordId } from '../../protocols/native/messages/message-ids.ts';
import { AckType, type Command, InitialPosition, SubscriptionType } from '../../protocols/native/wire/commands.ts';
import { ClientError, hasCode } from './errors.ts';
import { Feed, type FeedContext, type Position } from './feed.ts';
import type { Delivery } from './incoming.ts';
import type { Attachment } from './link.ts';
import type { Message } from './message.ts';
import type { PartitionAddress } from './partitions.ts';

const MAX_IDS_PER_COMMAND = 10_000;

export type Subscribing = Omit<Command<'subscribe'>, 'type' | 'topic' | 'consumerId' | 'requestId'>;

/** The acknowledgements of one turn, which leave as one command. */
interface AckGroup {
  readonly offsets: number[];
  readonly stored: Promise<boolean>;
  send(): void;
}

/** A durable subscription's consumer on one partition. */
export class PartitionConsumer<T> extends Feed<T> {
  readonly #subscribing: Subscribing;
  readonly #nackTimers = new Set<NodeJS.Timeout>();
  /** Only of messages that came in chunks, or between the chunks of another. */
  readonly #chunks = new WeakMap<Message<T>, Delivery<T>>();
  #group: AckGroup | undefined;
  #lastAck: Promise<unknown> = Promise.resolve();

  constructor(context: FeedContext<T>, address: PartitionAddress, subscribing: Subscribing) {
    super(context, address);
    this.#subscribing = subscribing;
  }

  get readsInOrder(): boolean {
    const { subscriptionType } = this.#subscribing;
    return subscriptionType === SubscriptionType.exclusive || subscriptionType === SubscriptionType.failover;
  }

  override taken(delivery: Delivery<T>): void {
    const { message, offsets, resumeOffset } = delivery;
    if (offsets.length > 1 || resumeOffset <= message.id.offset) this.#chunks.set(message, delivery);
    super.taken(delivery);
  }

  acknowledge(message: Message<T>): Promise<boolean> {
    return this.#addToGroup(this.#offsetsOf(message));
  }

  /** It stops short of the chunks of a later message, which may lie before this one. */
  acknowledgeThrough(message: Message<T>): Promise<boolean> {
    const endOffset = this.#chunks.get(message)?.resumeOffset ?? message.id.offset + 1;
    const before = endOffset > 0 ? this.#sendAck(AckType.cumulative, [endOffset - 1]) : Promise.resolve(true);
    return endOffset > message.id.offset ? before : this.acknowledge(message);
  }

  redeliver(message: Message<T>, delayMs: number): void {
    const offsets = this.#offsetsOf(message);
    const timer = setTimeout(() => {
      this.#nackTimers.delete(timer);
      // Or what was acknowledged a moment ago would come back too.
      this.#group?.send();
      const attachment = this.link.current;
      if (!attachment) return;
      const asked = this.readsInOrder ? { consumerEpoch: ++this.epoch } : { messageIds: offsets.map(recordId) };
      attachment.connection.send({ type: 'redeliver', consumerId: attachment.id, ...asked });
      if (this.readsInOrder) this.discardQueued();
    }, delayMs);
    this.#nackTimers.add(timer);
  }

  override async seek(position: Position): Promise<void> {
    await this.#flushAcks();
    await super.seek(position);
  }

  async unsubscribe(): Promise<void> {
    await this.#flushAcks();
    const { connection, id: consumerId } = await this.link.whenAttached();
    await connection.request('success', (requestId) => ({ type: 'unsubscribe', consumerId, requestId }));
    await this.close();
  }

  override async close(): Promise<void> {
    await this.#flushAcks();
    await super.close();
  }

  protected override async subscribe({ connection, id: consumerId }: Attachment): Promise<void> {
    const { topic, wasAdded } = this.address;
    // Producers may have found a new partition first.
    const initialPosition = wasAdded ? InitialPosition.earliest : this.#subscribing.initialPosition;
    await connection.request('success', (requestId) => {
      return {
        ...this.#subscribing,
        type: 'subscribe',
        topic,
        consumerId,
        requestId,
        initialPosition,
        consumerEpoch: this.epoch,
      };
    });
  }

  protected override isWanted(): boolean {
    return true;
  }

  protected override onUseless(offsets: readonly number[]): void {
    void this.#addToGroup(offsets);
  }

  /** Everything unacknowledged comes again anyway. */
  protected override discardQueued(): void {
    for (const timer of this.#nackTimers) clearTimeout(timer);
    this.#nackTimers.clear();
    super.discardQueued();
  }

  #offsetsOf(message: Message<T>): readonly number[] {
    return this.#chunks.get(message)?.offsets ?? [message.id.offset];
  }

  #addToGroup(offsets: readonly number[]): Promise<boolean> {
    const group = this.#group ?? this.#newGroup();
    this.#group = group;
    group.offsets.push(...offsets);
    if (group.offsets.length >= MAX_IDS_PER_COMMAND) group.send();
    return group.stored;
  }

  async #flushAcks(): Promise<void> {
    this.#group?.send();
    await this.#lastAck;
  }

  #newGroup(): AckGroup {
    const offsets: number[] = [];
    let settle: (outcome: Promise<boolean>) => void;
    const stored = new Promise<boolean>((resolve) => {
      settle = resolve;
    });
    // Few callers wait for an acknowledgement, and its failure costs only a redelivery.
    stored.catch(() => undefined);
    const send = (): void => {
      clearImmediate(immediate);
      this.#group = undefined;
      settle(this.#sendAck(AckType.individual, offsets));
    };
    const immediate = setImmediate(send);
    return { offsets, stored, send };
  }

  #sendAck(ackType: number, offsets: readonly number[]): Promise<boolean> {
    const attachment = this.link.current;
    if (!attachment) return Promise.resolve(false);
    const ack = { type: 'ack', consumerId: attachment.id, ackType, messageIds: offsets.map(recordId) } as const;
    const stored = attachment.connection
      .request('ackResponse', (requestId) => ({ ...ack, requestId }))
      .then(
        () => true,
        (error: unknown) =>
          hasCode(error, 'ServiceNotReady') || (error instanceof ClientError && this.link.current !== attachment)
            ? false
            : Promise.reject(error),
      );
    this.#lastAck = stored.catch(() => undefined);
    return stored;
  }
}
