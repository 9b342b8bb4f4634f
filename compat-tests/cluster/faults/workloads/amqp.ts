import { setTimeout as delay } from 'node:timers/promises';
import { type Session, withSession } from '../../../crash/amqp-clients.ts';
import { seededRandom } from '../../../crash/random.ts';
import { eventually } from '../../../support/eventually.ts';
import type { QueueCall } from '../history.ts';
import {
  complain,
  firstFailure,
  MAX_UNANSWERED,
  PARTITIONS,
  RECONNECT_DELAY_MS,
  type Setting,
  type StartWorkload,
  type Workload,
  WRITE_INTERVAL_MS,
} from './workload.ts';

const HEARTBEAT_SECONDS = 1;
/** The consumer holds each message a moment, so that every fault finds some unacknowledged. */
const WORK_MS = 20;
/** The consumer closes its channel this often, because only that tells it that its acks are kept. */
const CHANNEL_LIFE_MS = 500;
const DRAIN_TIMEOUT_MS = 20_000;

export function amqpWorkload(kind: 'classic' | 'joined'): StartWorkload {
  return async (queue, setting) => {
    const joining = kind === 'joined' ? { 'x-topic': queue, 'x-topic-key': 'message-id' } : {};
    await withSession(setting.amqp[0] as string, async ({ connection, watch }) =>
      watch(await connection.createChannel()).assertQueue(queue, { durable: true, arguments: joining }),
    );
    // A joined queue keeps the order of each key, and a classic one that of all its messages.
    return new QueueClients(queue, kind === 'joined' ? PARTITIONS : 1, setting);
  };
}

/** Two publishers with confirms and a consumer with acks. Each connection goes to a broker picked at random. */
class QueueClients implements Workload {
  readonly failed: Promise<never>;
  readonly #queue: string;
  readonly #keyCount: number;
  readonly #setting: Setting;
  readonly #publishers: Promise<void>[];
  readonly #consumer: Promise<void>;
  readonly #undelivered = new Set<string>();
  #isPublishing = true;
  #isConsuming = true;

  constructor(queue: string, keyCount: number, setting: Setting) {
    this.#queue = queue;
    this.#keyCount = keyCount;
    this.#setting = setting;
    this.#publishers = ['a', 'b'].map((name) => this.#reconnect(name, () => this.#isPublishing, this.#publish));
    this.#consumer = this.#reconnect('consumer', () => this.#isConsuming, this.#consume);
    this.failed = firstFailure([...this.#publishers, this.#consumer]);
  }

  async finish(): Promise<void> {
    this.#isPublishing = false;
    await Promise.all(this.#publishers);
    // What never comes is for the checker to report.
    await eventually(() => this.#undelivered.size === 0, 'the drain', { timeoutMs: DRAIN_TIMEOUT_MS }).catch(() => {});
    this.#isConsuming = false;
    await this.#consumer;
  }

  async abandon(): Promise<void> {
    this.#isPublishing = false;
    this.#isConsuming = false;
  }

  async #reconnect(
    name: string,
    goesOn: () => boolean,
    work: (session: Session, process: string) => Promise<void>,
  ): Promise<void> {
    const { amqp, seed } = this.#setting;
    const random = seededRandom(seed, `${this.#queue} ${name}`);
    for (let life = 0; goesOn(); life++) {
      const process = `${this.#queue}-${name}.${life}`;
      const url = `${amqp[random(amqp.length)]}?heartbeat=${HEARTBEAT_SECONDS}`;
      await withSession(url, (session) => work(session, process)).catch((error) => {
        complain(this.#setting, process, `${url}: ${error}`);
        return delay(RECONNECT_DELAY_MS);
      });
    }
  }

  /** A message that goes unconfirmed is never sent again, so any second copy is the broker's. */
  readonly #publish = async ({ connection, watch }: Session, process: string): Promise<void> => {
    const { record } = this.#setting;
    const channel = watch(await connection.createConfirmChannel());
    let unanswered = 0;
    for (let number = 0; this.#isPublishing; number++) {
      await delay(WRITE_INTERVAL_MS);
      if (unanswered >= MAX_UNANSWERED) continue;
      const [messageId, value] = [`${number % this.#keyCount}`, `${process}:${number}`];
      const publish = { f: 'publish', process, stream: `${this.#queue}/${messageId}`, value } as const;
      record({ ...publish, type: 'invoke' });
      unanswered++;
      this.#undelivered.add(value);
      const answered = (error: unknown): void => {
        unanswered--;
        if (error) this.#undelivered.delete(value);
        record({ ...publish, type: error ? 'unknown' : 'ok' });
      };
      try {
        channel.sendToQueue(this.#queue, Buffer.from(value), { persistent: true, messageId }, answered);
      } catch (error) {
        answered(error);
        throw error;
      }
    }
    await channel.waitForConfirms();
  };

  readonly #consume = async (session: Session, process: string): Promise<void> => {
    while (this.#isConsuming) {
      const acks: QueueCall[] = [];
      let type: QueueCall['type'] = 'unknown';
      try {
        await this.#consumeOnOneChannel(session, process, acks);
        type = 'ok';
      } finally {
        for (const ack of acks) this.#setting.record({ ...ack, type });
      }
    }
  };

  async #consumeOnOneChannel(session: Session, process: string, acks: QueueCall[]): Promise<void> {
    const { record } = this.#setting;
    const channel = session.watch(await session.connection.createChannel());
    await channel.prefetch(this.#setting.prefetch);
    let isOpen = true;
    await channel.consume(this.#queue, (message) => {
      if (message === null) return complain(this.#setting, process, 'the broker cancelled the consumer');
      const [value, stream] = [`${message.content}`, `${this.#queue}/${message.properties.messageId}`];
      record({ f: 'deliver', type: 'ok', process, stream, value, redelivered: message.fields.redelivered });
      this.#undelivered.delete(value);
      setTimeout(() => {
        if (!isOpen) return;
        const ack = { f: 'ack', type: 'invoke', process, stream, value } as const;
        record(ack);
        acks.push(ack);
        // On a connection that is closing this throws, and the close of the channel then fails too.
        try {
          channel.ack(message);
        } catch {}
      }, WORK_MS);
    });
    await delay(CHANNEL_LIFE_MS);
    isOpen = false;
    await session.closeChannel(channel);
  }
}
