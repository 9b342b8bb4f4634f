import { ArrivalError } from './arrivals.ts';
import { readCounter } from './bytes.ts';
import type { EarlyArrivals, Receipts } from './kafka-receipts.ts';
import { readerShares, type Topic } from './kafka-topic.ts';
import {
  BatchField,
  connectKafka,
  fetchRequest,
  MAX_FETCH_RESPONSE_BYTES,
  parseFetchResponse,
  wholeBatches,
} from './kafka-wire.ts';

/** The Java consumer's default `fetch.max.wait.ms`. */
const FETCH_WAIT_MS = 500;

/** Long-polls every partition from its start, until the producers have ended and all that they wrote has arrived. */
export async function followTopic(topic: Topic, arrivals: EarlyArrivals, produced: Promise<Receipts>): Promise<void> {
  await Promise.all(readerShares(topic).map((partitions) => follow(topic, partitions, arrivals, produced)));
}

function follow(
  { endpoint, name }: Topic,
  partitions: number[],
  arrivals: EarlyArrivals,
  produced: Promise<Receipts>,
): Promise<void> {
  const offsets = new Map(partitions.map((partition) => [partition, 0]));
  let receipts: Receipts | undefined;
  let askedAfterLastReceipt = false;
  const isComplete = (): boolean =>
    [...offsets].every(([partition, offset]) => receipts !== undefined && offset >= receipts.endOffset(partition));

  return new Promise((resolve, reject) => {
    const finish = (): void => {
      resolve();
      connection.destroy();
    };
    const poll = (): void => {
      askedAfterLastReceipt = receipts !== undefined;
      connection.write(fetchRequest(name, offsets, FETCH_WAIT_MS));
    };
    const connection = connectKafka(endpoint, MAX_FETCH_RESPONSE_BYTES, (response) => {
      const batchCount = takeBatches(response, offsets, arrivals);
      if (isComplete()) return finish();
      if (batchCount === 0 && askedAfterLastReceipt) throw new ArrivalError('Acknowledged batches were not delivered');
      poll();
    });
    connection.failed.catch(reject);
    produced.then((all) => {
      receipts = all;
      if (isComplete()) finish();
    }, reject);
    poll();
  });
}

/** Moves `offsets` past the batches of a response, and returns how many there were. */
function takeBatches(response: Buffer, offsets: Map<number, number>, arrivals: EarlyArrivals): number {
  let batchCount = 0;
  for (const { partition, errorCode, records } of parseFetchResponse(response)) {
    if (errorCode !== 0) throw new Error(`Fetch from partition ${partition} failed with code ${errorCode}`);
    for (const batch of wholeBatches(records)) {
      arrivals.add(partition, batch);
      offsets.set(partition, readCounter(batch, BatchField.baseOffset) + batch.readInt32BE(BatchField.recordCount));
      batchCount++;
    }
  }
  return batchCount;
}
