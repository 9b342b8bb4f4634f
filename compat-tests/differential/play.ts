import { randomBytes } from 'node:crypto';
import { type ChannelModel, connect } from 'amqplib';
import { QueueBarrier } from './barrier.ts';
import { RISING_PRIORITIES, withoutDocumentedDifferences } from './documented.ts';
import { canonical, type Operation, type Outcome, PREFIX_MARK } from './operations.ts';
import { WatchedChannel } from './watched-channel.ts';

const STEP_TIMEOUT_MS = 60_000;
const CONFIRM_TIMEOUT_MS = 5000;
/** These move no message, so their reply is all that there is to wait for. */
const INERT = /^exchange\.|bind$|select$/;

export interface Pace {
  /** How many passes in a row must find nothing new, before an operation counts as over. */
  quietPasses: number;
  /** How long an outcome has to become the expected one. */
  patienceMs: number;
}

export interface PlayOptions extends Pace {
  /** What another broker did. It is waited for, and the play ends with the first outcome that differs. */
  expected?: Outcome[];
}

export type Player = (operations: Operation[], options: PlayOptions) => Promise<Outcome[]>;

/** Plays each sequence on a new connection, under new names, which it deletes afterwards. */
export function playerFor(url: string): Player {
  const virtualHost = decodeURIComponent(new URL(url).pathname.slice(1)) || '/';
  const open = async (): Promise<ChannelModel> => (await connect(url, { noDelay: true })).on('error', () => {});
  return async (operations, options) => {
    const play = new Play(await open(), virtualHost, options);
    let stepsDone = 0;
    let timer: NodeJS.Timeout | undefined;
    const stuck = new Promise<never>((_, reject) => {
      const giveUp = (): void =>
        reject(new Error(`${url} stopped answering after ${canonical(operations.slice(0, stepsDone + 1))}`));
      timer = setTimeout(giveUp, STEP_TIMEOUT_MS);
    });
    const onStep = (): void => {
      stepsDone++;
      timer?.refresh();
    };
    const played = play.run(operations, onStep).finally(() => play.cleanUp(open));
    return Promise.race([played, stuck]).finally(() => clearTimeout(timer));
  };
}

class Play {
  readonly #prefix = `${randomBytes(5).toString('hex')}-`;
  readonly #connection: ChannelModel;
  readonly #virtualHost: string;
  readonly #options: PlayOptions;
  readonly #barrier: QueueBarrier;
  readonly #channels = new Map<number, WatchedChannel>();
  readonly #declared = { queues: new Set<string>(), exchanges: new Set<string>() };
  readonly #singleActiveQueues = new Set<string>();
  readonly #outcomes: Outcome[] = [];
  #events: Outcome = {};
  #isConnected = true;
  #hasQuorumQueues = false;
  #hasPriorityQueues = false;
  #hasExpiringMessages = false;

  constructor(connection: ChannelModel, virtualHost: string, options: PlayOptions) {
    this.#connection = connection;
    this.#virtualHost = virtualHost;
    this.#options = options;
    this.#barrier = new QueueBarrier(connection);
    connection.on('error', ({ message }) => this.#record('connection', message));
    connection.on('close', () => {
      this.#isConnected = false;
    });
  }

  async run(operations: Operation[], onStep: () => void): Promise<Outcome[]> {
    const text = JSON.stringify(operations).replaceAll(PREFIX_MARK, this.#prefix);
    this.#hasQuorumQueues = text.includes('"quorum"');
    this.#hasPriorityQueues = text.includes('x-max-priority');
    this.#hasExpiringMessages = text.includes('"expiration":"0"');
    if (this.#hasQuorumQueues) {
      this.#declared.queues.add(`${this.#prefix}marker`);
      await this.#barrier.waitForQuorumWritesThrough(`${this.#prefix}marker`);
    }
    for (const operation of JSON.parse(text) as Operation[]) {
      const expected = this.#options.expected?.[this.#outcomes.length];
      this.#events = {};
      const outcome = await this.#step(operation, expected).catch((error) => this.#rethrowUnlessClosing(error));
      // What else arrives before a connection's close is a race.
      this.#outcomes.push(
        outcome && this.#isConnected ? outcome : this.#comparable({ connection: this.#events.connection ?? [] }),
      );
      onStep();
      if (!this.#isConnected || (expected && canonical(expected) !== canonical(this.#outcomes.at(-1)))) break;
    }
    return this.#outcomes;
  }

  async cleanUp(reconnect: () => Promise<ChannelModel>): Promise<void> {
    if (this.#isConnected) await this.#connection.close().catch((error) => this.#rethrowUnlessClosing(error));
    const connection = await reconnect();
    const channel = (await connection.createChannel()).on('error', () => {});
    try {
      for (const exchange of this.#declared.exchanges) await channel.deleteExchange(exchange);
      for (const queue of this.#declared.queues) await channel.deleteQueue(queue);
    } finally {
      await connection.close();
    }
  }

  async #step(operation: Operation, expected: Outcome | undefined): Promise<Outcome> {
    const channel = await this.#channel(operation.channel);
    await channel.play(operation);
    if (channel.isOpen) this.#noteDeclaration(operation);
    if (channel.isOpen && INERT.test(operation.method)) return this.#comparable(this.#events);
    await channel.ping();
    const startedAtMs = performance.now();
    let previous = '';
    for (let quiet = 0; ; ) {
      const counts = await this.#barrier.pass();
      await Promise.all([...this.#channels.values()].map((each) => each.ping()));
      const outcome = this.#comparable({ ...this.#events, ...counts });
      const text = canonical(outcome);
      quiet = text === previous ? quiet + 1 : 0;
      previous = text;
      const waitedMs = performance.now() - startedAtMs;
      if (channel.awaitsConfirms && waitedMs < CONFIRM_TIMEOUT_MS) continue;
      if (expected && text !== canonical(expected) && waitedMs < this.#options.patienceMs) continue;
      if (quiet >= this.#options.quietPasses + this.#barrier.extraPasses) return outcome;
    }
  }

  /** amqplib closes a connection by itself when a broker breaks the protocol, and says why once it has closed. */
  async #rethrowUnlessClosing(error: Error): Promise<void> {
    if (!this.#isConnected) return;
    if (error.message !== 'Connection closing') throw error;
    await new Promise((resolve) => this.#connection.once('close', resolve));
  }

  #noteDeclaration(operation: Operation): void {
    if (operation.method === 'exchange.declare') this.#declared.exchanges.add(operation.exchange);
    if (operation.method !== 'queue.declare') return;
    this.#barrier.watch(operation.queue);
    if (Object(operation.options.arguments)['x-single-active-consumer']) this.#singleActiveQueues.add(operation.queue);
    // An exclusive queue goes with its connection, and is locked against others until then.
    if (operation.options.exclusive) this.#declared.queues.delete(operation.queue);
    else this.#declared.queues.add(operation.queue);
  }

  /** A channel that has been closed is replaced when it is next used. */
  async #channel(number: number): Promise<WatchedChannel> {
    const existing = this.#channels.get(number);
    if (existing?.isOpen) return existing;
    const record = (where: string, what: unknown): void => this.#record(`channel ${number} ${where}`, what);
    const channel = await WatchedChannel.open(this.#connection, {
      record,
      currentStep: () => this.#outcomes.length,
      betweenGets: () => this.#awaitExpiries(),
      hasQuorumQueues: this.#hasQuorumQueues,
    });
    this.#channels.set(number, channel);
    return channel;
  }

  /** A get can uncover a message that has expired, whose dead letter would race with the next get. */
  async #awaitExpiries(): Promise<void> {
    if (this.#hasExpiringMessages)
      for (let pass = 0; pass <= this.#options.quietPasses; pass++) await this.#barrier.pass();
  }

  #record(where: string, what: unknown): void {
    if (what === RISING_PRIORITIES && !this.#hasPriorityQueues) return;
    this.#events[where] = [...(this.#events[where] ?? []), what];
  }

  #comparable(outcome: Outcome): Outcome {
    const text = JSON.stringify(outcome).replaceAll(this.#prefix, PREFIX_MARK);
    const anonymous = JSON.parse(text.replaceAll(`vhost '${this.#virtualHost}'`, "vhost '/'"));
    const marked = (names: string[]): Set<string> =>
      new Set(names.map((name) => name.replace(this.#prefix, PREFIX_MARK)));
    return withoutDocumentedDifferences(anonymous, {
      hasQuorumQueues: this.#hasQuorumQueues,
      heldWithoutConsumer: marked([...this.#channels.values()].flatMap((channel) => channel.heldWithoutConsumer)),
      singleActiveQueues: marked([...this.#singleActiveQueues]),
      earlier: this.#outcomes,
    });
  }
}
