import type { Routable } from '../exchanges/router.ts';
import { MAX_COPY_ROUTING_STEPS } from '../limits.ts';
import type { Destination } from '../queues/destination.ts';
import { Exchange } from './exchange.ts';
import type { Topology } from './topology.ts';

/** Names a destination of the default exchange that is not a queue. */
export type DestinationResolver = (routingKey: string) => Destination | undefined;

/**
 * One message's way through the exchanges. Each is visited once, which ends cycles, and from a list, so that a long
 * chain cannot exhaust the stack.
 */
export class Routes {
  /** Whether `CC` and `BCC` keys were passed over, because they had taken `MAX_COPY_ROUTING_STEPS`. */
  isCutShort = false;
  readonly #topology: Topology;
  readonly #resolvers: readonly DestinationResolver[];
  readonly #message: Routable;
  readonly #copyKeys: ReadonlySet<string> | undefined;
  #destinations: Destination[] = [];
  /** Those after the first. Most messages meet none. */
  #exchanges: Set<Exchange> | undefined;
  #copySteps = 0;

  constructor(topology: Topology, resolvers: readonly DestinationResolver[], message: Routable) {
    this.#topology = topology;
    this.#resolvers = resolvers;
    this.#message = message;
    this.#copyKeys = message.copyKeys && new Set(message.copyKeys);
  }

  /** Each destination once, however many ways lead to it. */
  from(first: Exchange): Destination[] {
    const named = first.name === '' && !this.#copyKeys && this.#topology.queues.get(this.#message.routingKey);
    if (named) return [named];
    this.#visit(first);
    if (this.#exchanges) {
      // The loop also reaches the exchanges that are added while it runs.
      for (const exchange of this.#exchanges) if (exchange !== first) this.#visit(exchange);
    }
    if (this.#destinations.length > 1) this.#destinations = [...new Set(this.#destinations)];
    return this.#destinations;
  }

  #visit(exchange: Exchange): void {
    const waitingPlace = exchange.delay?.destinationFor(this.#message);
    if (waitingPlace) {
      this.#destinations.push(waitingPlace);
      return;
    }
    let matches = this.#follow(exchange, this.#message);
    if (this.#copyKeys && !exchange.type.ignoresCopyKeys) {
      const { properties } = this.#message;
      for (const routingKey of this.#copyKeys) {
        this.isCutShort = this.#copySteps >= MAX_COPY_ROUTING_STEPS;
        if (this.isCutShort) break;
        const found = this.#follow(exchange, { routingKey, properties });
        this.#copySteps += 1 + found;
        matches += found;
      }
    }
    // As in RabbitMQ, a binding to another exchange is a match even if the message gets no further.
    // An empty name is no alternate: the default exchange would lead to any queue.
    if (matches > 0 || !exchange.alternate) return;
    const alternate = this.#topology.exchanges.get(exchange.alternate);
    if (alternate) this.#reach(alternate);
  }

  /** Returns the number of bindings that match. */
  #follow(exchange: Exchange, message: Routable): number {
    if (exchange.name === '') return this.#followByName(message.routingKey);
    let matches = 0;
    for (const { target } of exchange.match(message)) {
      matches++;
      if (target instanceof Exchange) this.#reach(target);
      else this.#destinations.push(target);
    }
    return matches;
  }

  #followByName(name: string): number {
    let destination: Destination | undefined = this.#topology.queues.get(name);
    if (!destination) for (const resolve of this.#resolvers) destination ??= resolve(name);
    if (!destination) return 0;
    this.#destinations.push(destination);
    return 1;
  }

  #reach(exchange: Exchange): void {
    this.#exchanges ??= new Set();
    this.#exchanges.add(exchange);
  }
}
