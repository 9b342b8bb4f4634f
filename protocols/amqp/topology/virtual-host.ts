import { randomUUID } from 'node:crypto';
import type { BrokerView } from '../../handler.ts';
import type { Churn } from '../churn.ts';
import { DELAYED_TYPE } from '../exchanges/exchange-types.ts';
import type { Routable } from '../exchanges/router.ts';
import { MAX_COPY_ROUTING_STEPS } from '../limits.ts';
import { MessageCounters } from '../message-counters.ts';
import { PolicySet } from '../policies/policy-set.ts';
import type { AppendScheduler } from '../queues/append-scheduler.ts';
import type { Destination } from '../queues/destination.ts';
import { Queue, type QueueHome, type QueueOwner } from '../queues/queue.ts';
import { type DeadLetterSettings, settingsOf } from '../queues/queue-settings.ts';
import { checkMayJoin } from '../topics/join-rules.ts';
import { type Candidate, type JoinSettings, joinSettingsOf } from '../topics/join-settings.ts';
import { Joins } from '../topics/joins.ts';
import { AmqpError, preconditionFailed } from '../wire/errors.ts';
import {
  checkArguments,
  checkQueueType,
  EXCHANGE_ARGUMENTS,
  ineffectiveArguments,
  QUEUE_ARGUMENTS,
  queueTypeOf,
} from './arguments.ts';
import type { Binding } from './binding.ts';
import { Bindings } from './bindings.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDeclaration } from './definitions.ts';
import { checkEquivalentExchange, checkEquivalentQueue } from './equivalence.ts';
import { BUILT_IN_EXCHANGES, Exchange } from './exchange.ts';
import { managedExchangeName } from './names.ts';
import { Removal } from './removal.ts';
import { type DestinationResolver, Routes } from './routes.ts';
import { type ChangeGuard, type RerouteCause, type RouteChange, type RouteGuard, Topology } from './topology.ts';
import { NO_DETAILS, type VirtualHostDetails, withDefaultQueueType } from './virtual-host-details.ts';

const CUT_SHORT = `its CC and BCC keys take more than ${MAX_COPY_ROUTING_STEPS} routing steps`;

export const ownershipKeyOf = (virtualHost: string): string => `amqp:${virtualHost}`;

/** One virtual host's exchanges, queues, bindings and policies. Nothing is visible before it is stored. */
export class VirtualHost {
  readonly name: string;
  readonly counters = new MessageCounters();
  readonly policies: PolicySet;
  readonly operatorPolicies: PolicySet;
  /** Changed through `VirtualHosts.create`, which stores it. */
  details: VirtualHostDetails = NO_DETAILS;
  /** Narrowed to the tenure in which the host was opened. */
  readonly broker: BrokerView;
  /** The broker is sending its clients away, because it stops or because the host moves or is deleted. */
  isClosing = false;
  connectionCount = 0;
  readonly #churn: Churn;
  readonly #topology: Topology;
  readonly #bindings: Bindings;
  readonly #home: QueueHome;
  readonly #resolvers: DestinationResolver[] = [];

  constructor(name: string, broker: BrokerView, scheduler: AppendScheduler, churn: Churn) {
    this.#churn = churn;
    this.name = name;
    this.broker = broker;
    this.#home = {
      virtualHost: name,
      ownershipKey: ownershipKeyOf(name),
      broker,
      scheduler,
      joins: new Joins(broker, name, (guard) => this.addGuard(guard)),
      routeInternally: (exchange, message) => this.routeInternally(exchange, message),
      deleteQueue: (queue, confirm) => this.deleteQueue(queue, confirm),
    };
    this.#topology = new Topology(this.#home);
    this.#bindings = new Bindings(this.#topology, broker.logger);
    this.policies = new PolicySet('policies', this.#topology);
    this.operatorPolicies = new PolicySet('operator-policies', this.#topology);
  }

  get bundle(): number {
    return this.broker.ownership.bundleOf(this.#home.ownershipKey);
  }

  get joins(): Joins {
    return this.#topology.joins;
  }

  /** Reads the definitions, all at once because in a cluster each read is a round trip, and starts nothing. */
  async load(): Promise<void> {
    const { store, delays, joins } = this.#topology;
    const [exchanges, queues, bindings] = await Promise.all([
      store.list('exchanges'),
      store.list('queues'),
      store.list('bindings'),
      delays.load(),
      joins.links.load(),
      this.policies.load(),
      this.operatorPolicies.load(),
    ]);
    for (const definition of [...BUILT_IN_EXCHANGES, ...exchanges]) {
      this.#addExchange(new Exchange(definition, this.name));
    }
    for (const definition of queues) this.#addQueue(new Queue(definition, undefined, this.#home));
    await this.#bindings.load(bindings);
  }

  /** Comes after `load`, because what a queue dead-letters at once needs every route. */
  start(): void {
    for (const queue of this.#topology.queues.values()) queue.start();
    this.#topology.delays.start();
  }

  async stop(): Promise<void> {
    await this.settled();
    await this.#topology.delays.stop();
    await Promise.all(this.queues().map((queue) => queue.stop()));
    await this.#topology.joins.stop();
    // A queue that was expiring may have taken an auto-delete exchange with it.
    await this.settled();
    await this.#topology.delays.stop();
  }

  /** Deletes everything in the host and refuses later changes. What a failure leaves, a fresh load can erase. */
  erase(): Promise<void> {
    const topology = this.#topology;
    const { store } = topology;
    return topology.changes.exclusive(async () => {
      const queues = this.queues();
      topology.isDeleted = true;
      topology.exchanges.clear();
      topology.queues.clear();
      for (const queue of queues) queue.markDeleted();
      this.#churn.queuesDeleted += queues.length;
      await Promise.all([
        store.clear('bindings'),
        store.clear('forwarders'),
        topology.delays.erase(),
        ...queues.map((queue) => queue.erase(queue.survivesRestart ? [store.deletion('queues', queue.name)] : [])),
      ]);
      await Promise.all([store.clear('exchanges'), store.clear('policies'), store.clear('operator-policies')]);
    });
  }

  /** Resolves once the changes begun so far have ended. */
  settled(): Promise<void> {
    return this.#topology.changes.settled();
  }

  queues(): Queue[] {
    return [...this.#topology.queues.values()];
  }

  /** With the default exchange, whose name is empty. */
  exchanges(): Exchange[] {
    return [...this.#topology.exchanges.values()];
  }

  /** Without the default exchange's implicit binding to each queue. */
  bindings(): Binding[] {
    return this.exchanges().flatMap((exchange) => [...exchange.bindings.values()]);
  }

  findExchange(name: string): Exchange | undefined {
    return this.#topology.exchanges.get(name);
  }

  findQueue(name: string): Queue | undefined {
    return this.#topology.queues.get(name);
  }

  exchange(name: string): Exchange {
    return this.#topology.exchange(name);
  }

  /** A queue that `client` may use. */
  queue(name: string, client?: QueueOwner): Queue {
    const queue = this.#topology.queue(name);
    if (client) queue.checkAccess(client);
    return queue;
  }

  /** The default exchange asks the resolvers about a routing key that names no queue. */
  addDestinationResolver(resolver: DestinationResolver): void {
    this.#resolvers.push(resolver);
  }

  /** Lets `guard` refuse changes to policies and bindings. Returns the way to remove it. */
  addGuard(guard: ChangeGuard): () => void {
    this.#topology.guards.add(guard);
    return () => void this.#topology.guards.delete(guard);
  }

  /** Lets `guard` refuse whatever gives messages a new way. A host has one. */
  guardRoutes(guard: RouteGuard): void {
    this.#topology.routeGuard = guard;
  }

  /** For a route that is kept elsewhere. It is checked and made while nothing else in the host changes. */
  changeRoutes(change: RouteChange, apply: () => Promise<void>): Promise<void> {
    return this.#topology.change(() => this.#topology.addRoutes(change, apply));
  }

  /** Calls back, for as long as the host is open, once messages may take a way that they could not before. */
  onRerouted(listener: (cause: RerouteCause) => void): void {
    this.#topology.rerouteListeners.push(listener);
  }

  noteRerouted(cause: RerouteCause): void {
    this.#topology.noteRerouted(cause);
  }

  /** An exchange that clients may publish to. */
  publicExchange(name: string): Exchange {
    const exchange = this.#topology.exchange(name);
    if (!exchange.definition.internal) return exchange;
    throw new AmqpError('ACCESS_REFUSED', `cannot publish to internal ${exchange.description}`);
  }

  /** Where a message goes that a client publishes to this exchange, each destination once. */
  route(exchangeName: string, message: Routable): Destination[] {
    const exchange = this.publicExchange(exchangeName);
    const routes = new Routes(this.#topology, this.#resolvers, message);
    const destinations = routes.from(exchange);
    if (routes.isCutShort) throw preconditionFailed(`invalid message: ${CUT_SHORT}`);
    exchange.counters.published++;
    exchange.counters.routed += destinations.length;
    return destinations;
  }

  /** As `route`, for a message of the broker's own. Undefined if the exchange is missing. */
  routeInternally(exchangeName: string, message: Routable): Destination[] | undefined {
    const exchange = this.findExchange(exchangeName);
    if (!exchange) return undefined;
    const routes = new Routes(this.#topology, this.#resolvers, message);
    const destinations = routes.from(exchange);
    if (routes.isCutShort) {
      const fields = { virtualHost: this.name, exchange: exchangeName };
      this.broker.logger.warn(fields, `a message is not routed by all of its keys: ${CUT_SHORT}`);
    }
    return destinations;
  }

  declareExchange(definition: ExchangeDefinition): Promise<void> {
    const subject = `exchange:${definition.name}`;
    return this.#topology.addition(subject, subject, async () => {
      const existing = this.findExchange(managedExchangeName(definition.name));
      if (existing) return checkEquivalentExchange(existing, definition);
      const delayId = definition.type === DELAYED_TYPE ? randomUUID() : undefined;
      const exchange = new Exchange({ ...definition, delayId }, this.name);
      checkArguments(EXCHANGE_ARGUMENTS, definition.arguments, exchange.description);
      const exchanges = new Map([[exchange, exchange.policyUnder(this.#topology.policies)]]);
      await this.#topology.addRoutes({ kind: 'policies', queues: new Map(), exchanges }, async () => {
        if (definition.durable) await this.#topology.store.put('exchanges', definition.name, exchange.definition);
        this.#addExchange(exchange);
      });
    });
  }

  deleteExchange(name: string, ifUnused: boolean): Promise<void> {
    return this.#topology.change(async () => {
      const exchange = this.findExchange(managedExchangeName(name));
      if (!exchange) return;
      if (ifUnused && exchange.bindings.size > 0) throw preconditionFailed(`${exchange.description} in use`);
      await new Removal(this.#topology, [], exchange).apply();
    });
  }

  /** The topic that whoever makes this declaration needs access to: the one it names, or that a policy gives a new queue. */
  topicJoinedBy(declaration: Candidate): string | undefined {
    const join = this.#joinOf(declaration);
    return join?.isByPolicy && this.findQueue(declaration.name) ? undefined : join?.topic;
  }

  /** Where a new queue's dead letters would go, by its arguments or by a policy. */
  deadLetterTargetOf({ name, arguments: table }: Candidate): DeadLetterSettings | undefined {
    return settingsOf(table, this.#topology.policies.resolve(queueTypeOf(table), name)).deadLetter;
  }

  /** With an owner, the queue is exclusive. */
  declareQueue(asked: QueueDeclaration, owner?: QueueOwner): Promise<{ queue: Queue; isNew: boolean }> {
    const subject = `queue:${asked.name}`;
    return this.#topology.addition(subject, subject, async () => {
      this.#churn.queuesDeclared++;
      const existing = this.findQueue(asked.name);
      const declaration = owner ? asked : withDefaultQueueType(asked, this.details, existing);
      if (existing) {
        checkEquivalentQueue(existing, declaration, owner);
        existing.touch();
        await existing.joined();
        return { queue: existing, isNew: false };
      }
      const queue = new Queue({ ...declaration, id: randomUUID() }, owner, this.#home);
      checkArguments(QUEUE_ARGUMENTS, declaration.arguments, queue.description);
      checkQueueType(declaration, owner !== undefined, queue.description);
      const join = this.#joinOf({ ...declaration, exclusive: owner !== undefined });
      if (join) checkMayJoin(queue, join);
      const queues = new Map([[queue, this.#topology.policies.resolve(queue.type, queue.name)]]);
      await this.#topology.addRoutes({ kind: 'policies', queues, exchanges: new Map() }, async () => {
        if (queue.survivesRestart) await this.#topology.store.put('queues', queue.name, queue.definition);
        this.#addQueue(queue);
        queue.start();
      });
      this.#churn.queuesCreated++;
      await queue.joined();
      return { queue, isNew: true };
    });
  }

  /** Deletes the queue, unless it is gone already or `confirm`, which is asked at the last moment, declines or throws. */
  deleteQueue(queue: Queue, confirm: () => boolean = () => true): Promise<void> {
    const topology = this.#topology;
    return topology.changes.exclusive(async () => {
      if (queue.isDeleted || !confirm()) return;
      const removal = new Removal(topology, queue.bindings);
      const own = queue.survivesRestart ? [topology.store.deletion('queues', queue.name)] : [];
      // The store stops serving the queue at once, so routing to it cannot wait for the commit.
      removal.forget();
      topology.queues.delete(queue.name);
      queue.markDeleted();
      this.#churn.queuesDeleted++;
      await removal.store((deletions) => queue.erase([...deletions, ...own]));
      removal.eraseDelayedMessages();
    });
  }

  /** Without a client, an exclusive queue's lock does not apply. */
  bind(definition: BindingDefinition, client?: QueueOwner): Promise<void> {
    return this.#bindings.bind(definition, client);
  }

  unbind(definition: BindingDefinition, client?: QueueOwner): Promise<void> {
    return this.#bindings.unbind(definition, client);
  }

  /** Warns, once for each feature, that something a client asked for is accepted but not acted on. */
  warnNoEffect(feature: string, firstUse: object): void {
    this.#topology.warnNoEffect(feature, firstUse);
  }

  #joinOf(queue: Candidate): JoinSettings | undefined {
    return joinSettingsOf(queue, this.#topology.policies.resolve(queueTypeOf(queue.arguments), queue.name));
  }

  #addExchange(exchange: Exchange): void {
    exchange.applyPolicy(exchange.policyUnder(this.#topology.policies));
    exchange.delay = this.#topology.delays.add(exchange.definition);
    this.#topology.exchanges.set(exchange.name, exchange);
  }

  #addQueue(queue: Queue): void {
    this.#topology.applyQueuePolicy(queue, this.#topology.policies.resolve(queue.type, queue.name));
    this.#topology.queues.set(queue.name, queue);
    queue.owner?.exclusiveQueues.add(queue);
    for (const name of ineffectiveArguments(QUEUE_ARGUMENTS, queue.definition.arguments)) {
      this.warnNoEffect(name, { queue: queue.name });
    }
  }
}
