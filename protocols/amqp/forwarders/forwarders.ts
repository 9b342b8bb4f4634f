import { randomUUID } from 'node:crypto';
import { namespaceOf } from '../../../broker/topics/namespace.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import { KeyedQueue } from '../../../storage/keyed-queue.ts';
import type { BrokerView } from '../../handler.ts';
import { notFound } from '../topology/names.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import type { VirtualHosts } from '../topology/virtual-hosts.ts';
import { preconditionFailed } from '../wire/errors.ts';
import { Forwarder } from './forwarder.ts';
import { type ForwarderDefinition, type ForwarderSettings, ForwarderStore } from './forwarder-store.ts';
import { MAX_FORWARDERS } from './limits.ts';

const storeOf = ({ broker }: VirtualHost): ForwarderStore => new ForwarderStore(broker);

/** The forwarders of the virtual hosts that are open here. Changes to one host's take turns. */
export class Forwarders {
  readonly #hosts: VirtualHosts;
  /** By their host's namespace, and then by name. */
  readonly #running = new Map<string, Map<string, Forwarder>>();
  readonly #changes = new KeyedQueue();
  readonly #unwatch: (() => void)[];

  /** Comes before the hosts start. */
  constructor(broker: BrokerView, hosts: VirtualHosts) {
    this.#hosts = hosts;
    const follow = (topic: Topic): void => this.#follow(topic);
    this.#unwatch = [broker.topics.onChanged(follow), broker.topics.onDeleted(follow)];
    hosts.addResident({
      open: async (host) => {
        for (const definition of await storeOf(host).load(host.name)) this.#start(host, definition);
      },
      close: (host) => this.#stopAllOf(host),
      // The definitions are erased with the host.
      erase: (host) => storeOf(host).eraseAllCursors(host.name),
    });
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
      await host.changeRoutes({ kind: 'forwarder', definition }, async () => {
        if (kept) {
          await storeOf(host).update(definition);
          kept.redefine(definition);
        } else {
          await storeOf(host).create(definition);
          this.#start(host, definition);
        }
        host.noteRerouted('settings');
      });
      if (existing && !kept) await this.#end(host, existing);
      return !existing;
    });
  }

  /** Resolves to whether there was one. */
  delete(host: VirtualHost, name: string): Promise<boolean> {
    return this.#change(host, async () => {
      const forwarder = this.get(host, name);
      if (!forwarder) return false;
      await storeOf(host).delete(forwarder.definition);
      this.#running.get(namespaceOf(host.name))?.delete(name);
      await this.#end(host, forwarder);
      return true;
    });
  }

  /** As `Forwarder.whilePaused`, in turn with the changes that could end it. */
  whilePaused<Result>(host: VirtualHost, forwarder: Forwarder, work: () => Promise<Result>): Promise<Result> {
    const { name } = forwarder.definition;
    return this.#change(host, () => {
      if (this.get(host, name) !== forwarder) throw notFound(`forwarder '${name}' in vhost '${host.name}'`);
      return forwarder.whilePaused(work);
    });
  }

  /** The forwarders themselves stop with their hosts. */
  stop(): void {
    for (const unwatch of this.#unwatch) unwatch();
  }

  #change<Result>(host: VirtualHost, apply: () => Promise<Result>): Promise<Result> {
    return this.#changes.run(host.name, async () => {
      if (this.#hosts.get(host.name) !== host) throw notFound(`vhost '${host.name}'`);
      return apply();
    });
  }

  #start(host: VirtualHost, definition: ForwarderDefinition): void {
    const namespace = namespaceOf(host.name);
    const forwarder = new Forwarder(host.broker, host, definition);
    this.#running.set(namespace, (this.#running.get(namespace) ?? new Map()).set(definition.name, forwarder));
    forwarder.followTopic();
  }

  #follow({ namespace, name }: Topic): void {
    for (const forwarder of this.#running.get(namespace)?.values() ?? []) {
      if (forwarder.definition.topic === name) forwarder.followTopic();
    }
  }

  async #end(host: VirtualHost, forwarder: Forwarder): Promise<void> {
    await forwarder.stop();
    await storeOf(host).eraseCursors(forwarder.definition);
  }

  #stopAllOf(host: VirtualHost): Promise<void> {
    return this.#changes.run(host.name, async () => {
      const forwarders = this.list(host);
      this.#running.delete(namespaceOf(host.name));
      await Promise.all(forwarders.map((forwarder) => forwarder.stop()));
    });
  }
}
