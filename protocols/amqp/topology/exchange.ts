import { exchangeType } from '../exchanges/exchange-types.ts';
import type { ExchangeType, Routable, Router } from '../exchanges/router.ts';
import type { Queue } from '../queues/queue.ts';
import { EMPTY_TABLE } from '../wire/field-value.ts';
import type { Binding } from './binding.ts';
import type { ExchangeDefinition } from './definitions.ts';
import { describe } from './names.ts';

function builtIn(name: string, type: string, internal = false): ExchangeDefinition {
  return { name, type, durable: true, autoDelete: false, internal, arguments: EMPTY_TABLE };
}

/** Every virtual host has these without storing them, besides the default exchange, which has no bindings to keep. */
export const BUILT_IN_EXCHANGES: readonly ExchangeDefinition[] = [
  builtIn('amq.direct', 'direct'),
  builtIn('amq.fanout', 'fanout'),
  builtIn('amq.topic', 'topic'),
  builtIn('amq.headers', 'headers'),
  builtIn('amq.match', 'headers'),
  builtIn('amq.rabbitmq.trace', 'topic', true),
];

export class Exchange {
  readonly definition: ExchangeDefinition;
  readonly type: ExchangeType;
  readonly description: string;
  readonly #bindings = new Map<string, Binding>();
  readonly #router: Router<Binding>;

  constructor(definition: ExchangeDefinition, virtualHost: string) {
    this.definition = definition;
    this.description = describe('exchange', definition.name, virtualHost);
    this.type = exchangeType(definition.type);
    this.#router = this.type.createRouter();
  }

  /** By id. */
  get bindings(): ReadonlyMap<string, Binding> {
    return this.#bindings;
  }

  add(binding: Binding): void {
    this.#bindings.set(binding.id, binding);
    this.#router.add(binding);
  }

  remove(binding: Binding): void {
    this.#bindings.delete(binding.id);
    this.#router.remove(binding);
  }

  /** Each queue once, however many of its bindings match. */
  route(message: Routable): Queue[] {
    const queues: Queue[] = [];
    for (const binding of this.#router.match(message)) queues.push(binding.queue);
    return queues.length > 1 ? [...new Set(queues)] : queues;
  }
}
