/**
 * The record batch: the one stored unit of messages, laid out as Kafka's magic-2 batch. These accessors read single
 * fields in place, for paths that run once per request or more. They expect at least `BATCH_HEADER_BYTES`.
 */
import { readInt32, readUint16, readUint32, writeInt32, writeUint32 } from '../integers.ts';

/** Byte positions of the header's fields. */
export const BatchField = {
  baseOffset: 0,
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  checksum: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  baseTimestamp: 27,
  maxTimestamp: 35,
  producerId: 43,
  producerEpoch: 51,
  baseSequence: 53,
  recordCount: 57,
} as const;

export const BATCH_HEADER_BYTES = 61;
/** The length field counts neither itself nor the base offset. */
export const BATCH_LENGTH_OVERHEAD_BYTES = 12;
export const BATCH_MAGIC = 2;
export const NO_PRODUCER_ID = -1;
export const NO_TIMESTAMP = -1;

export const BatchAttribute = { codecMask: 0x07, logAppendTime: 0x08, transactional: 0x10, control: 0x20 } as const;
export const Codec = { none: 0, gzip: 1, snappy: 2, lz4: 3, zstd: 4 } as const;

const TWO_TO_32 = 2 ** 32;

/** Exact up to 2^53, which no offset, producer id or real timestamp reaches. */
export function readInt64(bytes: Buffer, position: number): number {
  return readInt32(bytes, position) * TWO_TO_32 + readUint32(bytes, position + 4);
}

/** Saturates, because the largest 64-bit values round up when they are read as numbers. */
export function writeInt64(bytes: Buffer, value: number, position: number): void {
  const high = Math.floor(value / TWO_TO_32);
  const overflows = high > 0x7fffffff;
  writeInt32(bytes, overflows ? 0x7fffffff : Math.max(high, -0x80000000), position);
  writeUint32(bytes, overflows ? 0xffffffff : value - high * TWO_TO_32, position + 4);
}

export function baseOffsetOf(batch: Buffer): number {
  return readInt64(batch, BatchField.baseOffset);
}

/** How many offsets the batch spans, which compaction can make more than its number of records. */
export function offsetSpanOf(batch: Buffer): number {
  return readInt32(batch, BatchField.lastOffsetDelta) + 1;
}

/** The offset after the batch's last. */
export function endOffsetOf(batch: Buffer): number {
  return baseOffsetOf(batch) + offsetSpanOf(batch);
}

export function leaderEpochOf(batch: Buffer): number {
  return readInt32(batch, BatchField.leaderEpoch);
}

export function attributesOf(batch: Buffer): number {
  return readUint16(batch, BatchField.attributes);
}

export function codecOf(batch: Buffer): number {
  return attributesOf(batch) & BatchAttribute.codecMask;
}

export function maxTimestampOf(batch: Buffer): number {
  return readInt64(batch, BatchField.maxTimestamp);
}

export function producerIdOf(batch: Buffer): number {
  return readInt64(batch, BatchField.producerId);
}

export function recordCountOf(batch: Buffer): number {
  return readInt32(batch, BatchField.recordCount);
}

/** Both fields lie before the checksummed part, so stamping them costs no new checksum. */
export function stampBatch(batch: Buffer, baseOffset: number, epoch: number): void {
  writeInt64(batch, baseOffset, BatchField.baseOffset);
  writeInt32(batch, epoch, BatchField.leaderEpoch);
}
