import { mapInTurns } from '../../../broker/in-turns.ts';
import type { BacklogConsumer } from '../../../broker/operations/backlog-source.ts';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import type { StartPosition } from '../../../broker/topics/topic-subscriptions.ts';
import type { CursorPosition } from '../../../storage/cursor/cursor.ts';
import { StorageError } from '../../../storage/errors.ts';
import type { BrokerView } from '../../handler.ts';
import type { Subscription } from '../consumers/subscription.ts';
import type { Address, SubscriptionTable } from '../consumers/subscription-table.ts';
import { SUBSCRIPTION_OWNER } from '../context.ts';
import { bundleOf } from '../topics/owners.ts';
import { Refusal } from '../wire/errors.ts';

/** One partition's share of a subscription. */
export interface ShareId {
  readonly topicId: string;
  readonly partition: number;
  readonly name: string;
}

/** A share at one moment, as plain data. */
export interface ShareState extends ShareId, CursorPosition {
  /** Such as `Shared`. A subscription has a type only while it has consumers. */
  readonly type: string | null;
  readonly consumers: readonly BacklogConsumer[];
  /** The id of the consumer that gets every message, where one does. */
  readonly activeConsumer: string | null;
  /** Whether the next message waits for its delivery time. Only known while there are consumers. */
  readonly isDelayed: boolean;
}

/** What an operator's request needs of a partition's owner. Other brokers call it, and have checked the rights. */
export class OwnedSubscriptions {
  readonly #broker: BrokerView;
  readonly #table: SubscriptionTable;

  constructor(broker: BrokerView, table: SubscriptionTable) {
    this.#broker = broker;
    this.#table = table;
  }

  async all(): Promise<ShareState[]> {
    const { subscriptions, topics } = this.#broker;
    const states = await mapInTurns([...subscriptions.ownedBy(SUBSCRIPTION_OWNER)], (id) =>
      topics.getById(id.topicId) ? this.find(id) : null,
    );
    return states.filter((state): state is ShareState => state !== null);
  }

  async find(id: ShareId): Promise<ShareState | null> {
    const address = this.#addressOf(id);
    const { topicId, partition, name } = id;
    const identity = { owner: SUBSCRIPTION_OWNER, name };
    const position = await this.#broker.subscriptions.positionOf(address.place.topic, partition, identity);
    if (!position) return null;
    const open = this.#table.find(address);
    const consumers = open?.consumers ?? [];
    const described = consumers.map(({ id, name, session, unackedCount }) => {
      const { host, port } = session.client.remote;
      const address = `${host}:${port}`;
      return { id: name || `${address}/${id}`, client: session.clientVersion, address, unacknowledged: unackedCount };
    });
    const activeConsumer = described.find((_, index) => consumers[index] === open?.activeConsumer)?.id ?? null;
    return {
      topicId,
      partition,
      name,
      ...position,
      type: open?.mode?.label ?? null,
      consumers: described,
      activeConsumer,
      isDelayed: open?.isDelayed(position.offset) ?? false,
    };
  }

  /** Those of the offsets that a consumer has now. */
  async heldAmong(id: ShareId, offsets: readonly number[]): Promise<number[]> {
    const open = this.#table.find(this.#addressOf(id));
    return offsets.filter((offset) => open?.isInFlight(offset));
  }

  async create(id: ShareId, position: StartPosition): Promise<void> {
    await this.#table.use({ ...this.#addressOf(id), start: { position } }, async () => undefined).catch(explain);
  }

  /** Consumers are closed, drop what they have queued, and subscribe again by themselves. */
  seek(id: ShareId, position: number): Promise<void> {
    return this.#change(id, (subscription) => subscription.seek({ position }));
  }

  acknowledge(id: ShareId, offsets: readonly number[]): Promise<void> {
    return this.#change(id, (subscription) => {
      for (const offset of offsets) subscription.acknowledge(offset, offset + 1);
      return subscription.backlog.flush();
    });
  }

  delete(id: ShareId): Promise<void> {
    return this.#change(id, (subscription) => {
      if (subscription.consumerCount > 0) throw hasConsumers(id.name);
      return this.#table.delete(subscription);
    });
  }

  async #change(id: ShareId, change: (subscription: Subscription) => Promise<void>): Promise<void> {
    if (!(await this.#table.use(this.#addressOf(id), change).catch(explain))) throw noSuchSubscription(id.name);
  }

  #addressOf({ topicId, partition, name }: ShareId): Address {
    const { topics, ownership } = this.#broker;
    const topic = topics.getById(topicId);
    if (!topic) throw new OperationError('not_found', 'the topic has just been deleted');
    const place = { topic, partition, isPartitionName: topic.partitionCount > 1 };
    if (!ownership.owns(bundleOf(ownership, place)))
      throw new StorageError('NOT_OWNER', 'another broker has the partition');
    return { place, name };
  }
}

function explain(error: unknown): never {
  if (!(error instanceof Refusal)) throw error;
  throw new OperationError(error.code === 'NotAllowedError' ? 'exists' : 'unavailable', error.message);
}

export const noSuchSubscription = (name: string): OperationError =>
  new OperationError('not_found', `the topic has no subscription ${JSON.stringify(name)}`);

export const hasConsumers = (name: string): OperationError =>
  new OperationError('busy', `the subscription ${JSON.stringify(name)} has consumers`);
