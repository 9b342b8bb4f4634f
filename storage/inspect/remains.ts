/**
 * What can still be told of an entry that fails its checksum. Nothing here rests on one field alone, since any one may be
 * the damaged one.
 */
import { RECORD_HEADER_BYTES } from '../ledger/local/record.ts';
import { ENVELOPE_BYTES, EntryKind } from '../log/entry.ts';
import {
  attributesOf,
  BATCH_HEADER_BYTES,
  BATCH_LENGTH_OVERHEAD_BYTES,
  BATCH_MAGIC,
  BatchField,
  baseOffsetOf,
  offsetSpanOf,
  producerIdOf,
  recordCountOf,
} from '../records/batch.ts';
import { checksumOf } from '../records/batch-checksum.ts';
import { MAX_RECORDS_PER_BATCH } from '../records/batch-validation.ts';
import { buildMarker, isMarker } from '../records/marker.ts';

export const ENTRY_OVERHEAD_BYTES = RECORD_HEADER_BYTES + ENVELOPE_BYTES;
const MIN_RECORD_BYTES = 7;
const MIN_BATCH_ENTRY_BYTES = ENTRY_OVERHEAD_BYTES + BATCH_HEADER_BYTES + MIN_RECORD_BYTES;
export const MARKER_BYTES = buildMarker({ producerId: 0, producerEpoch: 0, committed: true, timestampMs: 0 }).length;
/** The low byte of the type in a marker's key. */
const MARKER_TYPE_AT = BATCH_HEADER_BYTES + 8;

function hasBatchFrame(batch: Buffer): boolean {
  if (batch.length < BATCH_HEADER_BYTES || batch[BatchField.magic] !== BATCH_MAGIC) return false;
  return batch.readInt32BE(BatchField.length) + BATCH_LENGTH_OVERHEAD_BYTES === batch.length;
}

export function isSoundBatch(batch: Buffer): boolean {
  return hasBatchFrame(batch) && checksumOf(batch) === batch.readUInt32BE(BatchField.checksum);
}

/** The most offsets that so many bytes of entries can have taken. Only a topic's batches can be compressed. */
export function maxOffsetsIn(bytes: number, mayBeCompressed: boolean): number {
  const batchCount = Math.floor(Math.max(bytes, 0) / MIN_BATCH_ENTRY_BYTES);
  if (mayBeCompressed) return batchCount * MAX_RECORDS_PER_BATCH;
  return batchCount > 0 ? Math.floor(bytes / MIN_RECORD_BYTES) : 0;
}

/** How many offsets the entry took, if that can be told. */
export function offsetsIn(remains: Buffer, expectedOffset: number): number | undefined {
  const batch = remains.subarray(ENVELOPE_BYTES);
  if (!hasBatchFrame(batch))
    return remains[1] === EntryKind.checkpoint && baseIsNot(batch, expectedOffset) ? 0 : undefined;
  const span = offsetSpanOf(batch);
  const isAgreed = span === recordCountOf(batch) && span >= 1 && span <= MAX_RECORDS_PER_BATCH;
  return isAgreed && (baseOffsetOf(batch) === expectedOffset || isSoundBatch(batch)) ? span : undefined;
}

function baseIsNot(batch: Buffer, offset: number): boolean {
  return batch.length < BATCH_HEADER_BYTES || baseOffsetOf(batch) !== offset;
}

export function mayBeMarker(remains: Buffer): boolean {
  const batch = remains.subarray(ENVELOPE_BYTES);
  if (batch.length !== MARKER_BYTES) return false;
  if (!hasBatchFrame(batch) || recordCountOf(batch) !== 1 || isMarker(batch)) return true;
  const hasSequence = batch.readInt32BE(BatchField.baseSequence) >= 0;
  return !hasSequence && (attributesOf(batch) !== 0 || producerIdOf(batch) >= 0);
}

/** The producer and outcome of a damaged marker. It counts as a commit only if a changed type is not the damage. */
export function markerIn(remains: Buffer): { producerId: number; committed: boolean } | undefined {
  const batch = remains.subarray(ENVELOPE_BYTES);
  if (batch.length !== MARKER_BYTES || !isMarker(batch)) return undefined;
  const asAbort = Buffer.from(batch);
  asAbort[MARKER_TYPE_AT] = 0;
  return { producerId: producerIdOf(batch), committed: batch[MARKER_TYPE_AT] === 1 && !isSoundBatch(asAbort) };
}
