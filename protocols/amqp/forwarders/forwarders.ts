import { randomUUID } from 'node:crypto';
import type { Topic } from '../../../broker/topics/topics.ts';
import { KeyedQueue } from '../../../storage/keyed-queue.ts';
import type { BrokerView } from '../../handler.ts';
import { namespaceOf } from '../topics/namespace.ts';
import { notFound } from '../topology/names.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import type { VirtualHosts } from '../topology/virtual-hosts.ts';
import { preconditionFailed } from '../wire/errors.ts';
import { Forwarder } from './forwarder.ts';
import { type ForwarderDefinition, type ForwarderSettings, ForwarderStore } from './forwarder-store.ts';
import { MAX_FORWARDERS } from './limits.ts';

/** The forwarders of all virtual hosts. Changes to one host's take turns. */
export class Forwarders {
  readonly #broker: BrokerView;
  readonly #hosts: VirtualHosts;
  readonly #store: ForwarderStore;
  /** By their host's namespace, and then by name. */
  readonly #running = new Map<string, Map<string, Forwarder>>();
  readonly #changes = new KeyedQueue();
  readonly #unwatch: (() => void)[] = [];

  private constructor(broker: BrokerView, hosts: VirtualHosts) {
    this.#broker = broker;
    this.#hosts = hosts;
    this.#store = new ForwarderStore(broker);
  }

  static async open(broker: BrokerView, hosts: VirtualHosts): Promise<Forwarders> {
    const forwarders = new Forwarders(broker, hosts);
    for (const definition of await forwarders.#store.load(hosts.list().map(({ name }) => name))) {
      const host = hosts.get(definition.virtualHost);
      if (host) forwarders.#start(host, definition);
    }
    const follow = (topic: Topic): void => forwarders.#follow(topic);
    forwarders.#unwatch.push(broker.topics.onChanged(follow), broker.topics.onDeleted(follow));
    hosts.onDeleted((host) => forwarders.#endAllOf(host));
    return forwarders;
  }

  list(host: VirtualHost): Forwarder[] {
    return [...(this.#running.get(namespaceOf(host.name))?.values() ?? [])];
  }

  get(host: VirtualHost, name: string): Forwarder | undefined {
    return this.#running.get(namespaceOf(host.name))?.get(name);
  }

  /** Resolves to whether the name is new. A forwarder keeps its place for as long as it keeps its topic. */
  put(host: VirtualHost, name: string, settings: ForwarderSettings): Promise<boolean> {
    return this.#change(host, async () => {
      const existing = this.get(host, name);
      if (!existing && this.list(host).length >= MAX_FORWARDERS) {
        throw preconditionFailed(`a vhost can have at most ${MAX_FORWARDERS} forwarders`);
      }
      const kept = existing?.definition.topic === settings.topic ? existing : undefined;
      const definition = { ...settings, name, virtualHost: host.name, id: kept?.definition.id ?? randomUUID() };
      if (kept) {
        await this.#store.update(definition);
        kept.redefine(definition);
      } else {
        await this.#store.create(definition);
        this.#start(host, definition);
        if (existing) await this.#end(existing);
      }
      return !existing;
    });
  }

  /** Resolves to whether there was one. */
  delete(host: VirtualHost, name: string): Promise<boolean> {
    return this.#change(host, async () => {
      const forwarder = this.get(host, name);
      if (!forwarder) return false;
      await this.#store.delete(forwarder.definition);
      this.#running.get(namespaceOf(host.name))?.delete(name);
      await this.#end(forwarder);
      return true;
    });
  }

  /** Comes before the virtual hosts stop, which have to answer what is on its way. */
  async stop(): Promise<void> {
    await this.#changes.drained();
    for (const unwatch of this.#unwatch) unwatch();
    await Promise.all([...this.#running.values()].flatMap((named) => [...named.values()].map((each) => each.stop())));
  }

  #change<Result>(host: VirtualHost, apply: () => Promise<Result>): Promise<Result> {
    return this.#changes.run(host.name, async () => {
      if (this.#hosts.get(host.name) !== host) throw notFound(`vhost '${host.name}'`);
      return apply();
    });
  }

  #start(host: VirtualHost, definition: ForwarderDefinition): void {
    const namespace = namespaceOf(host.name);
    const forwarder = new Forwarder(this.#broker, host, definition);
    this.#running.set(namespace, (this.#running.get(namespace) ?? new Map()).set(definition.name, forwarder));
    forwarder.followTopic();
  }

  #follow({ namespace, name }: Topic): void {
    for (const forwarder of this.#running.get(namespace)?.values() ?? []) {
      if (forwarder.definition.topic === name) forwarder.followTopic();
    }
  }

  async #end(forwarder: Forwarder): Promise<void> {
    await forwarder.stop();
    await this.#store.eraseCursors(forwarder.definition);
  }

  /** The definitions are erased with the host. */
  #endAllOf(host: VirtualHost): Promise<void> {
    return this.#changes.run(host.name, async () => {
      const forwarders = this.list(host);
      this.#running.delete(namespaceOf(host.name));
      await Promise.all(forwarders.map((forwarder) => this.#end(forwarder)));
    });
  }
}
