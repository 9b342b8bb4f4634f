import type { Server } from '../../connection/session.ts';
import { MAX_FORWARDERS } from '../../forwarders/limits.ts';
import { checkArguments, checkQueueType, EXCHANGE_ARGUMENTS, QUEUE_ARGUMENTS } from '../../topology/arguments.ts';
import { bindingId } from '../../topology/binding.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDeclaration } from '../../topology/definitions.ts';
import { checkEquivalentExchange, checkEquivalentQueue } from '../../topology/equivalence.ts';
import { BUILT_IN_EXCHANGES, Exchange } from '../../topology/exchange.ts';
import { describe, managedExchangeName, notFound } from '../../topology/names.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import { NO_DETAILS, type VirtualHostDetails, withDefaultQueueType } from '../../topology/virtual-host-details.ts';
import { checkedDetails, type VirtualHosts } from '../../topology/virtual-hosts.ts';
import { AmqpError } from '../../wire/errors.ts';
import { badRequest } from '../errors.ts';
import { PlannedJoins } from './planned-joins.ts';
import type { Undo } from './undo-log.ts';

const EARLIER_ENTRY = 'an earlier entry has its name';

export function hostIsMissing(name: string): Error {
  return badRequest(`Please create virtual host "${name}" prior to importing definitions`);
}

function existence(checkEquivalent: () => void): string {
  try {
    checkEquivalent();
    return 'it exists already';
  } catch (error) {
    if (!(error instanceof AmqpError)) throw error;
    return `it exists already, and differs: ${error.message}`;
  }
}

/** A virtual host as it will be after the entries read so far. It refuses what the real one would, and changes nothing. */
export class PlannedHost {
  readonly name: string;
  readonly joins: PlannedJoins;
  readonly #hosts: VirtualHosts;
  readonly #exchanges = new Map<string, Exchange>();
  readonly #queues: Set<string>;
  readonly #forwarders: Set<string>;
  #details: VirtualHostDetails;

  constructor(name: string, { virtualHosts: hosts, forwarders }: Server) {
    const host = hosts.get(name);
    this.name = name;
    this.joins = new PlannedJoins(host);
    this.#hosts = hosts;
    this.#details = hosts.catalog.details(name) ?? NO_DETAILS;
    this.#queues = new Set(host?.queues().map((queue) => queue.name));
    this.#forwarders = new Set(host && forwarders.list(host).map(({ definition }) => definition.name));
    const exchanges = host?.exchanges() ?? BUILT_IN_EXCHANGES.map((definition) => new Exchange(definition, name));
    for (const exchange of exchanges) this.#exchanges.set(exchange.name, exchange);
  }

  get existing(): VirtualHost | undefined {
    return this.#hosts.get(this.name);
  }

  /** For the changes, by when it has been created. */
  get real(): VirtualHost {
    const host = this.existing;
    if (!host) throw hostIsMissing(this.name);
    return host;
  }

  changeDetails(changes: Partial<VirtualHostDetails>): void {
    this.#details = checkedDetails(this.name, this.#details, changes);
  }

  addForwarder(name: string): void {
    if (!this.#forwarders.has(name) && this.#forwarders.size >= MAX_FORWARDERS) {
      throw badRequest(`a vhost can have at most ${MAX_FORWARDERS} forwarders`);
    }
    this.#forwarders.add(name);
  }

  /** Unless it is new, returns why it will not be declared, as does `addQueue`. */
  addExchange(definition: ExchangeDefinition): string | undefined {
    const exchange = new Exchange(definition, this.name);
    checkArguments(EXCHANGE_ARGUMENTS, definition.arguments, exchange.description);
    const existing = this.existing?.findExchange(exchange.name);
    if (existing) return existence(() => checkEquivalentExchange(existing, definition));
    if (this.#exchanges.has(exchange.name)) return EARLIER_ENTRY;
    this.#exchanges.set(exchange.name, exchange);
    return undefined;
  }

  addQueue(asked: QueueDeclaration): string | undefined {
    const existing = this.existing?.findQueue(asked.name);
    const declaration = withDefaultQueueType(asked, this.#details, existing);
    const description = describe('queue', asked.name, this.name);
    checkArguments(QUEUE_ARGUMENTS, declaration.arguments, description);
    checkQueueType(declaration, false, description);
    if (existing) return existence(() => checkEquivalentQueue(existing, declaration, undefined));
    if (this.#queues.has(asked.name)) return EARLIER_ENTRY;
    this.joins.addQueue({ ...declaration, exclusive: false });
    this.#queues.add(asked.name);
    return undefined;
  }

  addBinding(binding: BindingDefinition): void {
    const { source, destinationType, destination } = binding;
    const exchange = this.#exchanges.get(source);
    if (!exchange) throw notFound(describe('exchange', source, this.name));
    const exists =
      destinationType === 'queue'
        ? this.#queues.has(destination)
        : this.#exchanges.has(managedExchangeName(destination));
    if (!exists) throw notFound(describe(destinationType, destination, this.name));
    exchange.type.checkPattern?.(binding);
    this.joins.addBinding({ ...binding, id: bindingId(binding), exchange });
  }

  /** An auto-delete exchange that has never been bound would go with the binding that is undone. */
  restorersOfExchanges(): Undo[] {
    const unbound = this.existing?.exchanges().filter((each) => each.definition.autoDelete && each.bindings.size === 0);
    return (unbound ?? []).map(({ definition, incoming }) => {
      const bindings = [...incoming].map(({ id: _id, exchange: _from, target: _to, ...binding }) => binding);
      return async () => {
        await this.real.declareExchange(definition);
        for (const binding of bindings) await this.real.bind(binding);
      };
    });
  }
}
