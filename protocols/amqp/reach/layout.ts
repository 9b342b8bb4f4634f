import type { Principal } from '../../../broker/access.ts';
import type { Routable } from '../exchanges/router.ts';
import type { Queue } from '../queues/queue.ts';
import { type DeadLetterSettings, settingsOf } from '../queues/queue-settings.ts';
import type { AppliedPolicy } from '../topology/applied-policy.ts';
import type { Binding } from '../topology/binding.ts';
import type { Exchange } from '../topology/exchange.ts';
import type { RouteChange } from '../topology/topology.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';

/** One step of a route, by what the user who made it declared or set. */
export interface Hop {
  readonly author: Principal;
  readonly description: string;
}

/** A virtual host's routes as they are, or as they would be after some changes. */
export class Layout {
  readonly #host: VirtualHost;
  readonly #policies = new Map<Queue | Exchange, AppliedPolicy>();
  readonly #queues = new Map<string, Queue>();
  readonly #exchanges = new Map<string, Exchange>();
  readonly #bindings: Binding[] = [];

  constructor(host: VirtualHost, changes: readonly RouteChange[] = []) {
    this.#host = host;
    for (const change of changes) {
      if (change.kind === 'bind') this.#bindings.push(change.binding);
      if (change.kind !== 'policies') continue;
      for (const [item, policy] of [...change.queues, ...change.exchanges]) this.#policies.set(item, policy);
      for (const queue of change.queues.keys()) this.#queues.set(queue.name, queue);
      for (const exchange of change.exchanges.keys()) this.#exchanges.set(exchange.name, exchange);
    }
  }

  findQueue(name: string): Queue | undefined {
    return this.#queues.get(name) ?? this.#host.findQueue(name);
  }

  findExchange(name: string): Exchange | undefined {
    return this.#exchanges.get(name) ?? this.#host.findExchange(name);
  }

  queueNames(): string[] {
    return [...this.#host.queues(), ...this.#queues.values()].map(({ name }) => name);
  }

  changedQueues(): Queue[] {
    return [...this.#queues.values()];
  }

  topicOf(queue: Queue): string | undefined {
    const policy = this.#policies.get(queue);
    return (policy ? queue.joinSettingsUnder(policy) : queue.join?.settings)?.topic;
  }

  deadLetterOf(queue: Queue): DeadLetterSettings | undefined {
    const policy = this.#policies.get(queue);
    return (policy ? settingsOf(queue.definition.arguments, policy) : queue.settings).deadLetter;
  }

  alternateOf(exchange: Exchange): string | undefined {
    const policy = this.#policies.get(exchange);
    return policy ? exchange.alternateUnder(policy) : exchange.alternate;
  }

  /** Those that match the message, or without one all. */
  bindingsOf(exchange: Exchange, message: Routable | undefined): Binding[] {
    const known = [...(message ? exchange.match(message) : exchange.bindings.values())];
    const added = this.#bindings.filter((binding) => binding.exchange === exchange);
    if (!message || added.length === 0) return known.concat(added);
    const router = exchange.type.createRouter<Binding>(exchange.definition.arguments);
    for (const binding of added) router.add(binding);
    return [...known, ...router.match(message)];
  }

  /** Who gave a queue or an exchange this setting. An argument overrules a policy. */
  hopBy(item: Queue | Exchange, kind: 'queue' | 'exchange', key: string): Hop | undefined {
    const { author, arguments: table } = item.definition;
    if (table.has(kind === 'queue' ? `x-${key}` : key))
      return author && { author, description: `${kind} '${item.name}'` };
    const policy = this.#policies.get(item) ?? item.policy;
    if (!policy.author || !policy.definition.has(key)) return undefined;
    return { author: policy.author, description: `policy '${policy.name}'` };
  }
}

export function hopOver({ author, source, destinationType, destination }: Binding): Hop | undefined {
  return (
    author && { author, description: `the binding from exchange '${source}' to ${destinationType} '${destination}'` }
  );
}
