import type { Channel, ChannelModel, Message } from 'amqplib';
import { FAILED_WITH_ANSWERS, REQUEUE_AMONG_ANSWERS, RISING_PRIORITIES, rises, SEVERAL_HOLDERS } from './documented.ts';
import type { Action, SettleMethod, Table } from './operations.ts';

/** amqplib has no calls for transactions, nor for confirms on an open channel, but it can encode them. */
type RawChannel = Channel & { rpc(method: number, fields: Table, reply: number): Promise<unknown> };

const methodId = (classId: number, method: number): number => (classId << 16) | method;
const RAW_METHODS = {
  'confirm.select': methodId(85, 10),
  'tx.select': methodId(90, 10),
  'tx.commit': methodId(90, 20),
  'tx.rollback': methodId(90, 30),
};
const UNKNOWN_TAG = 9999;

export type Recorder = (where: string, what: unknown) => void;

interface Surroundings {
  record: Recorder;
  currentStep: () => number;
  betweenGets: () => Promise<void>;
  /** A classic queue takes back all that a closed channel held at once. */
  hasQuorumQueues: boolean;
}

interface Held {
  message: Message;
  step: number;
  consumer: string;
  queue: string;
}

/** Plays actions on one channel, and records all that the broker sends on it. */
export class WatchedChannel {
  isOpen = true;
  readonly #channel: RawChannel;
  readonly #record: Recorder;
  readonly #currentStep: () => number;
  readonly #betweenGets: () => Promise<void>;
  readonly #unconfirmed = new Set<number>();
  #nextPublish: number | undefined;
  #held: Held[] = [];
  #settledInTransaction: Held[] | undefined;
  #prioritiesInTransaction: number[] = [];
  /** For each answer since the last commit, whether it requeues. */
  readonly #requeuesInTransaction: boolean[] = [];
  #consumers: string[] = [];
  #lastDeliveryTag = 0;

  static async open(connection: ChannelModel, surroundings: Surroundings): Promise<WatchedChannel> {
    return new WatchedChannel((await connection.createChannel()) as RawChannel, surroundings);
  }

  private constructor(channel: RawChannel, { record, currentStep, betweenGets, hasQuorumQueues }: Surroundings) {
    this.#betweenGets = betweenGets;
    this.#channel = channel;
    this.#record = record;
    this.#currentStep = currentStep;
    channel.on('close', () => {
      this.isOpen = false;
      if (hasQuorumQueues) this.#noteHolders(this.#unsettled);
    });
    channel.on('error', ({ message, classId, methodId }: Error & { classId?: number; methodId?: number }) =>
      record('close', `${message} for ${classId}.${methodId}`),
    );
    channel.on('error', ({ message }: Error) => {
      if (message.includes('partial tx') && this.#settledInTransaction?.length) record('commit', FAILED_WITH_ANSWERS);
    });
    channel.on('return', (message) => record('publishes', { returned: describe(message) }));
    channel.on('cancel', ({ consumerTag }) => this.#forget(consumerTag));
    for (const verdict of ['ack', 'nack']) {
      // amqplib's own listeners expect a channel that it put in confirm mode itself.
      channel.removeAllListeners(verdict);
      channel.on(verdict, ({ deliveryTag, multiple }) => this.#confirm(verdict, deliveryTag, multiple));
    }
  }

  get awaitsConfirms(): boolean {
    return this.isOpen && this.#unconfirmed.size > 0;
  }

  /** The queues whose messages it holds after a `get`, or for a consumer that has been cancelled. */
  get heldWithoutConsumer(): string[] {
    const held = this.isOpen ? this.#unsettled : [];
    return held.filter(({ consumer }) => !this.#consumers.includes(consumer)).map(({ queue }) => queue);
  }

  get #unsettled(): Held[] {
    return [...this.#held, ...(this.#settledInTransaction ?? [])];
  }

  /** A round trip, which follows all that was sent on the channel before, in either direction. */
  async ping(): Promise<void> {
    if (this.isOpen) await this.#unlessClosed(this.#channel.checkExchange('amq.direct'));
  }

  async play(action: Action): Promise<void> {
    const reply = await this.#unlessClosed(this.#send(action));
    if (reply !== undefined) this.#record('reply', reply);
  }

  /** A close is recorded by its own event. */
  async #unlessClosed(call: Promise<unknown>): Promise<unknown> {
    return call.catch((error) => {
      if (this.isOpen) throw error;
    });
  }

  async #send(action: Action): Promise<unknown> {
    const channel = this.#channel;
    switch (action.method) {
      case 'exchange.declare':
        return channel.assertExchange(action.exchange, action.type, action.options);
      case 'exchange.delete':
        return channel.deleteExchange(action.exchange, action.options);
      case 'exchange.bind':
        return channel.bindExchange(action.destination, action.source, action.key, action.options);
      case 'exchange.unbind':
        return channel.unbindExchange(action.destination, action.source, action.key, action.options);
      case 'queue.bind':
        return channel.bindQueue(action.destination, action.source, action.key, action.options);
      case 'queue.unbind':
        return channel.unbindQueue(action.destination, action.source, action.key, action.options);
      case 'queue.declare':
        return channel.assertQueue(action.queue, action.options);
      case 'queue.delete':
        return channel.deleteQueue(action.queue, action.options);
      case 'queue.purge':
        return channel.purgeQueue(action.queue);
      case 'basic.publish':
        if (this.#settledInTransaction) this.#prioritiesInTransaction.push(Number(action.options.priority ?? 0));
        if (this.#nextPublish) this.#unconfirmed.add(this.#nextPublish++);
        return void channel.publish(action.exchange, action.key, Buffer.from(action.body), action.options);
      case 'basic.get':
        return void (await this.#get(action.queue, action.options));
      case 'get until empty':
        while (await this.#get(action.queue, { noAck: true })) await this.#betweenGets();
        return undefined;
      case 'basic.consume':
        return this.#consume(action.queue, action.tag, action.options);
      case 'basic.cancel': {
        const tag = this.#consumers[action.nth % this.#consumers.length];
        return tag && channel.cancel(this.#forget(tag));
      }
      case 'basic.qos':
        // RabbitMQ would lose room for good: see documented.ts.
        if (action.global && this.#unsettled.some(({ consumer }) => consumer === 'get')) return undefined;
        return channel.prefetch(action.count, action.global);
      case 'basic.ack':
      case 'basic.nack':
      case 'basic.reject':
        return this.#settle(action.method, action.nth, action.options);
      case 'ack an unknown tag':
        return channel.ack({ fields: { deliveryTag: UNKNOWN_TAG } } as Message);
      case 'basic.recover':
        this.#noteHolders(this.#held);
        this.#held = [];
        return channel.recover();
      case 'channel.close':
        return channel.close();
      default:
        return this.#sendRaw(action.method);
    }
  }

  async #sendRaw(method: keyof typeof RAW_METHODS): Promise<unknown> {
    const priorities = method === 'tx.select' ? [] : this.#prioritiesInTransaction.splice(0);
    if (method === 'tx.commit' && rises(priorities)) this.#record('commit', RISING_PRIORITIES);
    const requeues = method === 'tx.select' ? [] : this.#requeuesInTransaction.splice(0);
    if (method === 'tx.commit' && requeues.length > 1 && requeues.includes(true))
      this.#record('commit', REQUEUE_AMONG_ANSWERS);
    const reply = await this.#channel.rpc(RAW_METHODS[method], { nowait: false }, RAW_METHODS[method] + 1);
    if (method === 'confirm.select') this.#nextPublish ??= 1;
    else if (method === 'tx.select') this.#settledInTransaction ??= [];
    else {
      if (method === 'tx.rollback') this.#held.push(...(this.#settledInTransaction ?? []));
      this.#settledInTransaction = [];
    }
    return reply;
  }

  async #get(queue: string, options: Table): Promise<boolean> {
    const message = await this.#channel.get(queue, options);
    if (message) this.#receive('get', queue, message, options);
    else this.#record('get', 'empty');
    return message !== false;
  }

  #consume(queue: string, consumerTag: string, options: Table): Promise<unknown> {
    this.#consumers.push(consumerTag);
    const listener = (message: Message | null): void =>
      message ? this.#receive(consumerTag, queue, message, options) : this.#record(consumerTag, 'cancelled');
    return this.#channel.consume(queue, listener, { ...options, consumerTag });
  }

  #forget(consumerTag: string): string {
    this.#consumers = this.#consumers.filter((tag) => tag !== consumerTag);
    return consumerTag;
  }

  /** Which of two queues gets the lower tag is a race, so tags are only checked to count up. */
  #receive(consumer: string, queue: string, message: Message, { noAck }: Table): void {
    const { deliveryTag } = message.fields;
    if (deliveryTag !== ++this.#lastDeliveryTag) this.#record('tags out of order', deliveryTag);
    if (!noAck) this.#held.push({ message, consumer, queue, step: this.#currentStep() });
    this.#record(consumer, describe(message));
  }

  /** For the same reason, `multiple` reaches to the end of what one step delivered, and never into its middle. */
  #settle(method: SettleMethod, nth: number, { multiple = false, requeue = false }): void {
    const tagOf = (held: Held): number => held.message.fields.deliveryTag;
    this.#held.sort((a, b) => a.step - b.step || a.consumer.localeCompare(b.consumer) || tagOf(a) - tagOf(b));
    const chosen = this.#held[nth % this.#held.length];
    if (!chosen) return;
    const settled = multiple ? this.#held.filter(({ step }) => step <= chosen.step) : [chosen];
    this.#held = this.#held.filter((held) => !settled.includes(held));
    this.#settledInTransaction?.push(...settled);
    const { message } = settled.reduce((a, b) => (tagOf(a) > tagOf(b) ? a : b));
    this.#noteHolders(settled);
    if (this.#settledInTransaction) this.#requeuesInTransaction.push(method !== 'basic.ack' && Boolean(requeue));
    if (method === 'basic.nack' && !requeue) {
      const inOrder = settled.toSorted((a, b) => tagOf(a) - tagOf(b));
      if (rises(inOrder.map((held) => held.message.properties.priority ?? 0))) this.#record('nack', RISING_PRIORITIES);
    }
    if (method === 'basic.ack') this.#channel.ack(message, multiple);
    else if (method === 'basic.nack') this.#channel.nack(message, multiple, requeue);
    else this.#channel.reject(message, requeue);
  }

  /** RabbitMQ takes each `get` for a consumer of its own. */
  #noteHolders(deliveries: Held[]): void {
    const holders = new Set(deliveries.map((held) => (held.consumer === 'get' ? held : held.consumer)));
    if (holders.size > 1) this.#record('holders', SEVERAL_HOLDERS);
  }

  #confirm(verdict: string, tag: number, multiple: boolean): void {
    for (const number of multiple ? [...this.#unconfirmed].filter((each) => each <= tag) : [tag]) {
      this.#unconfirmed.delete(number);
      this.#record('publishes', `${verdict} ${number}`);
    }
  }
}

function describe({ fields, properties, content }: Message): Table {
  const deaths = properties.headers?.['x-death']?.map((death) => ({ ...death, time: death.time?.['!'] }));
  const headers = deaths ? { ...properties.headers, 'x-death': deaths } : properties.headers;
  return { body: content.toString(), ...fields, deliveryTag: undefined, ...properties, headers };
}
