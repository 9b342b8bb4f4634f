import { randomBytes } from 'node:crypto';
import { InitialPosition, KeySharedMode, SubscriptionType } from '../../protocols/native/wire/commands.ts';
import type { Codec } from './codecs.ts';
import { ClientError, oneOf, wholeNumber } from './errors.ts';
import type { Message } from './message.ts';
import { PartitionConsumer, type Subscribing } from './partition-consumer.ts';
import type { ClientContext } from './partitions.ts';
import { Receiver, type ReceiverOptions } from './receiver.ts';

/** docs/native.md describes each option, with its default. */
export interface ConsumerOptions extends ReceiverOptions {
  readonly subscription: string;
  readonly type?: keyof typeof SubscriptionType;
  /** Where the subscription starts if it is new. */
  readonly start?: keyof typeof InitialPosition;
  readonly name?: string;
  readonly priority?: number;
  /** For `keyShared`: the slots, from 0 to 65535 with both ends included, that this consumer takes. */
  readonly hashRanges?: readonly (readonly [start: number, end: number])[];
  readonly nackDelayMs?: number;
}

function subscribingOf({
  subscription,
  type = 'exclusive',
  start = 'latest',
  name,
  priority = 0,
  hashRanges,
}: ConsumerOptions): Subscribing {
  if (typeof subscription !== 'string') throw new ClientError('InvalidArgument', 'a consumer needs a subscription');
  if (hashRanges && type !== 'keyShared')
    throw new ClientError('InvalidArgument', 'hashRanges need the type keyShared');
  const keySharedMeta = {
    mode: hashRanges ? KeySharedMode.sticky : KeySharedMode.autoSplit,
    hashRanges: hashRanges?.map(([first, last]) => ({ start: first, end: last })),
  };
  return {
    subscription,
    subscriptionType: oneOf('type', SubscriptionType, type),
    initialPosition: oneOf('start', InitialPosition, start),
    consumerName: name ?? randomBytes(6).toString('hex'),
    priorityLevel: wholeNumber('priority', priority, 0),
    keySharedMeta: type === 'keyShared' ? keySharedMeta : undefined,
  };
}

/** Reads a durable subscription. A message comes again, here or to another consumer, until it is acknowledged. */
export class Consumer<T> extends Receiver<T, PartitionConsumer<T>> {
  readonly #nackDelayMs: number;

  private constructor(context: ClientContext, options: ConsumerOptions, codec: Codec<T>) {
    const subscribing = subscribingOf(options);
    super(context, options, codec, (shared, address) => new PartitionConsumer(shared, address, subscribing));
    this.#nackDelayMs = wholeNumber('nackDelayMs', options.nackDelayMs ?? 1000, 0);
  }

  static async open<T>(context: ClientContext, options: ConsumerOptions, codec: Codec<T>): Promise<Consumer<T>> {
    return new Consumer(context, options, codec).start();
  }

  /** Resolves to true once the broker has stored it, or to false if the connection was lost first. It need not be awaited. */
  ack(message: Message<T>): Promise<boolean> {
    return this.feedOf(message.id.partition).acknowledge(message);
  }

  /** As `ack`, for this message and all before it in its partition. Only for `exclusive` and `failover`. */
  ackCumulative(message: Message<T>): Promise<boolean> {
    const feed = this.feedOf(message.id.partition);
    if (feed.readsInOrder) return feed.acknowledgeThrough(message);
    return Promise.reject(
      new ClientError('InvalidArgument', 'a cumulative ack needs an exclusive or failover subscription'),
    );
  }

  /** Asks for the message again. To keep their order, `exclusive` and `failover` get all that its partition has unacknowledged. */
  nack(message: Message<T>, delayMs = this.#nackDelayMs): void {
    this.feedOf(message.id.partition).redeliver(message, wholeNumber('delayMs', delayMs, 0));
  }

  /** Deletes the subscription, which must have no other consumer, and closes this one. */
  async unsubscribe(): Promise<void> {
    await Promise.all(this.feeds.map((feed) => feed.unsubscribe()));
    await this.close();
  }
}
