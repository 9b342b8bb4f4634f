import { attributesOf, BatchAttribute, BatchField, writeInt64 } from './batch.ts';
import { buildBatch } from './batch-builder.ts';
import { writeChecksum } from './batch-checksum.ts';
import { readRecords } from './record-reader.ts';

/** A marker's key is a 16-bit version and a 16-bit type, and its value a 16-bit version and the coordinator's epoch. */
const KEY_BYTES = 4;
const VALUE_BYTES = 6;
const MarkerType = { abort: 0, commit: 1 } as const;

/** Ends a producer's transaction in one log. It takes an offset, and Kafka consumers are sent it. */
export interface Marker {
  readonly producerId: number;
  readonly producerEpoch: number;
  readonly committed: boolean;
  readonly timestampMs: number;
}

export function buildMarker({ producerId, producerEpoch, committed, timestampMs }: Marker): Buffer {
  const key = Buffer.alloc(KEY_BYTES);
  key.writeInt16BE(committed ? MarkerType.commit : MarkerType.abort, 2);
  const batch = buildBatch([{ timestampMs, key, value: Buffer.alloc(VALUE_BYTES), headers: [] }]);
  batch.writeUInt16BE(BatchAttribute.transactional | BatchAttribute.control, BatchField.attributes);
  writeInt64(batch, producerId, BatchField.producerId);
  batch.writeInt16BE(producerEpoch, BatchField.producerEpoch);
  writeChecksum(batch);
  return batch;
}

export function isMarker(batch: Buffer): boolean {
  return (attributesOf(batch) & BatchAttribute.control) !== 0;
}

export function isTransactional(batch: Buffer): boolean {
  return (attributesOf(batch) & BatchAttribute.transactional) !== 0;
}

/** False too for a marker that compaction has emptied. */
export function isAbortMarker(batch: Buffer): boolean {
  return isMarker(batch) && readRecords(batch)[0]?.key?.readInt16BE(2) === MarkerType.abort;
}
