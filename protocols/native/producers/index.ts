import { partitionKey } from '../../../broker/ownership.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import type { Handlers, Session } from '../connection/session.ts';
import { type NativeContext, SUBSCRIPTION_OWNER } from '../context.ts';
import { MAX_NAME_BYTES, MAX_PRODUCERS_PER_CONNECTION } from '../limits.ts';
import { checkOwned } from '../topics/owners.ts';
import type { TopicPartition } from '../topics/topic-resolver.ts';
import type { Command } from '../wire/commands.ts';
import { ProtocolError, Refusal } from '../wire/errors.ts';
import { obstacleToWriting } from './admission.ts';
import { PartitionProducers } from './partition-producers.ts';
import { Producer } from './producer.ts';
import { ProducerStore } from './producer-store.ts';

/** The producers of one connection. */
export interface ConnectionProducers {
  readonly handlers: Handlers<'producer' | 'send' | 'closeProducer'>;
  /** Closes those whose topic the user may no longer write. */
  review(): void;
  close(): void;
}

export class Producers {
  readonly #context: NativeContext;
  readonly #deduplicates: boolean;
  readonly #store: ProducerStore;
  /** Only those that have producers. */
  readonly #partitions = new Map<string, PartitionProducers>();
  readonly #sweeps = new SerialQueue();
  readonly #stopListening: () => void;

  constructor(context: NativeContext, deduplicates: boolean) {
    this.#deduplicates = deduplicates;
    this.#context = context;
    this.#store = new ProducerStore(context.broker);
    this.#stopListening = context.broker.topics.onDeleted((topic) => this.#forget(topic));
  }

  connect(session: Session): ConnectionProducers {
    // One that the broker has evicted stays here, since the client may have more of its messages on the way.
    const producers = new Map<bigint, Producer>();
    const intake = new SerialQueue();
    const handlers: ConnectionProducers['handlers'] = {
      producer: (request) => {
        const earlier = producers.get(request.producerId);
        if (!earlier && producers.size >= MAX_PRODUCERS_PER_CONNECTION) {
          throw new Refusal('NotAllowedError', `a connection has at most ${MAX_PRODUCERS_PER_CONNECTION} producers`);
        }
        const producer = new Producer(this.#context.broker, session, request, intake, this.#deduplicates);
        // A client that tired of waiting asks again under the same id.
        earlier?.abandon();
        producers.set(request.producerId, producer);
        return this.#open(producer, request, session).then(() => {
          if (producer.isClosed && !earlier && producers.get(request.producerId) === producer) {
            producers.delete(request.producerId);
          }
        });
      },
      send: (send, content, injected) => {
        const producer = producers.get(send.producerId);
        if (!producer) throw new ProtocolError(`there is no producer ${send.producerId} on this connection`);
        return producer.send(send, content, injected);
      },
      closeProducer: async ({ producerId, requestId }) => {
        const producer = producers.get(producerId);
        await producer?.close();
        if (producers.get(producerId) === producer) producers.delete(producerId);
        session.send({ type: 'success', requestId });
      },
    };
    const close = (): void => {
      for (const producer of producers.values()) producer.abandon();
    };
    const review = (): void => {
      for (const producer of producers.values()) producer.review();
    };
    return { handlers, review, close };
  }

  /** Closes the bundle's producers, and resolves once their sequence ids are stored or could not be. */
  async release(bundle: number): Promise<void> {
    await Promise.all(this.#in(bundle).map((place) => place.release()));
    this.#store.release(bundle);
  }

  countIn(bundle: number): number {
    return this.#in(bundle).reduce((sum, { producerCount }) => sum + producerCount, 0);
  }

  /** Called once every connection has been closed. */
  async stop(): Promise<void> {
    this.#stopListening();
    await Promise.all([this.#sweeps.drained(), ...Array.from(this.#partitions.values(), (place) => place.settled())]);
  }

  #in(bundle: number): PartitionProducers[] {
    return [...this.#partitions.values()].filter((place) => place.bundle === bundle);
  }

  async #open(producer: Producer, request: Command<'producer'>, { rights }: Session): Promise<void> {
    const { broker, resolver, schemas } = this.#context;
    try {
      const place = await resolver.resolveOwned(request.topic, { rights, operation: 'write', create: true });
      if (request.initialSubscriptionName) rights.check('read', place.topic);
      const obstacle = obstacleToWriting(broker, place);
      if (obstacle) throw obstacle;
      const schemaVersion = await schemas.register(place.topic, request.schema);
      if (request.initialSubscriptionName) await this.#ensureSubscription(place, request.initialSubscriptionName);
      checkOwned(broker.ownership, place);
      // Again, because no review has seen a producer that was not yet on its partition.
      rights.check('write', place.topic);
      await producer.applyTo(this.#partitionFor(place), schemaVersion);
    } catch (error) {
      producer.evict(error);
    }
  }

  /** Dead-letter producers ask for this, so that what they write is kept until somebody reads it. */
  async #ensureSubscription({ topic, partition }: TopicPartition, name: string): Promise<void> {
    const { subscriptions } = this.#context.broker;
    if (Buffer.byteLength(name) > MAX_NAME_BYTES) {
      throw new Refusal('NotAllowedError', `a subscription's name has at most ${MAX_NAME_BYTES} bytes`);
    }
    const identity = { owner: SUBSCRIPTION_OWNER, name };
    if (subscriptions.list(topic, partition).some((known) => known.owner === identity.owner && known.name === name))
      return;
    // It is left open, because a consumer that subscribes meanwhile is given the same backlog.
    await subscriptions.open(topic, partition, identity, 'earliest');
  }

  #partitionFor(place: TopicPartition): PartitionProducers {
    const { topic, partition } = place;
    const key = partitionKey(topic.id, partition);
    const known = this.#partitions.get(key);
    if (known) return known;
    const created: PartitionProducers = new PartitionProducers(
      this.#context.broker,
      place,
      {
        epoch: () => this.#store.slot(created.bundle, topic, partition, 'epoch'),
        sequences: () => this.#store.slot(created.bundle, topic, partition, 'sequences'),
      },
      () => this.#partitions.get(key) === created && this.#partitions.delete(key),
    );
    this.#partitions.set(key, created);
    return created;
  }

  #forget(topic: Topic): void {
    for (let partition = 0; partition < topic.partitionCount; partition++) {
      this.#partitions.get(partitionKey(topic.id, partition))?.reset();
    }
    this.#sweeps
      .run(() => this.#store.forgetTopic(topic))
      .catch((err: unknown) =>
        this.#context.broker.logger.warn({ err }, "a deleted topic's sequence ids stay until a restart"),
      );
  }
}
