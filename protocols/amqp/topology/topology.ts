import { ChangeQueue } from '../../../storage/change-queue.ts';
import type { BrokerView } from '../../handler.ts';
import { Delays } from '../delay/delays.ts';
import type { ForwarderDefinition } from '../forwarders/forwarder-store.ts';
import { PolicyTable } from '../policies/policy-table.ts';
import type { Queue, QueueHome } from '../queues/queue.ts';
import type { Joins } from '../topics/joins.ts';
import { AmqpError } from '../wire/errors.ts';
import { textOf } from '../wire/field-value.ts';
import type { AppliedPolicy } from './applied-policy.ts';
import type { Binding } from './binding.ts';
import type { Exchange } from './exchange.ts';
import { describe, notFound } from './names.ts';
import { TopologyStore } from './topology-store.ts';

const STRATEGY = 'dead-letter-strategy';

export type ProposedChange =
  /** Holds the queues and exchanges whose policy would change, each with what it would be. */
  | {
      readonly kind: 'policies';
      readonly queues: ReadonlyMap<Queue, AppliedPolicy>;
      readonly exchanges: ReadonlyMap<Exchange, AppliedPolicy>;
    }
  | { readonly kind: 'bind' | 'unbind'; readonly binding: Binding };

/** Sees a valid change before it is stored, and throws an `AmqpError` to refuse it. */
export type ChangeGuard = (change: ProposedChange) => void;

/** What may give messages a new way. A queue or an exchange that is being declared counts as getting its first policy. */
export type RouteChange =
  | Extract<ProposedChange, { kind: 'policies' }>
  | { readonly kind: 'bind'; readonly binding: Binding }
  | { readonly kind: 'forwarder'; readonly definition: ForwarderDefinition };

/** Throws an `AmqpError` to refuse the change. Those under way have been allowed, but may not show in the host yet. */
export type RouteGuard = (change: RouteChange, underWay: ReadonlySet<RouteChange>) => void;

/** Why messages may now take a new way: a policy or a forwarder was set, or something was declared or bound. */
export type RerouteCause = 'settings' | 'addition';

/** The state that the parts of one virtual host share. It is changed only inside `change` and `addition`. */
export class Topology {
  readonly name: string;
  readonly store: TopologyStore;
  readonly delays: Delays;
  readonly joins: Joins;
  readonly exchanges = new Map<string, Exchange>();
  readonly queues = new Map<string, Queue>();
  readonly guards = new Set<ChangeGuard>();
  readonly rerouteListeners: ((cause: RerouteCause) => void)[] = [];
  readonly changes = new ChangeQueue();
  policies = new PolicyTable();
  routeGuard: RouteGuard | undefined;
  isDeleted = false;
  readonly #underWay = new Set<RouteChange>();
  readonly #broker: BrokerView;
  readonly #warnedFeatures = new Set<string>();

  constructor(home: QueueHome) {
    const { virtualHost: name, broker } = home;
    this.name = name;
    this.store = new TopologyStore(broker.metadata, name);
    this.delays = new Delays(home);
    this.joins = home.joins;
    this.#broker = broker;
  }

  exchange(name: string): Exchange {
    const exchange = this.exchanges.get(name);
    if (!exchange) throw notFound(describe('exchange', name, this.name));
    return exchange;
  }

  queue(name: string): Queue {
    const queue = this.queues.get(name);
    if (!queue) throw notFound(describe('queue', name, this.name));
    return queue;
  }

  change<Result>(apply: () => Promise<Result>): Promise<Result> {
    return this.changes.exclusive(() => this.#unlessDeleted(apply));
  }

  /** For a change that only adds. A guard may look at anything, so while there is one, additions too take turns. */
  addition<Result>(subject: string, needed: string, apply: () => Promise<Result>): Promise<Result> {
    const add = (): Promise<Result> => apply().finally(() => this.noteRerouted('addition'));
    if (this.guards.size > 0) return this.change(add);
    return this.changes.addition(subject, needed, () => this.#unlessDeleted(add));
  }

  check(change: ProposedChange): void {
    this.joins.check(change);
    for (const guard of this.guards) guard(change);
  }

  checkRoutes(change: RouteChange): void {
    this.routeGuard?.(change, this.#underWay);
  }

  /** For an addition. Those do not take turns, so each is checked together with the others that are being stored. */
  async addRoutes(change: RouteChange, apply: () => Promise<void>): Promise<void> {
    this.checkRoutes(change);
    this.#underWay.add(change);
    try {
      await apply();
    } finally {
      this.#underWay.delete(change);
    }
  }

  noteRerouted(cause: RerouteCause): void {
    for (const listener of this.rerouteListeners) listener(cause);
  }

  applyQueuePolicy(queue: Queue, policy: AppliedPolicy): void {
    queue.applyPolicy(policy);
    const strategy = textOf(queue.definition.arguments.get(`x-${STRATEGY}`)) ?? policy.definition.get(STRATEGY);
    if (strategy === 'at-least-once' && queue.settings.deadLetter?.isInsistent === false) {
      this.warnNoEffect(`${STRATEGY} at-least-once without overflow reject-publish`, { queue: queue.name });
    }
  }

  warnNoEffect(feature: string, firstUse: object): void {
    if (this.#warnedFeatures.has(feature)) return;
    this.#warnedFeatures.add(feature);
    this.#broker.logger.warn(
      { feature, virtualHost: this.name, ...firstUse },
      'AMQP feature is accepted but has no effect',
    );
  }

  #unlessDeleted<Result>(apply: () => Promise<Result>): Promise<Result> {
    if (this.isDeleted) throw new AmqpError('NOT_FOUND', `vhost '${this.name}' has been deleted`);
    return apply();
  }
}
