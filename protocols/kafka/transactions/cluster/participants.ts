import type { PeerMethod } from '../../../../broker/peers.ts';
import type { Topic } from '../../../../broker/topics/topics.ts';
import { StorageError } from '../../../../storage/errors.ts';
import type { BrokerView } from '../../../handler.ts';
import { ErrorCode } from '../../error-codes.ts';
import { bundleOfPartition } from '../../partitions.ts';
import { Refusal } from '../../refusal.ts';
import type { TransactionalOffsets, TransactionalProducer, TransactionGate } from '../../transaction-seams.ts';
import type { TransactionCoordinator } from '../coordinator.ts';
import { appendMarker, type DeliverMarker, type MarkerOrder } from '../markers.ts';
import type { WriteTarget } from '../transaction.ts';
import {
  forProduce,
  type PrepareAppend,
  type ProduceGate,
  producerOf,
  type TransactionalAppend,
} from '../transactional-append.ts';
import { answerParticipants, isMarkerOwed, verifyWrite } from './coordinator-calls.ts';
import { type Guard, MOVED, OpenTransactions } from './open-transactions.ts';

const WRITE_MARKER: PeerMethod<MarkerOrder, void> = { name: 'kafka.write-marker', isRepeatable: true };

function appendUnder(guard: Guard | Refusal): TransactionalAppend {
  return (log, batch) => {
    const refusal = guard instanceof Refusal ? guard : guard();
    return refusal ? forProduce(refusal) : log.append(batch, 'fsync');
  };
}

/** This broker's partitions and groups, as they take part in transactions that any broker coordinates. */
export class Participants implements TransactionGate, ProduceGate {
  readonly #broker: BrokerView;
  /** By bundle. */
  readonly #open = new Map<number, OpenTransactions>();
  /** By topic id. Each reads all topics, so the markers of a topic's partitions share one. */
  readonly #inquiries = new Map<string, Promise<Set<string>>>();

  constructor(broker: BrokerView, coordinator: TransactionCoordinator) {
    this.#broker = broker;
    answerParticipants(broker, coordinator);
    broker.ownership.addTenant({
      release: async (bundle) => {
        this.#open.get(bundle)?.close();
        this.#open.delete(bundle);
      },
    });
  }

  /** Takes markers from now on, and returns the way for this broker's coordinator to send them. */
  exchangeMarkers(offsets: TransactionalOffsets): DeliverMarker {
    const { peers, ownership } = this.#broker;
    peers.serve(WRITE_MARKER, (order) => this.#takeMarker(order, offsets));
    return (order, signal) => {
      const onBehalfOf = ownership.bundleOf(order.transactionalId);
      return peers.callOwner(this.#bundleOf(order.target), WRITE_MARKER, order, { onBehalfOf, signal });
    };
  }

  async appendsOf(transactionalId: string): Promise<PrepareAppend> {
    return (target, batch) => {
      const guard = this.#openIn(target)?.admit(producerOf(transactionalId, batch), target) ?? MOVED;
      return guard instanceof Promise ? guard.then(appendUnder) : appendUnder(guard);
    };
  }

  async whileOpenFor<T extends object>(
    producer: TransactionalProducer,
    groupId: string,
    commit: (recheck: () => ErrorCode) => Promise<T>,
  ): Promise<T | ErrorCode> {
    if (producer.transactionalId === '') return ErrorCode.InvalidRequest;
    const guard = (await this.#openIn({ groupId })?.admit(producer, { groupId })) ?? MOVED;
    return guard instanceof Refusal ? guard.errorCode : commit(() => guard()?.errorCode ?? ErrorCode.None);
  }

  async #takeMarker(order: MarkerOrder, offsets: TransactionalOffsets): Promise<void> {
    const { marker, target } = order;
    const open = this.#openIn(target);
    if (!open) throw new StorageError('NOT_OWNER', 'the partition or group has moved');
    if ('groupId' in target) {
      return open.end(order, () => offsets.complete(target.groupId, marker.producerId, marker.committed));
    }
    const topic = await this.#topicOf(target.topicId);
    const log = topic && (await this.#broker.topics.log(topic, target.partition));
    await open.end(order, async () => log && appendMarker(log, marker));
  }

  /** Undefined only if the topic has surely been deleted. */
  async #topicOf(id: string): Promise<Topic | undefined> {
    const { topics } = this.#broker;
    const topic = topics.getById(id);
    if (topic) return topic;
    const inquiry = this.#inquiries.get(id) ?? topics.deletedAmong([id]).finally(() => this.#inquiries.delete(id));
    this.#inquiries.set(id, inquiry);
    if ((await inquiry).has(id)) return undefined;
    throw new StorageError('UNAVAILABLE', `this broker has yet to learn the state of topic ${id}`);
  }

  /** Undefined for another broker's target. */
  #openIn(target: WriteTarget): OpenTransactions | undefined {
    const broker = this.#broker;
    const bundle = this.#bundleOf(target);
    if (!broker.ownership.owns(bundle)) return undefined;
    const open =
      this.#open.get(bundle) ??
      new OpenTransactions({
        verifyWrite: (producer, written) => verifyWrite(broker, { producer, target: written }),
        isMarkerOwed: (order) => isMarkerOwed(broker, order),
      });
    this.#open.set(bundle, open);
    return open;
  }

  #bundleOf(target: WriteTarget): number {
    const { ownership } = this.#broker;
    if ('groupId' in target) return ownership.bundleOf(target.groupId);
    return bundleOfPartition(ownership, target.topicId, target.partition);
  }
}
