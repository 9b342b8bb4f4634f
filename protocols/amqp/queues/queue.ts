import { setImmediate as nextTurn } from 'node:timers/promises';
import type { PrivateQueue, PrivateQueueIdentity, PrivateQueues } from '../../../broker/queues/private-queues.ts';
import type { Subscription } from '../../../broker/subscriptions/subscription.ts';
import type { Binding } from '../topology/binding.ts';
import type { QueueDefinition } from '../topology/definitions.ts';
import { describe, notFound } from '../topology/names.ts';
import { AmqpError } from '../wire/errors.ts';
import type { AppendScheduler } from './append-scheduler.ts';
import { QueueWriter } from './queue-writer.ts';

/** A connection, as the holder of exclusive queues. */
export interface QueueOwner {
  readonly exclusiveQueues: Set<Queue>;
}

export interface QueueConsumer {
  readonly isExclusive: boolean;
  onQueueDeleted(): void;
}

export interface QueueHome {
  readonly virtualHost: string;
  readonly ownershipKey: string;
  readonly stores: PrivateQueues;
  readonly scheduler: AppendScheduler;
}

/** A declared queue. Its messages are not opened until something needs them. */
export class Queue {
  readonly definition: QueueDefinition;
  readonly identity: PrivateQueueIdentity;
  /** Set for an exclusive queue. */
  readonly owner: QueueOwner | undefined;
  readonly bindings = new Set<Binding>();
  readonly consumers = new Set<QueueConsumer>();
  readonly writer: QueueWriter;
  readonly #home: QueueHome;
  #store: PrivateQueue | undefined;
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

  get store(): PrivateQueue | undefined {
    return this.#store;
  }

  /** Fails with NOT_FOUND if the queue has been deleted. */
  async open(): Promise<Subscription> {
    this.checkExists();
    try {
      this.#store ??= await this.#home.stores.open(this.identity);
    } finally {
      // A deletion meanwhile explains a failure, and undoes a success.
      this.checkExists();
    }
    return this.#store.subscription;
  }

  /** Opens the queue once the messages routed to it so far are in it and have been offered to its consumers. */
  async openCaughtUp(): Promise<Subscription> {
    await this.writer.settled();
    const subscription = await this.open();
    if (this.consumers.size > 0 && subscription.readyCount > 0) await nextTurn();
    this.checkExists();
    return subscription;
  }

  /** Resolves once the acknowledgements so far are stored, or no longer matter. */
  async flush(): Promise<void> {
    try {
      await this.#store?.subscription.flush();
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
    if (first && (wantsExclusive || first.isExclusive)) {
      throw new AmqpError('ACCESS_REFUSED', `${this.description} in exclusive use`);
    }
  }

  markDeleted(): void {
    this.#isDeleted = true;
    this.owner?.exclusiveQueues.delete(this);
    for (const consumer of this.consumers) consumer.onQueueDeleted();
  }
}
