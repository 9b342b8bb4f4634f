import type { ExchangeType } from '../../exchanges/router.ts';
import { checkArguments, checkQueueType, EXCHANGE_ARGUMENTS, QUEUE_ARGUMENTS } from '../../topology/arguments.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDeclaration } from '../../topology/definitions.ts';
import { BUILT_IN_EXCHANGES, Exchange } from '../../topology/exchange.ts';
import { describe, managedExchangeName, notFound } from '../../topology/names.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import { NO_DETAILS, type VirtualHostDetails, withDefaultQueueType } from '../../topology/virtual-host-details.ts';
import { checkedDetails, type VirtualHosts } from '../../topology/virtual-hosts.ts';
import { badRequest } from '../errors.ts';

export function hostIsMissing(name: string): Error {
  return badRequest(`Please create virtual host "${name}" prior to importing definitions`);
}

/** A virtual host as it will be after the entries read so far. It refuses what the real one would, and changes nothing. */
export class PlannedHost {
  readonly name: string;
  readonly #hosts: VirtualHosts;
  readonly #exchanges = new Map<string, ExchangeType>();
  readonly #queues: Set<string>;
  #details: VirtualHostDetails;

  constructor(name: string, hosts: VirtualHosts) {
    const host = hosts.get(name);
    this.name = name;
    this.#hosts = hosts;
    this.#details = hosts.catalog.details(name) ?? NO_DETAILS;
    this.#queues = new Set(host?.queues().map((queue) => queue.name));
    const exchanges = host?.exchanges() ?? BUILT_IN_EXCHANGES.map((definition) => new Exchange(definition, name));
    for (const exchange of exchanges) this.#exchanges.set(exchange.name, exchange.type);
  }

  /** For the changes, by when it has been created. */
  get real(): VirtualHost {
    const host = this.#hosts.get(this.name);
    if (!host) throw hostIsMissing(this.name);
    return host;
  }

  changeDetails(changes: Partial<VirtualHostDetails>): void {
    this.#details = checkedDetails(this.name, this.#details, changes);
  }

  /** Returns whether it is new, as does `addQueue`. */
  addExchange(definition: ExchangeDefinition): boolean {
    const { name, type, description } = new Exchange(definition, this.name);
    checkArguments(EXCHANGE_ARGUMENTS, definition.arguments, description);
    if (this.#exchanges.has(name)) return false;
    this.#exchanges.set(name, type);
    return true;
  }

  addQueue(asked: QueueDeclaration): boolean {
    const declaration = withDefaultQueueType(asked, this.#details, this.#hosts.get(this.name)?.findQueue(asked.name));
    const description = describe('queue', asked.name, this.name);
    checkArguments(QUEUE_ARGUMENTS, declaration.arguments, description);
    checkQueueType(declaration, false, description);
    if (this.#queues.has(asked.name)) return false;
    this.#queues.add(asked.name);
    return true;
  }

  checkBinding(binding: BindingDefinition): void {
    const { source, destinationType, destination } = binding;
    const type = this.#exchanges.get(source);
    if (!type) throw notFound(describe('exchange', source, this.name));
    const exists =
      destinationType === 'queue'
        ? this.#queues.has(destination)
        : this.#exchanges.has(managedExchangeName(destination));
    if (!exists) throw notFound(describe(destinationType, destination, this.name));
    type.checkPattern?.(binding);
  }
}
