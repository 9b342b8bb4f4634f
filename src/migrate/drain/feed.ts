import { randomUUID } from 'node:crypto';
import type { Channel } from 'amqplib';
import { type Delivery, deliveryOf } from './raw-deliveries.ts';

/** After this long with no delivery, the source is asked whether it has any left. */
const QUIET_MS = 100;
/** A source that has some and sends none for this long is given up on. */
const STALL_MS = 15_000;

/** The messages of one source queue that the drain holds. Closing it gives back those that were not acknowledged. */
export class Feed {
  /** In the order of their delivery. */
  held: Delivery[] = [];
  readonly consumerTag = `headrace-drain-${randomUUID()}`;
  readonly #channel: Channel;
  readonly #queue: string;
  #mode: 'getting' | 'consuming' | 'stopped' = 'getting';
  #failure: Error | undefined;
  #onDelivery: (() => void) | undefined;

  /** It takes one message at a time, unless it is told to consume. */
  constructor(channel: Channel, queue: string) {
    this.#channel = channel;
    this.#queue = queue;
    channel.on('error', (error) => {
      this.#failure = error;
    });
  }

  async consume(prefetch: number): Promise<void> {
    await this.#channel.prefetch(prefetch);
    this.#mode = 'consuming';
    await this.#channel.consume(
      this.#queue,
      (message) => {
        if (message) this.held.push(deliveryOf(message));
        else this.#failure = new Error('the source cancelled the consumer');
        this.#onDelivery?.();
      },
      { consumerTag: this.consumerTag },
    );
  }

  /** Resolves once it holds this many, or the source has no more. */
  async fill(count: number): Promise<void> {
    for (let quietMs = 0; this.held.length < count && this.#mode !== 'stopped'; ) {
      if (this.#failure) throw this.#failure;
      if (this.#mode === 'getting') {
        const message = await this.#channel.get(this.#queue);
        if (!message) return;
        this.held.push(deliveryOf(message));
        continue;
      }
      const before = this.held.length;
      await this.#waitFor(count);
      quietMs = this.held.length > before ? 0 : quietMs + QUIET_MS;
      if (quietMs === 0) continue;
      const { messageCount } = await this.#channel.checkQueue(this.#queue);
      if (messageCount === 0 || quietMs >= STALL_MS) return;
    }
  }

  /** Resolves once the source has heard of it, so that one batch at most is ever in doubt. */
  async acknowledge(indexes: readonly number[]): Promise<void> {
    if (this.#failure) throw this.#failure;
    const done = new Set(indexes);
    const messages = this.held.filter((_, index) => done.has(index)).map(({ message }) => message);
    const isFront = indexes.at(-1) === indexes.length - 1;
    for (const message of isFront ? messages.slice(-1) : messages) this.#channel.ack(message, isFront);
    this.held = this.held.filter((_, index) => !done.has(index));
    await this.#channel.checkQueue(this.#queue);
  }

  /** Nothing more arrives once this resolves. */
  async stop(): Promise<void> {
    if (this.#mode === 'consuming') await this.#channel.cancel(this.consumerTag);
    this.#mode = 'stopped';
  }

  async close(): Promise<void> {
    // It may have been closed by the failure that is being reported.
    await this.#channel.close().catch(() => undefined);
  }

  #waitFor(count: number): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.#onDelivery = undefined;
        resolve();
      };
      const timer = setTimeout(end, QUIET_MS);
      this.#onDelivery = () => {
        if (this.held.length >= count) end();
      };
    });
  }
}
