import { randomUUID } from 'node:crypto';
import type { MetadataWrite } from '../../../storage/metadata/metadata-store.ts';
import type { BrokerView } from '../../handler.ts';
import type { Routable } from '../exchanges/router.ts';
import type { AppendScheduler } from '../queues/append-scheduler.ts';
import type { Destination } from '../queues/destination.ts';
import { Queue, type QueueHome, type QueueOwner } from '../queues/queue.ts';
import { AmqpError, preconditionFailed } from '../wire/errors.ts';
import {
  checkArguments,
  checkQueueType,
  EXCHANGE_ARGUMENTS,
  ineffectiveArguments,
  QUEUE_ARGUMENTS,
} from './arguments.ts';
import { attach, type Binding, bindingId, bindingSurvivesRestart, detach, exchangesEmptiedBy } from './binding.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDeclaration } from './definitions.ts';
import { checkEquivalentExchange, checkEquivalentQueue } from './equivalence.ts';
import { BUILT_IN_EXCHANGES, Exchange } from './exchange.ts';
import { describe, notFound } from './names.ts';
import { TopologyStore } from './topology-store.ts';

/**
 * One virtual host's exchanges, queues and bindings. Changes run one at a time, each with its checks and its commit, so
 * that what a change has checked still holds when it applies. Nothing is visible before it is stored.
 */
export class VirtualHost {
  readonly name: string;
  readonly #broker: BrokerView;
  readonly #store: TopologyStore;
  readonly #home: QueueHome;
  readonly #exchanges = new Map<string, Exchange>();
  readonly #queues = new Map<string, Queue>();
  readonly #warnedFeatures = new Set<string>();
  #lastChange: Promise<unknown> = Promise.resolve();

  constructor(name: string, broker: BrokerView, scheduler: AppendScheduler) {
    this.name = name;
    this.#broker = broker;
    this.#store = new TopologyStore(broker.metadata, name);
    this.#home = {
      virtualHost: name,
      ownershipKey: `amqp:${name}`,
      broker,
      scheduler,
      routeInternally: (exchange, message) => this.routeInternally(exchange, message),
      deleteQueue: (queue, confirm) => this.deleteQueue(queue, confirm),
    };
  }

  get isServedHere(): boolean {
    const { ownership } = this.#broker;
    return ownership.ownerOf(ownership.bundleOf(this.#home.ownershipKey)).id === ownership.self.id;
  }

  /** Reads the definitions, and opens no queue. */
  async load(): Promise<void> {
    for (const definition of [...BUILT_IN_EXCHANGES, ...(await this.#store.list('exchanges'))]) {
      this.#addExchange(definition);
    }
    for (const definition of await this.#store.list('queues')) {
      this.#addQueue(new Queue(definition, undefined, this.#home));
    }
    for (const definition of await this.#store.list('bindings')) {
      if (this.#exchanges.has(definition.source) && this.#queues.has(definition.destination)) {
        attach(this.#resolve(definition));
      } else {
        await this.#dropStrayBinding(definition);
      }
    }
  }

  /** Resolves once the changes begun so far have ended. */
  async settled(): Promise<void> {
    await this.#lastChange;
  }

  findExchange(name: string): Exchange | undefined {
    return this.#exchanges.get(name);
  }

  findQueue(name: string): Queue | undefined {
    return this.#queues.get(name);
  }

  exchange(name: string): Exchange {
    const exchange = this.#exchanges.get(name);
    if (!exchange) throw notFound(describe('exchange', name, this.name));
    return exchange;
  }

  /** A queue that `client` may use. */
  queue(name: string, client?: QueueOwner): Queue {
    const queue = this.#queues.get(name);
    if (!queue) throw notFound(describe('queue', name, this.name));
    if (client) queue.checkAccess(client);
    return queue;
  }

  /** Where a message goes that a client publishes to this exchange, each destination once. */
  route(exchangeName: string, message: Routable): Destination[] {
    const exchange = exchangeName === '' ? undefined : this.exchange(exchangeName);
    if (exchange?.definition.internal) {
      throw new AmqpError('ACCESS_REFUSED', `cannot publish to internal ${exchange.description}`);
    }
    return this.#route(exchange, message);
  }

  /** As `route`, for a message of the broker's own. Undefined if the exchange is missing. */
  routeInternally(exchangeName: string, message: Routable): Destination[] | undefined {
    const exchange = this.#exchanges.get(exchangeName);
    return exchange || exchangeName === '' ? this.#route(exchange, message) : undefined;
  }

  #route(exchange: Exchange | undefined, message: Routable): Destination[] {
    const { properties, copyKeys } = message;
    const queues = this.#match(exchange, message);
    // Routing again, for each of what may be thousands of keys, would only find the same queues.
    if (!copyKeys || exchange?.type.ignoresRoutingKey) return queues;
    const all = new Set(queues);
    for (const routingKey of new Set(copyKeys)) {
      for (const queue of this.#match(exchange, { routingKey, properties })) all.add(queue);
    }
    return [...all];
  }

  #match(exchange: Exchange | undefined, message: Routable): Queue[] {
    if (exchange) return exchange.route(message);
    const queue = this.#queues.get(message.routingKey);
    return queue ? [queue] : [];
  }

  declareExchange(definition: ExchangeDefinition): Promise<void> {
    return this.#change(async () => {
      const existing = this.#exchanges.get(definition.name);
      if (existing) return checkEquivalentExchange(existing, definition);
      checkArguments(EXCHANGE_ARGUMENTS, definition.arguments, describe('exchange', definition.name, this.name));
      if (definition.durable) await this.#store.put('exchanges', definition.name, definition);
      this.#addExchange(definition);
    });
  }

  deleteExchange(name: string, ifUnused: boolean): Promise<void> {
    return this.#change(async () => {
      const exchange = this.#exchanges.get(name);
      if (!exchange) return;
      if (ifUnused && exchange.bindings.size > 0) throw preconditionFailed(`${exchange.description} in use`);
      await this.#removeRoutes([...exchange.bindings.values()], [exchange]);
    });
  }

  /** With an owner, the queue is exclusive. */
  declareQueue(declaration: QueueDeclaration, owner?: QueueOwner): Promise<{ queue: Queue; isNew: boolean }> {
    return this.#change(async () => {
      const existing = this.#queues.get(declaration.name);
      if (existing) {
        checkEquivalentQueue(existing, declaration, owner);
        return { queue: existing, isNew: false };
      }
      const queue = new Queue({ ...declaration, id: randomUUID() }, owner, this.#home);
      checkArguments(QUEUE_ARGUMENTS, declaration.arguments, queue.description);
      checkQueueType(declaration, owner !== undefined, queue.description);
      if (queue.survivesRestart) await this.#store.put('queues', queue.name, queue.definition);
      this.#addQueue(queue);
      return { queue, isNew: true };
    });
  }

  /** Deletes the queue, unless it is gone already or `confirm`, which is asked at the last moment, declines or throws. */
  deleteQueue(queue: Queue, confirm: () => boolean = () => true): Promise<void> {
    return this.#change(async () => {
      if (queue.isDeleted || !confirm()) return;
      const bindings = [...queue.bindings];
      const exchanges = exchangesEmptiedBy(bindings);
      const deletions = this.#deletions(bindings, exchanges);
      if (queue.survivesRestart) deletions.push(this.#store.deletion('queues', queue.name));
      // The store stops serving the queue at once, so routing to it cannot wait for the commit.
      this.#forget(bindings, exchanges);
      this.#queues.delete(queue.name);
      queue.markDeleted();
      await queue.erase(deletions);
    });
  }

  bind(definition: BindingDefinition, client: QueueOwner): Promise<void> {
    return this.#change(async () => {
      const binding = this.#resolve(definition);
      binding.queue.checkAccess(client);
      binding.exchange.type.checkPattern?.(binding);
      if (binding.exchange.bindings.has(binding.id)) return;
      if (bindingSurvivesRestart(binding)) await this.#store.put('bindings', binding.id, definition);
      attach(binding);
    });
  }

  unbind(definition: BindingDefinition, client: QueueOwner): Promise<void> {
    return this.#change(async () => {
      this.#queues.get(definition.destination)?.checkAccess(client);
      const binding = this.#exchanges.get(definition.source)?.bindings.get(bindingId(definition));
      if (binding) await this.#removeRoutes([binding], exchangesEmptiedBy([binding]));
    });
  }

  /** Warns, once for each feature, that something a client asked for is accepted but not acted on. */
  warnNoEffect(feature: string, firstUse: object): void {
    if (this.#warnedFeatures.has(feature)) return;
    this.#warnedFeatures.add(feature);
    this.#broker.logger.warn(
      { feature, virtualHost: this.name, ...firstUse },
      'AMQP feature is accepted but has no effect',
    );
  }

  #change<Result>(apply: () => Promise<Result>): Promise<Result> {
    const result = this.#lastChange.then(apply);
    // A failure belongs to the caller of that change, and must not stop the next.
    this.#lastChange = result.then(ignore, ignore);
    return result;
  }

  #addExchange(definition: ExchangeDefinition): void {
    this.#exchanges.set(definition.name, new Exchange(definition, this.name));
    for (const name of ineffectiveArguments(EXCHANGE_ARGUMENTS, definition.arguments)) {
      this.warnNoEffect(name, { exchange: definition.name });
    }
  }

  #addQueue(queue: Queue): void {
    this.#queues.set(queue.name, queue);
    queue.owner?.exclusiveQueues.add(queue);
    for (const name of ineffectiveArguments(QUEUE_ARGUMENTS, queue.definition.arguments)) {
      this.warnNoEffect(name, { queue: queue.name });
    }
  }

  /** A queue whose deletion failed to commit keeps its stored bindings, which can then outlive their exchange. */
  async #dropStrayBinding(definition: BindingDefinition): Promise<void> {
    const fields = { virtualHost: this.name, exchange: definition.source, queue: definition.destination };
    this.#broker.logger.warn(fields, 'dropping a stored binding whose exchange or queue is gone');
    await this.#store.commit([this.#store.deletion('bindings', bindingId(definition))]);
  }

  #resolve(definition: BindingDefinition): Binding {
    return {
      id: bindingId(definition),
      exchange: this.exchange(definition.source),
      queue: this.queue(definition.destination),
      routingKey: definition.routingKey,
      arguments: definition.arguments,
    };
  }

  async #removeRoutes(bindings: readonly Binding[], exchanges: readonly Exchange[]): Promise<void> {
    await this.#store.commit(this.#deletions(bindings, exchanges));
    this.#forget(bindings, exchanges);
  }

  #deletions(bindings: readonly Binding[], exchanges: readonly Exchange[]): MetadataWrite[] {
    const durableExchanges = exchanges.map(({ definition }) => definition).filter(({ durable }) => durable);
    return [
      ...bindings.filter(bindingSurvivesRestart).map(({ id }) => this.#store.deletion('bindings', id)),
      ...durableExchanges.map(({ name }) => this.#store.deletion('exchanges', name)),
    ];
  }

  #forget(bindings: readonly Binding[], exchanges: readonly Exchange[]): void {
    for (const binding of bindings) detach(binding);
    for (const { definition } of exchanges) this.#exchanges.delete(definition.name);
  }
}

function ignore(): void {}
