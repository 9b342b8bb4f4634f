import {
  BATCH_LENGTH_OVERHEAD_BYTES,
  BATCH_MAGIC,
  BatchField,
  baseOffsetOf,
  endOffsetOf,
  producerIdOf,
} from '../../../../storage/records/batch.ts';
import { checksumOf } from '../../../../storage/records/batch-checksum.ts';
import { InvalidBatchError } from '../../../../storage/records/invalid-batch-error.ts';
import { isAbortMarker, isMarker, isTransactional } from '../../../../storage/records/marker.ts';
import type { Fetched } from './partitions.ts';

function checked(batch: Buffer): Buffer {
  const magic = batch[BatchField.magic];
  if (magic !== BATCH_MAGIC) {
    const message = `offset ${baseOffsetOf(batch)} is in message format v${magic}, from before Kafka 0.11`;
    throw new InvalidBatchError('unsupported-magic', message);
  }
  if (checksumOf(batch) === batch.readUInt32BE(BatchField.checksum)) return batch;
  throw new InvalidBatchError('corrupt', `the batch at offset ${baseOffsetOf(batch)} fails its checksum`);
}

/** Kafka cuts the last batch of a response short. */
export function* wholeBatches(records: Buffer | null): Generator<Buffer> {
  for (let rest = records; rest && rest.length > BatchField.magic; ) {
    const bytes = rest.readUInt32BE(BatchField.length) + BATCH_LENGTH_OVERHEAD_BYTES;
    if (bytes > rest.length) return;
    yield checked(rest.subarray(0, bytes));
    rest = rest.subarray(bytes);
  }
}

/** Each batch of a `read_committed` Fetch, and whether a consumer is given its records. */
export function* committedBatches({
  records,
  abortedTransactions,
}: Fetched): Generator<{ batch: Buffer; isVisible: boolean }> {
  const latestFirst = (abortedTransactions ?? []).toSorted((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<number>();
  for (const batch of wholeBatches(records)) {
    for (let next = latestFirst.at(-1); next && next.firstOffset < endOffsetOf(batch); next = latestFirst.at(-1)) {
      aborting.add(next.producerId);
      latestFirst.pop();
    }
    if (isAbortMarker(batch)) aborting.delete(producerIdOf(batch));
    const isAborted = isTransactional(batch) && aborting.has(producerIdOf(batch));
    yield { batch, isVisible: !isMarker(batch) && !isAborted };
  }
}
