import type { ConfirmChannel } from 'amqplib';
import { type Session, withSession } from './amqp-clients.ts';
import { checkStream } from './checker.ts';
import type { Load } from './load.ts';
import { type Found, identify, messageBody } from './messages.ts';
import type { Random } from './random.ts';

const END = Buffer.from('end');
const MAX_DELIVERIES_PER_CHANNEL = 200;
/** One delivery in this many is left unacknowledged, so that the cursor has holes when the broker dies. */
const SKIP_ONE_IN = 10;

export interface QueueLoadOptions {
  url: string;
  queue: string;
  /** How many publishes may await their confirms. */
  window: number;
  /** If given, the queue is also consumed, as this chooses. */
  consumerRandom?: Random;
}

/** Confirmed, persistent publishes to one durable queue. One that goes unconfirmed is never sent again. */
export class QueueLoad implements Load {
  readonly name: string;
  readonly #options: QueueLoadOptions;
  readonly #faults: string[] = [];
  readonly #confirmed = new Set<number>();
  readonly #ackSent = new Set<number>();
  readonly #gone = new Set<number>();
  #sentCount = 0;

  constructor(options: QueueLoadOptions) {
    this.name = options.queue;
    this.#options = options;
  }

  get progress(): number {
    return this.#options.consumerRandom ? this.#gone.size : this.#confirmed.size;
  }

  async prepare(): Promise<void> {
    await withSession(this.#options.url, async ({ connection, watch }) =>
      watch(await connection.createChannel()).assertQueue(this.name, { durable: true }),
    );
  }

  run(): Promise<void> {
    const { url, window, consumerRandom } = this.#options;
    return withSession(url, async (session) => {
      const channel = session.watch(await session.connection.createConfirmChannel());
      const tasks = Array.from({ length: window }, () => this.#publish(channel));
      if (consumerRandom) tasks.push(this.#consume(session, consumerRandom));
      await Promise.all(tasks);
    });
  }

  async verify(): Promise<string[]> {
    const found = await withSession(this.#options.url, (session) => this.#drain(session));
    const required = [...this.#confirmed].filter((number) => !this.#ackSent.has(number));
    this.#check(found, required);
    return this.#faults;
  }

  summary(): string {
    return `${this.#confirmed.size} confirmed, ${this.#gone.size} acknowledged for good`;
  }

  #check(found: Found[], required: number[]): void {
    const history = { stream: this.name, sentCount: this.#sentCount, gone: this.#gone, required, found };
    this.#faults.push(...checkStream(history));
  }

  async #publish(channel: ConfirmChannel): Promise<never> {
    for (;;) {
      const number = this.#sentCount++;
      await new Promise<void>((resolve, reject) => {
        const body = messageBody(this.name, number);
        channel.sendToQueue(this.name, body, { persistent: true }, (error) => (error ? reject(error) : resolve()));
      });
      this.#confirmed.add(number);
    }
  }

  /** Takes some messages on a channel, acknowledges most of them, closes it, and starts again. */
  async #consume(session: Session, random: Random): Promise<never> {
    for (;;) {
      const wanted = 1 + random(MAX_DELIVERIES_PER_CHANNEL);
      const channel = session.watch(await session.connection.createChannel());
      await channel.prefetch(wanted);
      const found: Found[] = [];
      const acknowledged: number[] = [];
      const taken = new Promise<void>((resolve, reject) => {
        const onMessage = (message): void => {
          if (message === null) reject(new Error('the broker cancelled the consumer'));
          if (message === null || found.length === wanted) return;
          const one = identify(message.content);
          if (found.push(one) === wanted) resolve();
          if (random(SKIP_ONE_IN) === 0) return;
          this.#ackSent.add(one.number);
          acknowledged.push(one.number);
          channel.ack(message);
        };
        channel.consume(this.name, onMessage).catch(reject);
      });
      await Promise.race([taken, session.failed]).finally(() => this.#check(found, []));
      await session.closeChannel(channel);
      for (const number of acknowledged) this.#gone.add(number);
    }
  }

  /** Reads up to a last message of its own, so that the end does not depend on the broker's count. */
  async #drain({ connection, watch }: Session): Promise<Found[]> {
    const channel = watch(await connection.createConfirmChannel());
    const { messageCount } = await channel.checkQueue(this.name);
    channel.sendToQueue(this.name, END, { persistent: true });
    await channel.waitForConfirms();
    const found: Found[] = [];
    await new Promise<void>((resolve, reject) => {
      const onMessage = (message): unknown =>
        message?.content.equals(END) ? resolve() : found.push(identify(message?.content ?? null));
      channel.consume(this.name, onMessage, { noAck: true }).catch(reject);
    });
    if (messageCount !== found.length) this.#faults.push(`${this.name}: counted ${messageCount}, held ${found.length}`);
    return found;
  }
}
