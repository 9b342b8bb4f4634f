import { setImmediate as nextTurn } from 'node:timers/promises';
import type { PrivateQueueIdentity } from '../../../broker/queues/private-queues.ts';
import type { MetadataWrite } from '../../../storage/metadata/metadata-store.ts';
import type { BrokerView } from '../../handler.ts';
import type { Routable } from '../exchanges/router.ts';
import { MessageCounters } from '../message-counters.ts';
import { type AppliedPolicy, NO_POLICY } from '../topology/applied-policy.ts';
import { type QueueType, queueTypeOf } from '../topology/arguments.ts';
import type { Binding } from '../topology/binding.ts';
import type { QueueDefinition } from '../topology/definitions.ts';
import { describe, notFound } from '../topology/names.ts';
import { AmqpError } from '../wire/errors.ts';
import { integerOf } from '../wire/field-value.ts';
import type { AppendScheduler } from './append-scheduler.ts';
import { ClassicContents } from './classic-contents.ts';
import type { Destination, Publication } from './destination.ts';
import type { QueueConsumer, QueueContents } from './queue-contents.ts';
import { QueueWriter } from './queue-writer.ts';

/** A connection, as the holder of exclusive queues. */
export interface QueueOwner {
  readonly exclusiveQueues: Set<Queue>;
}

export interface QueueHome {
  readonly virtualHost: string;
  readonly ownershipKey: string;
  readonly broker: BrokerView;
  readonly scheduler: AppendScheduler;
  /** Routes a message of the broker's own, for which an internal exchange will do. Undefined if it is missing. */
  routeInternally(exchange: string, message: Routable): Destination[] | undefined;
  /** Deletes the queue, unless it is gone already or `confirm`, which is asked at the last moment, declines. */
  deleteQueue(queue: Queue, confirm: () => boolean): Promise<void>;
}

/** A declared queue. Its messages are not opened until something needs them. */
export class Queue implements Destination {
  readonly definition: QueueDefinition;
  readonly identity: PrivateQueueIdentity;
  /** Set for an exclusive queue. */
  readonly owner: QueueOwner | undefined;
  readonly bindings = new Set<Binding>();
  readonly consumers = new Set<QueueConsumer>();
  readonly writer: QueueWriter;
  readonly counters = new MessageCounters();
  lastUsedMs = 0;
  readonly #home: QueueHome;
  #contents: QueueContents | undefined;
  #policy = NO_POLICY;
  #isDeleted = false;

  constructor(definition: QueueDefinition, owner: QueueOwner | undefined, home: QueueHome) {
    this.definition = definition;
    this.identity = { id: definition.id, durable: definition.durable && !owner, ownershipKey: home.ownershipKey };
    this.owner = owner;
    this.writer = new QueueWriter(this, home.scheduler);
    this.#home = home;
  }

  get name(): string {
    return this.definition.name;
  }

  get description(): string {
    return describe('queue', this.name, this.#home.virtualHost);
  }

  get survivesRestart(): boolean {
    return this.identity.durable;
  }

  get isDeleted(): boolean {
    return this.#isDeleted;
  }

  get contents(): QueueContents | undefined {
    return this.#contents;
  }

  get policy(): AppliedPolicy {
    return this.#policy;
  }

  /** Called before the queue is first used, and whenever its policies change. */
  applyPolicy(policy: AppliedPolicy): void {
    this.#policy = policy;
    this.#contents?.onPolicyChanged?.();
  }

  get type(): QueueType {
    return queueTypeOf(this.definition.arguments);
  }

  /** How long a consumer may hold a delivery. Undefined leaves it to the broker's default. */
  get consumerTimeoutMs(): number | undefined {
    const argument = this.definition.arguments.get('x-consumer-timeout');
    const limits = [argument && integerOf(argument), this.#policy.definition.get('consumer-timeout')];
    const given = limits.filter((limit) => typeof limit === 'number');
    return given.length > 0 ? Math.min(...given) : undefined;
  }

  /** Called once the queue is loaded or declared, and has its policy. */
  start(): void {
    this.touch();
  }

  /** Counts as a use of the queue. */
  touch(): void {
    this.lastUsedMs = this.#home.broker.messageClock.nowMs();
  }

  /** Ends the work in the background, for a broker that stops. */
  async stop(): Promise<void> {
    await this.#contents?.stop?.();
  }

  accept(publication: Publication): void {
    this.counters.published++;
    this.writer.add(publication);
  }

  /** Deletes the messages, in one metadata commit with `alongside`. */
  erase(alongside: readonly MetadataWrite[]): Promise<void> {
    return this.#home.broker.queues.delete([this.identity], alongside);
  }

  /** Fails with NOT_FOUND if the queue has been deleted. */
  async open(): Promise<QueueContents> {
    this.checkExists();
    try {
      const store = this.#contents ? undefined : await this.#home.broker.queues.open(this.identity);
      if (store) this.#contents ??= new ClassicContents(store);
    } finally {
      // A deletion meanwhile explains a failure, and undoes a success.
      this.checkExists();
    }
    return this.#contents as QueueContents;
  }

  /** Opens the queue once the messages routed to it so far are in it and have been offered to its consumers. */
  async openCaughtUp(): Promise<QueueContents> {
    await this.writer.settled();
    const contents = await this.open();
    if (this.consumers.size > 0 && contents.readyCount > 0) await nextTurn();
    this.checkExists();
    return contents;
  }

  /** Resolves once the acknowledgements so far are stored, or no longer matter. */
  async flush(): Promise<void> {
    try {
      await this.#contents?.flush();
    } catch (error) {
      if (!this.#isDeleted) throw error;
    }
  }

  checkExists(): void {
    if (this.#isDeleted) throw notFound(this.description);
  }

  checkAccess(client: QueueOwner): void {
    if (this.owner && this.owner !== client) throw this.locked();
  }

  locked(): AmqpError {
    return new AmqpError(
      'RESOURCE_LOCKED',
      `cannot obtain exclusive access to locked ${this.description}. It could be originally declared on another ` +
        'connection or the exclusive property value does not match that of the original declaration.',
    );
  }

  checkAdmitsConsumer(wantsExclusive: boolean): void {
    const [first] = this.consumers;
    if (first && (wantsExclusive || first.options.isExclusive)) {
      throw new AmqpError('ACCESS_REFUSED', `${this.description} in exclusive use`);
    }
  }

  markDeleted(): void {
    this.#isDeleted = true;
    this.owner?.exclusiveQueues.delete(this);
    for (const consumer of this.consumers) consumer.onQueueDeleted();
  }
}
