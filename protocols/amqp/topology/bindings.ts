import type { Logger } from '../../../storage/logger.ts';
import type { QueueOwner } from '../queues/queue.ts';
import { attach, type Binding, bindingId, bindingSurvivesRestart } from './binding.ts';
import type { BindingDefinition } from './definitions.ts';
import { managedExchangeName } from './names.ts';
import { Removal } from './removal.ts';
import type { Topology } from './topology.ts';
import type { StoredBinding } from './topology-store.ts';

/** Makes, loads and removes one virtual host's bindings. */
export class Bindings {
  readonly #topology: Topology;
  readonly #logger: Logger;
  #lastOrdinal = 0;

  constructor(topology: Topology, logger: Logger) {
    this.#topology = topology;
    this.#logger = logger;
  }

  /** In the order in which they were made, on which a consistent-hash exchange depends. */
  async load(stored: StoredBinding[]): Promise<void> {
    const { exchanges, queues } = this.#topology;
    const strays: BindingDefinition[] = [];
    for (const { ordinal = 0, ...definition } of stored.sort((a, b) => (a.ordinal ?? 0) - (b.ordinal ?? 0))) {
      this.#lastOrdinal = ordinal;
      const targets = definition.destinationType === 'queue' ? queues : exchanges;
      if (exchanges.has(definition.source) && targets.has(definition.destination)) attach(this.#resolve(definition));
      else strays.push(definition);
    }
    await this.#dropStrays(strays);
  }

  bind(definition: BindingDefinition, client: QueueOwner | undefined): Promise<void> {
    const topology = this.#topology;
    const { source, destinationType, destination } = definition;
    return topology.addition(`${destinationType}:${destination}`, `exchange:${source}`, async () => {
      this.#checkAllowed(definition, client);
      const binding = this.#resolve(definition);
      binding.exchange.type.checkPattern?.(binding);
      if (binding.exchange.bindings.has(binding.id)) return;
      topology.check({ kind: 'bind', binding });
      await topology.addRoutes({ kind: 'bind', binding }, async () => {
        if (bindingSurvivesRestart(binding)) {
          await topology.store.put('bindings', binding.id, { ...definition, ordinal: ++this.#lastOrdinal });
        }
        attach(binding);
      });
    });
  }

  unbind(definition: BindingDefinition, client: QueueOwner | undefined): Promise<void> {
    const topology = this.#topology;
    return topology.change(async () => {
      this.#checkAllowed(definition, client);
      const binding = topology.exchanges.get(definition.source)?.bindings.get(bindingId(definition));
      if (!binding) return;
      topology.check({ kind: 'unbind', binding });
      await new Removal(topology, [binding]).apply();
    });
  }

  #checkAllowed({ source, destinationType, destination }: BindingDefinition, client: QueueOwner | undefined): void {
    managedExchangeName(source);
    if (destinationType === 'exchange') managedExchangeName(destination);
    else if (client) this.#topology.queues.get(destination)?.checkAccess(client);
  }

  #resolve(definition: BindingDefinition): Binding {
    const topology = this.#topology;
    const { source, destinationType, destination, routingKey } = definition;
    return {
      id: bindingId(definition),
      source,
      destinationType,
      destination,
      routingKey,
      arguments: definition.arguments,
      author: definition.author,
      exchange: topology.exchange(source),
      target: destinationType === 'queue' ? topology.queue(destination) : topology.exchange(destination),
    };
  }

  /** A deletion that failed to commit, or was cut short, can leave stored bindings that outlive their exchange or queue. */
  async #dropStrays(strays: readonly BindingDefinition[]): Promise<void> {
    const { name: virtualHost, store } = this.#topology;
    for (const { source: exchange, destination } of strays) {
      this.#logger.warn(
        { virtualHost, exchange, destination },
        'dropping a stored binding whose exchange or queue is gone',
      );
    }
    await store.commitInParts(strays.map((stray) => store.deletion('bindings', bindingId(stray))));
  }
}
