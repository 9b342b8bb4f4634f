import { readCounter } from './bytes.ts';
import type { ReadCheck } from './kafka-receipts.ts';
import { readerShares, type Topic } from './kafka-topic.ts';
import {
  BatchField,
  connectKafka,
  type FetchResult,
  fetchRequest,
  MAX_FETCH_RESPONSE_BYTES,
  parseFetchResponse,
  wholeBatches,
} from './kafka-wire.ts';

/** Reads every partition from its start to its high watermark, then asks `check` whether that was everything. */
export async function readTopic(topic: Topic, check: ReadCheck): Promise<void> {
  await Promise.all(readerShares(topic).map((partitions) => readPartitions(topic, partitions, check)));
  check.verify();
}

export function readPartitions({ endpoint, name }: Topic, partitions: number[], check: ReadCheck): Promise<void> {
  const unfinished = new Map(partitions.map((partition) => [partition, 0]));
  return new Promise((resolve, reject) => {
    const connection = connectKafka(endpoint, MAX_FETCH_RESPONSE_BYTES, (response) => {
      const moved = parseFetchResponse(response).map((result) => advance(unfinished, result, check));
      if (!moved.includes(true)) throw new Error('A fetch below the high watermark returned no batch');
      if (unfinished.size > 0) return connection.write(fetchRequest(name, unfinished));
      resolve();
      connection.destroy();
    });
    connection.failed.catch(reject);
    connection.write(fetchRequest(name, unfinished));
  });
}

/** Returns whether the partition moved on or finished. */
function advance(unfinished: Map<number, number>, result: FetchResult, check: ReadCheck): boolean {
  const { partition, errorCode, highWatermark, records } = result;
  const from = unfinished.get(partition);
  if (errorCode !== 0 || from === undefined) {
    throw new Error(`Fetch from partition ${partition} failed with code ${errorCode}`);
  }
  let next = from;
  for (const batch of wholeBatches(records)) {
    check.onBatch(partition, batch);
    next = readCounter(batch, BatchField.baseOffset) + batch.readInt32BE(BatchField.lastOffsetDelta) + 1;
  }
  if (next >= highWatermark) return unfinished.delete(partition);
  unfinished.set(partition, next);
  return next > from;
}
