import amqplib, { type Channel, type ChannelModel, type ConfirmChannel, type Options } from 'amqplib';
import type { Test } from 'tap';
import { eventually } from '../../support/eventually.ts';
import {
  IN_PROCESS_OTHER_VHOST,
  NEEDS_MANAGEMENT,
  NEEDS_OTHER_VHOST,
  openTarget,
  uniqueName,
} from '../../support/target.ts';
import { LOGIN } from './login.ts';
import { ManagementClient } from './management-client.ts';
import { RawClient } from './raw-client.ts';

type Scope = Pick<Test, 'teardown'>;

/** Refusals close channels and connections, which amqplib reports as events. Tests look at them where they matter. */
const ignore = (): void => {};

/** Makes connections and names for a test, and removes them when that test ends. */
export class AmqpFixture {
  readonly url: URL;
  readonly #managementUrl: string | undefined;

  constructor(endpoint: string, managementUrl?: string) {
    this.url = new URL(endpoint);
    this.#managementUrl = managementUrl;
  }

  /** The broker's management API. */
  get management(): ManagementClient {
    if (!this.#managementUrl) throw new Error(NEEDS_MANAGEMENT);
    return new ManagementClient(this.#managementUrl);
  }

  get otherVirtualHost(): string {
    const name = process.env.AMQP_URL ? process.env.AMQP_OTHER_VHOST : IN_PROCESS_OTHER_VHOST;
    if (!name) throw new Error(NEEDS_OTHER_VHOST);
    return name;
  }

  async connect(t: Scope, options: Options.Connect = {}, socketOptions = {}): Promise<ChannelModel> {
    const connection = await this.#open(options, socketOptions);
    let open = true;
    connection.on('close', () => {
      open = false;
    });
    t.teardown(async () => {
      if (open) await connection.close();
    });
    return connection;
  }

  /** A channel in confirm mode on a connection of its own. */
  async channel(t: Scope, options: Options.Connect = {}): Promise<ConfirmChannel> {
    return openChannel(await this.connect(t, options));
  }

  /** A socket on which nothing has been sent. */
  async rawSocket(t: Scope): Promise<RawClient> {
    const client = await RawClient.connect(this.url.host);
    t.teardown(() => client.socket.destroy());
    return client;
  }

  /** A raw client with its connection and channel 1 open. */
  async raw(t: Scope, options: Parameters<RawClient['open']>[0] = {}): Promise<RawClient> {
    const client = await this.rawSocket(t);
    await client.open(options);
    return client;
  }

  /** A fresh name. Whatever queue and exchange have it when the test ends are deleted. */
  name(t: Scope, label = 'name', vhost?: string): string {
    const name = uniqueName(label);
    t.teardown(() =>
      this.#briefly(vhost, async (channel) => {
        await channel.deleteQueue(name);
        await channel.deleteExchange(name);
      }),
    );
    return name;
  }

  /** Declares a queue, durable unless the options say otherwise. */
  async queue(t: Scope, channel: Channel, options: Options.AssertQueue = {}): Promise<string> {
    return (await channel.assertQueue(this.name(t, 'queue'), options)).queue;
  }

  async exchange(t: Scope, channel: Channel, type: string, options: Options.AssertExchange = {}): Promise<string> {
    return (await channel.assertExchange(this.name(t, 'exchange'), type, options)).exchange;
  }

  /** Whether a passive declare finds it. */
  exists(kind: 'queue' | 'exchange', name: string): Promise<boolean> {
    return this.#briefly(undefined, async (channel) => {
      try {
        await (kind === 'queue' ? channel.checkQueue(name) : channel.checkExchange(name));
        return true;
      } catch (error) {
        const { code } = error as { code?: number };
        if (code !== 404 && code !== 405) throw error;
        return code === 405;
      }
    });
  }

  async untilDeleted(kind: 'queue' | 'exchange', name: string): Promise<void> {
    await eventually(async () => !(await this.exists(kind, name)), `the ${kind} to be deleted`, { timeoutMs: 10_000 });
  }

  async #open(options: Options.Connect, socketOptions = {}): Promise<ChannelModel> {
    const address = { hostname: this.url.hostname, port: Number(this.url.port) };
    const connection = await amqplib.connect({ ...address, ...LOGIN, ...options }, { noDelay: true, ...socketOptions });
    return connection.on('error', ignore);
  }

  async #briefly<T>(vhost: string | undefined, use: (channel: Channel) => Promise<T>): Promise<T> {
    const connection = await this.#open({ vhost });
    try {
      return await use(await openChannel(connection));
    } finally {
      await connection.close();
    }
  }
}

export async function useAmqp(t: Scope): Promise<AmqpFixture> {
  const target = await openTarget('amqp');
  t.teardown(() => target.stop());
  return new AmqpFixture(target.endpoint, target.managementUrl);
}

export async function openChannel(connection: ChannelModel): Promise<ConfirmChannel> {
  return (await connection.createConfirmChannel()).on('error', ignore);
}
