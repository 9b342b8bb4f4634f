import type { Topics } from '../../../broker/topics/topics.ts';
import { isStorageError } from '../../../storage/errors.ts';
import type { Log } from '../../../storage/log/log.ts';
import { buildMarker, type Marker } from '../../../storage/records/marker.ts';
import type { TransactionalOffsets } from '../transaction-seams.ts';
import type { Transaction, WriteTarget } from './transaction.ts';

/** Tells one partition or group how a transaction ended. */
export interface MarkerOrder {
  readonly transactionalId: string;
  readonly serial: number;
  readonly marker: Marker;
  readonly target: WriteTarget;
}

/** Resolves once the marker is on disk, and is safe to repeat. `signal` says that the coordinator is closing. */
export type DeliverMarker = (order: MarkerOrder, signal: AbortSignal) => Promise<void>;

export async function appendMarker(log: Log, marker: Marker): Promise<void> {
  try {
    await log.append(buildMarker(marker), 'fsync');
  } catch (error) {
    // A log takes a later epoch only while the producer has nothing open in it, so that leaves nothing to end.
    if (!isStorageError(error, 'STALE_PRODUCER_EPOCH')) throw error;
  }
}

/** For a single node, which has every partition and group. */
export function deliverLocally(topics: Topics, offsets: TransactionalOffsets): DeliverMarker {
  return async ({ marker, target }) => {
    if ('groupId' in target) return offsets.complete(target.groupId, marker.producerId, marker.committed);
    const topic = topics.getById(target.topicId);
    try {
      if (topic) await appendMarker(await topics.log(topic, target.partition), marker);
    } catch (error) {
      if (topics.getById(target.topicId)) throw error;
    }
  };
}

/** The partitions and groups that have yet to learn how a decided transaction ended. */
export class OwedMarkers {
  readonly #orders = new Set<MarkerOrder>();

  constructor(transactionalId: string, decided: Transaction) {
    const { producerId, producerEpoch, serial, updatedAtMs: timestampMs } = decided;
    const marker: Marker = { producerId, producerEpoch, committed: decided.state === 'PrepareCommit', timestampMs };
    const owe = (target: WriteTarget): void => void this.#orders.add({ transactionalId, serial, marker, target });
    for (const [topicId, partitions] of decided.partitions) {
      for (const partition of partitions) owe({ topicId, partition });
    }
    for (const groupId of decided.groups) owe({ groupId });
  }

  /** Resolves once all are on disk. After a failure, another call repeats only those that failed. */
  async deliver(deliverOne: (order: MarkerOrder) => Promise<void>): Promise<void> {
    const attempts = Array.from(this.#orders, async (order) => {
      await deliverOne(order);
      this.#orders.delete(order);
    });
    for (const outcome of await Promise.allSettled(attempts)) if (outcome.status === 'rejected') throw outcome.reason;
  }
}
