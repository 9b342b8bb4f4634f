import type { Test } from 'tap';
import { PrivateQueueRegistry } from '../../../broker/queues/private-queue-registry.ts';
import { parseSettings, SETTINGS } from '../../../src/config/settings.ts';
import { openCore } from '../../../src/startup/open-core.ts';
import { Teardown } from '../../../storage/teardown.ts';
import { recordingLogger } from '../../../storage/test-support/recording-logger.ts';
import { StorageRig } from '../../../storage/test-support/storage-rig.ts';
import type { BrokerView } from '../../handler.ts';
import { sendTo } from '../queues/destination.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { VirtualHosts } from '../topology/virtual-hosts.ts';
import { type FieldTable, textField } from '../wire/field-value.ts';
import { encodeProperties } from '../wire/properties.ts';

type Texts = Record<string, string>;

function textTable(texts: Texts): FieldTable {
  return new Map(Object.entries(texts).map(([name, text]) => [name, textField(text)]));
}

/** Virtual hosts with no network, on a store whose power a test can cut and under a clock that it moves. */
export class HostsRig {
  readonly store = new StorageRig();
  readonly #view: BrokerView;
  hosts: VirtualHosts;
  #queues: PrivateQueueRegistry;

  private constructor(view: BrokerView) {
    this.#view = view;
  }

  static async start(t: Test): Promise<HostsRig> {
    const teardown = new Teardown();
    const rig = new HostsRig((await openCore(parseSettings(SETTINGS, {}), recordingLogger(), teardown)).view);
    await rig.#open(await rig.store.open());
    t.teardown(async () => {
      await rig.#stop();
      await teardown.run();
    });
    return rig;
  }

  get host(): VirtualHost {
    return this.hosts.get('/');
  }

  async restart(): Promise<void> {
    await this.#stop();
    await this.#open(await this.store.open());
  }

  /** Runs `work`, cuts the power when it has ended or used the store this often, and starts again. True if it was cut short. */
  async cutPowerAfter(operations: number, work: () => Promise<unknown>): Promise<boolean> {
    let left = operations;
    const reached = new Promise<boolean>((resolve) => {
      this.store.before = () => (left-- > 0 ? undefined : new Promise(() => resolve(true)));
    });
    const wasCutShort = await Promise.race([reached, work().then(() => false)]);
    this.store.before = () => undefined;
    await this.#open(await this.store.cutPower());
    return wasCutShort;
  }

  async keys(parent: string): Promise<string[]> {
    return (await this.store.metadata.list(parent)).map(({ key }) => key);
  }

  async #open(storage: StorageRig['storage']): Promise<void> {
    const { clock, logger } = this.store;
    this.#queues = new PrivateQueueRegistry(storage, this.#view.ownership, clock, logger);
    const view = { ...this.#view, logger, queues: this.#queues, metadata: storage.metadata, messageClock: clock };
    this.hosts = await VirtualHosts.open(view, []);
  }

  async #stop(): Promise<void> {
    await this.hosts.stop();
    await this.#queues.close();
    await this.store.storage.close();
  }
}

export function declareExchange(host: VirtualHost, name: string, type: string, texts: Texts = {}, flags = {}) {
  const usual = { durable: true, autoDelete: false, internal: false };
  return host.declareExchange({ name, type, ...usual, ...flags, arguments: textTable(texts) });
}

export async function declareQueue(host: VirtualHost, name: string, texts: Texts = {}) {
  return (await host.declareQueue({ name, durable: true, autoDelete: false, arguments: textTable(texts) })).queue;
}

export function binding(source: string, destination: string, routingKey = '', destinationType = 'queue') {
  return { source, destinationType, destination, routingKey, arguments: textTable({}) };
}

export function message(routingKey: string, headers: Texts = {}) {
  return { routingKey, properties: encodeProperties({ deliveryMode: 2, headers: textTable(headers) }) };
}

/** Publishes a persistent message with its key as the body. Resolves, once it is stored, to the failures. */
export function publish(host: VirtualHost, exchange: string, routingKey: string, headers: Texts = {}) {
  const { properties } = message(routingKey, headers);
  const address = Buffer.concat([exchange, routingKey].flatMap((text) => [Buffer.of(text.length), Buffer.from(text)]));
  return sendTo(
    host.route(exchange, { routingKey, properties }),
    { address, properties, body: Buffer.from(routingKey) },
    0,
  );
}

export async function drain(host: VirtualHost, queue: string): Promise<string[]> {
  const contents = await host.queue(queue).openCaughtUp();
  const bodies: string[] = [];
  for (let next = await contents.take(); next; next = await contents.take()) {
    bodies.push(next.content.body.toString());
    next.receipt.settle('acknowledged');
  }
  return bodies;
}
