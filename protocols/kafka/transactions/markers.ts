import type { Topics } from '../../../broker/topics/topics.ts';
import { isStorageError } from '../../../storage/errors.ts';
import { buildMarker, type Marker } from '../../../storage/records/marker.ts';
import type { TransactionalOffsets } from '../transaction-seams.ts';
import type { Transaction } from './transaction.ts';

async function writeMarker(topics: Topics, topicId: string, partition: number, marker: Marker): Promise<void> {
  const topic = topics.getById(topicId);
  if (!topic) return;
  try {
    const log = await topics.log(topic, partition);
    await log.append(buildMarker(marker), 'fsync');
  } catch (error) {
    // A log takes a later epoch only while the producer has nothing open in it, so neither case leaves anything to end.
    if (topics.getById(topicId) && !isStorageError(error, 'STALE_PRODUCER_EPOCH')) throw error;
  }
}

/** The partitions and groups that have yet to learn how a decided transaction ended. */
export class OwedMarkers {
  readonly #deliveries = new Set<() => Promise<void>>();

  constructor(decided: Transaction, topics: Topics, offsets: TransactionalOffsets) {
    const { producerId, producerEpoch, updatedAtMs: timestampMs } = decided;
    const committed = decided.state === 'PrepareCommit';
    const marker: Marker = { producerId, producerEpoch, committed, timestampMs };
    for (const [topicId, partitions] of decided.partitions) {
      for (const partition of partitions) this.#deliveries.add(() => writeMarker(topics, topicId, partition, marker));
    }
    for (const groupId of decided.groups) this.#deliveries.add(() => offsets.complete(groupId, producerId, committed));
  }

  /** Resolves once all are on disk. After a failure, another call repeats only those that failed. */
  async deliver(): Promise<void> {
    const attempts = Array.from(this.#deliveries, async (deliver) => {
      await deliver();
      this.#deliveries.delete(deliver);
    });
    for (const outcome of await Promise.allSettled(attempts)) if (outcome.status === 'rejected') throw outcome.reason;
  }
}
