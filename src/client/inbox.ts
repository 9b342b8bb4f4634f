import { ClientError, wholeNumber } from './errors.ts';
import type { Delivery } from './incoming.ts';
import type { Message } from './message.ts';

export interface ReceiveOptions {
  /** Rejects with `Timeout` after this long without a message. */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

export interface Source<T> {
  /** The application has been given this one. */
  taken(delivery: Delivery<T>): void;
}

interface Receiver<T> {
  resolve(message: Message<T>): void;
  reject(error: unknown): void;
}

/** The messages of all of a consumer's partitions that wait for the application. Permits bound their number. */
export class Inbox<T> {
  #entries: { readonly source: Source<T>; readonly delivery: Delivery<T> }[] = [];
  #position = 0;
  readonly #receivers = new Set<Receiver<T>>();
  #failure: ClientError | undefined;

  get isEmpty(): boolean {
    return this.#position >= this.#entries.length;
  }

  add(source: Source<T>, delivery: Delivery<T>): void {
    if (this.#failure) return;
    const [receiver] = this.#receivers;
    if (!receiver) {
      this.#entries.push({ source, delivery });
      return;
    }
    source.taken(delivery);
    receiver.resolve(delivery.message);
  }

  /** For when the broker will send them again. Returns how many there were. */
  drop(source: Source<T>): number {
    const waiting = this.#entries.slice(this.#position);
    this.#entries = waiting.filter((entry) => entry.source !== source);
    this.#position = 0;
    return waiting.length - this.#entries.length;
  }

  fail(error: ClientError): void {
    this.#failure ??= error;
    this.#entries = [];
    for (const receiver of this.#receivers) receiver.reject(error);
  }

  async take({ timeoutMs, signal }: ReceiveOptions = {}): Promise<Message<T>> {
    if (this.#failure) throw this.#failure;
    signal?.throwIfAborted();
    const entry = this.#entries[this.#position];
    if (!entry) return this.#wait(timeoutMs === undefined ? undefined : wholeNumber('timeoutMs', timeoutMs, 0), signal);
    if (++this.#position * 2 >= this.#entries.length) {
      this.#entries = this.#entries.slice(this.#position);
      this.#position = 0;
    }
    entry.source.taken(entry.delivery);
    return entry.delivery.message;
  }

  /** Ends when the consumer is closed. Leaving the loop early closes nothing. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Message<T>, void> {
    for (;;) {
      let message: Message<T>;
      try {
        message = await this.take();
      } catch (error) {
        if (error instanceof ClientError && error.code === 'Closed') return;
        throw error;
      }
      yield message;
    }
  }

  #wait(timeoutMs: number | undefined, signal: AbortSignal | undefined): Promise<Message<T>> {
    return new Promise((resolve, reject) => {
      const leaving =
        <Outcome>(settle: (outcome: Outcome) => void) =>
        (outcome: Outcome): void => {
          this.#receivers.delete(receiver);
          clearTimeout(timer);
          signal?.removeEventListener('abort', onAbort);
          settle(outcome);
        };
      const receiver: Receiver<T> = { resolve: leaving(resolve), reject: leaving(reject) };
      const onAbort = (): void => receiver.reject(signal?.reason);
      const onTimeout = (): void =>
        receiver.reject(new ClientError('Timeout', `no message came within ${timeoutMs} ms`));
      const timer = timeoutMs === undefined ? undefined : setTimeout(onTimeout, timeoutMs);
      signal?.addEventListener('abort', onAbort);
      this.#receivers.add(receiver);
    });
  }
}
