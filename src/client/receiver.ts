import type { Codec } from './codecs.ts';
import { ClientError, wholeNumber } from './errors.ts';
import type { Feed, FeedContext, Position } from './feed.ts';
import { Inbox, type ReceiveOptions } from './inbox.ts';
import type { Message } from './message.ts';
import { type ClientContext, type PartitionAddress, Partitions } from './partitions.ts';

export interface ReceiverOptions {
  readonly topic: string;
  /** How many messages of each partition may wait for the application. */
  readonly queueSize?: number;
}

/** What consumers and readers have in common. */
export abstract class Receiver<T, F extends Feed<T>> implements AsyncIterable<Message<T>>, AsyncDisposable {
  protected readonly inbox = new Inbox<T>();
  readonly #context: ClientContext;
  readonly #partitions: Partitions<F>;
  #closing: Promise<void> | undefined;

  protected constructor(
    context: ClientContext,
    options: ReceiverOptions,
    codec: Codec<T>,
    createFeed: (context: FeedContext<T>, address: PartitionAddress) => F,
  ) {
    const queueSize = wholeNumber('queueSize', options.queueSize ?? 1000, 1);
    const shared = { cluster: context.cluster, inbox: this.inbox, codec, queueSize };
    this.#context = context;
    this.#partitions = new Partitions(context, options.topic, (address) => createFeed(shared, address));
  }

  get partitionCount(): number {
    return this.feeds.length;
  }

  receive(options?: ReceiveOptions): Promise<Message<T>> {
    return this.inbox.take(options);
  }

  /** Ends when it is closed. Leaving the loop early closes nothing. */
  [Symbol.asyncIterator](): AsyncIterator<Message<T>> {
    return this.inbox[Symbol.asyncIterator]();
  }

  /** An id moves its own partition, and any other position all of them. */
  async seek(position: Position): Promise<void> {
    const isForAll = typeof position === 'string' || position instanceof Date;
    await Promise.all((isForAll ? this.feeds : [this.feedOf(position.partition)]).map((feed) => feed.seek(position)));
  }

  /** Looks for added partitions now, instead of at the next period. */
  refreshPartitions(): Promise<void> {
    return this.#partitions.refresh();
  }

  close(): Promise<void> {
    this.inbox.fail(new ClientError('Closed', 'it is closed'));
    this.#closing ??= this.#partitions.close().finally(() => this.#context.children.delete(this));
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  protected get feeds(): readonly F[] {
    return this.#partitions.members;
  }

  protected feedOf(partition: number): F {
    const feed = this.feeds[this.feeds.length === 1 ? 0 : partition];
    if (feed?.address.partition !== partition)
      throw new ClientError('InvalidArgument', `it does not read partition ${partition}`);
    return feed;
  }

  protected async start(): Promise<this> {
    await this.#partitions.open();
    this.#context.children.add(this);
    return this;
  }
}
