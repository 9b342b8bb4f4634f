import type { ExchangeDelay } from '../delay/exchange-delay.ts';
import { exchangeType } from '../exchanges/exchange-types.ts';
import type { ExchangeType, Routable, Router } from '../exchanges/router.ts';
import { MessageCounters } from '../message-counters.ts';
import type { PolicyTable } from '../policies/policy-table.ts';
import { EMPTY_TABLE, textOf } from '../wire/field-value.ts';
import { type AppliedPolicy, NO_POLICY } from './applied-policy.ts';
import type { Binding } from './binding.ts';
import type { ExchangeDefinition } from './definitions.ts';
import { describe } from './names.ts';

const ALTERNATE = 'alternate-exchange';

function builtIn(name: string, type: string, internal = false): ExchangeDefinition {
  return { name, type, durable: true, autoDelete: false, internal, arguments: EMPTY_TABLE };
}

/** Every virtual host has these without storing them. */
export const BUILT_IN_EXCHANGES: readonly ExchangeDefinition[] = [
  builtIn('', 'direct'),
  builtIn('amq.direct', 'direct'),
  builtIn('amq.fanout', 'fanout'),
  builtIn('amq.topic', 'topic'),
  builtIn('amq.headers', 'headers'),
  builtIn('amq.match', 'headers'),
  builtIn('amq.rabbitmq.trace', 'topic', true),
];

export class Exchange {
  readonly definition: ExchangeDefinition;
  readonly name: string;
  readonly type: ExchangeType;
  readonly description: string;
  /** `published` counts the messages that start here, and `routed` the destinations that those reach. */
  readonly counters = new MessageCounters();
  /** The bindings from other exchanges to this one. */
  readonly incoming = new Set<Binding>();
  /** Set for an `x-delayed-message` exchange before it is first used. */
  delay: ExchangeDelay | undefined;
  readonly #bindings = new Map<string, Binding>();
  readonly #router: Router<Binding>;
  #policy = NO_POLICY;
  #alternate: string | undefined;

  /** Throws if the type is unknown, or refuses the arguments. */
  constructor(definition: ExchangeDefinition, virtualHost: string) {
    this.definition = definition;
    this.name = definition.name;
    this.description = describe('exchange', definition.name, virtualHost);
    this.type = exchangeType(definition.type, definition.arguments);
    this.#router = this.type.createRouter(definition.arguments);
  }

  get survivesRestart(): boolean {
    return this.definition.durable;
  }

  /** The bindings from this exchange, by id. */
  get bindings(): ReadonlyMap<string, Binding> {
    return this.#bindings;
  }

  get policy(): AppliedPolicy {
    return this.#policy;
  }

  /** The name of the exchange that takes the messages which match no binding here. */
  get alternate(): string | undefined {
    return this.#alternate;
  }

  /** The number of messages that wait here. Undefined for an exchange that delays none. */
  async delayedCount(): Promise<number | undefined> {
    return this.delay?.index.count();
  }

  /** No policy applies to the default exchange. */
  policyUnder(table: PolicyTable): AppliedPolicy {
    return this.name === '' ? NO_POLICY : table.resolve('exchange', this.name);
  }

  /** Called before the exchange is first used, and whenever its policies change. An argument overrules a policy. */
  applyPolicy(policy: AppliedPolicy): void {
    this.#policy = policy;
    this.#alternate = this.alternateUnder(policy);
  }

  alternateUnder(policy: AppliedPolicy): string | undefined {
    return textOf(this.definition.arguments.get(ALTERNATE)) ?? policy.definition.get(ALTERNATE)?.toString();
  }

  add(binding: Binding): void {
    this.#bindings.set(binding.id, binding);
    this.#router.add(binding);
  }

  remove(binding: Binding): void {
    this.#bindings.delete(binding.id);
    this.#router.remove(binding);
  }

  /** The result is valid until the exchange is next used. */
  match(message: Routable): Iterable<Binding> {
    return this.#router.match(message);
  }
}
