import { MAX_MESSAGES_PER_BATCH } from '../../protocols/native/limits.ts';
import { AccessMode } from '../../protocols/native/wire/commands.ts';
import { Compression } from '../../protocols/native/wire/structures.ts';
import type { Codec } from './codecs.ts';
import { ClientError, oneOf, wholeNumber } from './errors.ts';
import { outgoingOf, type SendOptions } from './outgoing.ts';
import { PartitionProducer, type ProducerSettings, type Receipt } from './partition-producer.ts';
import { type ClientContext, Partitions } from './partitions.ts';
import { createRouter, type Hashing, type Router, type Routing } from './routing.ts';

/** docs/native.md describes each option, with its default. */
export interface ProducerOptions {
  readonly topic: string;
  readonly name?: string;
  readonly accessMode?: keyof typeof AccessMode;
  readonly routing?: Routing;
  readonly hashing?: Hashing;
  readonly compression?: keyof typeof Compression;
  readonly chunking?: boolean;
  readonly maxBatchMessages?: number;
  readonly maxBatchBytes?: number;
  readonly lingerMs?: number;
  readonly maxPendingBytes?: number;
  readonly sendTimeoutMs?: number;
}

function settingsOf(options: ProducerOptions): ProducerSettings {
  return {
    name: options.name || undefined,
    accessMode: oneOf('accessMode', AccessMode, options.accessMode ?? 'shared'),
    compression: oneOf('compression', Compression, options.compression ?? 'none'),
    chunking: options.chunking ?? false,
    maxBatchMessages: wholeNumber('maxBatchMessages', options.maxBatchMessages ?? 1000, 1, MAX_MESSAGES_PER_BATCH),
    maxBatchBytes: wholeNumber('maxBatchBytes', options.maxBatchBytes ?? 256 * 1024, 1),
    lingerMs: wholeNumber('lingerMs', options.lingerMs ?? 0, 0),
    sendTimeoutMs: wholeNumber('sendTimeoutMs', options.sendTimeoutMs ?? 30_000, 0),
  };
}

export class Producer<T> implements AsyncDisposable {
  readonly #context: ClientContext;
  readonly #codec: Codec<T>;
  readonly #route: Router;
  readonly #partitions: Partitions<PartitionProducer>;
  readonly #maxPendingBytes: number;
  readonly #pending = new Set<Promise<Receipt>>();
  #pendingBytes = 0;
  #waitingForRoom: (() => void)[] = [];
  #closing: Promise<void> | undefined;

  private constructor(context: ClientContext, options: ProducerOptions, codec: Codec<T>) {
    const settings = settingsOf(options);
    this.#context = context;
    this.#codec = codec;
    this.#route = createRouter(options.routing, options.hashing);
    this.#maxPendingBytes = wholeNumber('maxPendingBytes', options.maxPendingBytes ?? 64 * 1024 * 1024, 1);
    this.#partitions = new Partitions(
      context,
      options.topic,
      (address) => new PartitionProducer(context.cluster, address, settings),
    );
  }

  static async open<T>(context: ClientContext, options: ProducerOptions, codec: Codec<T>): Promise<Producer<T>> {
    const producer = new Producer(context, options, codec);
    await producer.#partitions.open();
    context.children.add(producer);
    return producer;
  }

  get partitionCount(): number {
    return this.#partitions.members.length;
  }

  /** The highest in any partition. For a named producer that has just opened, where its last run got to; -1 if nowhere. */
  get lastSequenceId(): bigint {
    let last = -1n;
    for (const { lastSequenceId } of this.#partitions.members) if (lastSequenceId > last) last = lastSequenceId;
    return last;
  }

  /** Resolves once the message is stored. Messages to one partition are stored in call order, awaited or not. */
  send(value: T, options: SendOptions = {}): Promise<Receipt> {
    const sent = new Promise<Receipt>((resolve, reject) => {
      if (this.#closing) throw new ClientError('Closed', 'the producer is closed');
      if (this.#isFull())
        throw new ClientError('QueueFull', 'too much waits for the broker; await ready() before send()');
      const message = outgoingOf(this.#codec.encode(value), options);
      const { members } = this.#partitions;
      const partition = members[this.#route(options.key, members.length)] as PartitionProducer;
      const { sizeBytes } = message;
      this.#pendingBytes += sizeBytes;
      const settling =
        <Outcome>(settle: (outcome: Outcome) => void) =>
        (outcome: Outcome): void => {
          this.#release(sizeBytes);
          settle(outcome);
        };
      partition.add(message, { resolve: settling(resolve), reject: settling(reject) });
    });
    this.#pending.add(sent);
    // The caller gets a promise of its own, so that a failure which it ignores is still reported as unhandled.
    return sent.finally(() => this.#pending.delete(sent));
  }

  /** Resolves once `send` has room for a message. */
  async ready(): Promise<void> {
    while (this.#isFull()) await new Promise<void>((resolve) => this.#waitingForRoom.push(resolve));
  }

  /** Sends what is lingering, and waits for every message so far. It rejects if one of those does. */
  async flush(): Promise<void> {
    for (const partition of this.#partitions.members) partition.seal();
    for (const outcome of await Promise.allSettled(this.#pending))
      if (outcome.status === 'rejected') throw outcome.reason;
  }

  /** Looks for added partitions now, instead of at the next period. */
  refreshPartitions(): Promise<void> {
    return this.#partitions.refresh();
  }

  /** Waits for the messages under way, whose own promises tell how each fared. */
  close(): Promise<void> {
    this.#closing ??= this.flush()
      .catch(() => undefined)
      .then(() => this.#partitions.close())
      .finally(() => this.#context.children.delete(this));
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #isFull(): boolean {
    return this.#pendingBytes >= this.#maxPendingBytes;
  }

  #release(bytes: number): void {
    this.#pendingBytes -= bytes;
    if (this.#waitingForRoom.length > 0 && !this.#isFull()) for (const wake of this.#waitingForRoom.splice(0)) wake();
  }
}
