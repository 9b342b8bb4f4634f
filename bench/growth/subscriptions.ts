import { Client, type Consumer } from '../../src/client/index.ts';
import { MESSAGE_BYTES, NumberedMessages } from '../capacity/numbered-messages.ts';
import { format } from '../capacity/scenario.ts';
import { Arrivals } from '../load/arrivals.ts';
import { range } from '../load/bytes.ts';
import { fineCpuMs } from './footprint.ts';
import { measureLifeCycle, type Population } from './life-cycle.ts';
import type { GrowthScenario } from './scenario.ts';
import { sideBySide } from './side-by-side.ts';

const TOPIC = 'subscribed';
const SUBSCRIPTIONS_PER_CONNECTION = 50;
/** Each is sent alone and so is a batch of its own, which is the most work for each subscription. */
const MESSAGES_PER_ROUND = 100;
const RECEIVE_TIMEOUT_MS = 30_000;
/** Ten times the subscriptions may make a delivery this much dearer, which leaves room for noise and none for a scan. */
const MAX_DELIVERY_COST_GROWTH = 2;

/** Durable subscriptions on one topic, each of which must get every message once and in order. */
class Audience {
  readonly #size: number;
  readonly #messages = new NumberedMessages(Number.POSITIVE_INFINITY);
  readonly #arrivals: Arrivals;
  #clients: Client[] = [];
  #consumers: Consumer<Buffer>[] = [];
  #sent = 0;
  #received = 0;

  constructor(size: number) {
    this.#size = size;
    this.#arrivals = new Arrivals(size);
  }

  /** A subscription that the broker had lost would start again at the end, and miss what waits for it. */
  async attach(url: string): Promise<void> {
    this.#clients = range(Math.ceil(this.#size / SUBSCRIPTIONS_PER_CONNECTION)).map(() => new Client(url));
    await sideBySide(this.#size, SUBSCRIPTIONS_PER_CONNECTION, async (index) => {
      const client = this.#clients[index % this.#clients.length] as Client;
      this.#consumers[index] = await client.subscribe({ topic: TOPIC, subscription: `team-${index}`, start: 'latest' });
    });
  }

  async detach(): Promise<void> {
    await Promise.all(this.#clients.map((client) => client.close()));
  }

  async send(url: string, count: number): Promise<void> {
    const client = new Client(url);
    const producer = await client.createProducer({ topic: TOPIC });
    for (let left = count; left > 0; left--) await producer.send(this.#messages.body(this.#sent++));
    await client.close();
  }

  /** Receives and acknowledges, on every subscription, all that was sent and `coming` more. */
  async receive(coming = 0): Promise<void> {
    const [from, end] = [this.#received, this.#sent + coming];
    const receiveAll = async (consumer: Consumer<Buffer>, index: number): Promise<void> => {
      const acknowledgements: Promise<boolean>[] = [];
      for (let left = end - from; left > 0; left--) {
        const message = await consumer.receive({ timeoutMs: RECEIVE_TIMEOUT_MS });
        this.#arrivals.record(index, this.#messages.identify(message.value, 0, message.value.length), true);
        acknowledgements.push(consumer.ack(message));
      }
      await Promise.all(acknowledgements);
    };
    await Promise.all(this.#consumers.map(receiveAll));
    this.#arrivals.verify(() => end);
    this.#received = end;
  }
}

export const subscriptions: GrowthScenario = {
  name: 'subscriptions',
  fullSize: 1000,
  title: `Durable native subscriptions on one topic, each receiving every ${MESSAGE_BYTES}-byte message`,
  sizeTitle: (size) => `${format(size)} subscriptions`,
  run(subject, size, note, options) {
    const audience = new Audience(size);
    const url = (): string => subject.life.endpoints.native;
    const round = async (): Promise<void> => {
      await Promise.all([audience.receive(MESSAGES_PER_ROUND), audience.send(url(), MESSAGES_PER_ROUND)]);
    };
    const population: Population = {
      build: () => audience.attach(url()).then(round),
      async use() {
        const beforeMs = fineCpuMs(subject.life.pid);
        await round();
        const value = (1000 * (fineCpuMs(subject.life.pid) - beforeMs)) / (size * MESSAGES_PER_ROUND);
        note({ title: 'Broker CPU, µs a delivery', value, maxGrowth: MAX_DELIVERY_COST_GROWTH });
        await audience.detach();
        await audience.send(url(), MESSAGES_PER_ROUND);
      },
      sendOne: () => audience.send(url(), 1),
      async check() {
        await audience.attach(url());
        await audience.receive();
        await audience.detach();
      },
    };
    return measureLifeCycle(subject, population, note, options);
  },
};
