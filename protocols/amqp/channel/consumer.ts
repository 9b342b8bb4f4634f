import { ByteSpan } from '../../../storage/byte-span.ts';
import { hasCapability } from '../connection/server-properties.ts';
import type { Waiter, WaitingLine } from '../connection/waiting-line.ts';
import type { Queue } from '../queues/queue.ts';
import type {
  ConsumerOptions,
  QueueConsumer,
  QueueContents,
  QueuedMessage,
  QueuedRun,
  RunConsumer,
} from '../queues/queue-contents.ts';
import { type AmqpError, asAmqpError, NO_METHOD } from '../wire/errors.ts';
import { DELIVERY_FRAMING_BYTES } from '../wire/frame-writer.ts';
import type { Channel } from './channel.ts';

/** Delivers one queue's messages on one channel, within both prefetch limits and as fast as the socket takes them. */
export class ChannelConsumer implements QueueConsumer, RunConsumer, Waiter {
  readonly options: ConsumerOptions;
  readonly #channel: Channel;
  readonly #queue: Queue;
  readonly #contents: QueueContents;
  readonly #tagBytes: ByteSpan;
  readonly #isClassic: boolean;
  #unacknowledgedCount = 0;
  #isInLine = false;

  constructor(channel: Channel, queue: Queue, contents: QueueContents, options: ConsumerOptions) {
    this.#channel = channel;
    this.#queue = queue;
    this.#contents = contents;
    this.options = options;
    this.#isClassic = queue.type === 'classic';
    this.#tagBytes = ByteSpan.of(Buffer.from(options.tag));
  }

  get queueName(): string {
    return this.#queue.name;
  }

  get unacknowledgedCount(): number {
    return this.#unacknowledgedCount;
  }

  start(): void {
    this.#contents.addConsumer(this);
    this.#channel.consumers.set(this.options.tag, this);
    this.#queue.consumers.add(this);
    this.#queue.touch();
  }

  /** Stops deliveries at once. Resolves when an auto-delete queue that this leaves unused has been deleted. */
  async cancel(): Promise<void> {
    this.#detach();
    const queue = this.#queue;
    const { server, virtualHost } = this.#channel.session;
    const isUnused = (): boolean => queue.consumers.size === 0;
    // A broker that stops takes its consumers away, and that must not cost a durable queue its messages.
    const isSentAway = server.isStopping || virtualHost.isClosing;
    if (queue.definition.autoDelete && isUnused() && !isSentAway) await virtualHost.deleteQueue(queue, isUnused);
  }

  /** Stops deliveries at once, and closes the channel with `refusal`. */
  withdraw(refusal: AmqpError): void {
    this.cancel().catch((error: Error) => this.fail(error));
    this.#channel.inTurn(() => {
      throw refusal;
    });
  }

  hasCredit(): boolean {
    const { session, sharedPrefetch } = this.#channel;
    if (session.isClosing) return false;
    if (!this.options.noAck) {
      if (this.#isAtPrefetch) return false;
      if (sharedPrefetch.isReached(this.#isClassic)) return this.#waitIn(sharedPrefetch.waiting);
    }
    return !session.output.isCongested || this.#waitIn(session.output.waiting);
  }

  fail(error: Error): void {
    this.#detach();
    this.#channel.session.fail(asAmqpError(error), NO_METHOD);
  }

  wake(): void {
    this.#contents.dispatch();
  }

  /** Resolves once its queue has handed out what it can for now. */
  async catchUp(): Promise<void> {
    await this.#contents.catchUp?.();
  }

  /** So many of this consumer's deliveries have been answered. */
  onSettled(count: number): void {
    if (this.#isAtPrefetch) this.wake();
    this.#unacknowledgedCount -= count;
    this.#channel.sharedPrefetch.remove(this.#isClassic, count);
  }

  onQueueDeleted(): void {
    this.#detach();
    const [channel, consumerTag] = [this.#channel, this.options.tag];
    if (!hasCapability(channel.session.clientProperties, 'consumer_cancel_notify')) return;
    // A channel that deletes its own consumer's queue gets `delete-ok` first. By then the tag may name a new consumer.
    channel.inTurn(() => {
      if (!channel.consumers.has(consumerTag)) channel.send('basic.cancel', { consumerTag, noWait: true });
    });
  }

  get #isAtPrefetch(): boolean {
    return this.options.prefetch > 0 && this.#unacknowledgedCount >= this.options.prefetch;
  }

  deliver(message: QueuedMessage): void {
    const { content, redelivered } = message;
    const channel = this.#channel;
    this.#spendCredit(1);
    const deliveryTag = channel.track(this.#queue, message, this, this.options.noAck);
    channel.session.output.frames().deliver(channel.number, this.#tagBytes, { deliveryTag, redelivered }, content);
  }

  get runs(): RunConsumer {
    return this;
  }

  get credit(): number {
    const { noAck, prefetch } = this.options;
    if (noAck) return Number.POSITIVE_INFINITY;
    const shared = this.#channel.sharedPrefetch.credit(this.#isClassic);
    return prefetch > 0 ? Math.min(shared, prefetch - this.#unacknowledgedCount) : shared;
  }

  get roomBytes(): number {
    return this.#channel.session.output.deliveryRoomBytes;
  }

  get framingBytes(): number {
    return DELIVERY_FRAMING_BYTES + this.#tagBytes.length;
  }

  deliverRun({ contents, receipt }: QueuedRun): void {
    const channel = this.#channel;
    this.#spendCredit(contents.length);
    const firstTag = channel.track(
      this.#queue,
      { receipt, redelivered: false },
      this,
      this.options.noAck,
      contents.length,
    );
    channel.session.output.frames().deliverRun(channel.number, this.#tagBytes, firstTag, contents);
  }

  #spendCredit(count: number): void {
    if (this.#isInLine) this.#leaveLines();
    if (this.options.noAck) return;
    this.#unacknowledgedCount += count;
    this.#channel.sharedPrefetch.add(this.#isClassic, count);
  }

  #waitIn(line: WaitingLine): false {
    line.join(this);
    this.#isInLine = true;
    return false;
  }

  #leaveLines(): void {
    this.#isInLine = false;
    this.#channel.sharedPrefetch.waiting.leave(this);
    this.#channel.session.output.waiting.leave(this);
  }

  #detach(): void {
    this.#leaveLines();
    this.#channel.consumers.delete(this.options.tag);
    this.#queue.consumers.delete(this);
    this.#contents.removeConsumer(this);
    if (this.#queue.consumers.size === 0 && !this.#queue.isDeleted) this.#queue.touch();
  }
}
