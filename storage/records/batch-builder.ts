import { ByteArea } from '../byte-span.ts';
import { BATCH_HEADER_BYTES, BATCH_LENGTH_OVERHEAD_BYTES, BATCH_MAGIC, BatchField, writeInt64 } from './batch.ts';
import { writeChecksum } from './batch-checksum.ts';
import { type NewRecord, SelfWritingRecord } from './record.ts';
import { varintBytes, writeVarint } from './varint.ts';

const NULL_LENGTH = -1;
const MAX_CACHED_NAMES = 1024;
const MAX_CACHED_NAME_LENGTH = 256;
/** Up to here a loop copies faster than a call into the engine. */
const MAX_LOOP_COPY_BYTES = 24;

const encodedNames = new Map<string, Buffer>();

function encodedName(name: string): Buffer {
  const cached = encodedNames.get(name);
  if (cached !== undefined) return cached;
  if (name.length > MAX_CACHED_NAME_LENGTH) return Buffer.from(name);
  if (encodedNames.size >= MAX_CACHED_NAMES) encodedNames.clear();
  const encoded = Buffer.alloc(Buffer.byteLength(name));
  encoded.write(name);
  encodedNames.set(name, encoded);
  return encoded;
}

function lengthOf(value: NewRecord['value']): number {
  if (value === null) return NULL_LENGTH;
  if (value instanceof Uint8Array) return value.length;
  let length = 0;
  for (const part of value) length += part.length;
  return length;
}

function fieldBytes(length: number): number {
  return length === NULL_LENGTH ? 1 : varintBytes(length) + length;
}

/** The size of a record after its own length field. */
function bodyBytes(record: NewRecord, offsetDelta: number, baseTimestampMs: number): number {
  const headBytes = 1 + varintBytes(record.timestampMs - baseTimestampMs) + varintBytes(offsetDelta);
  return headBytes + (record instanceof SelfWritingRecord ? record.fieldBytes : plainFieldBytes(record));
}

function plainFieldBytes(record: NewRecord): number {
  let bytes =
    fieldBytes(lengthOf(record.key)) + fieldBytes(lengthOf(record.value)) + varintBytes(record.headers.length);
  for (const header of record.headers) {
    bytes += fieldBytes(encodedName(header.name).length) + fieldBytes(lengthOf(header.value));
  }
  return bytes;
}

function writeBytes(batch: Buffer, bytes: Buffer, position: number): number {
  const { length } = bytes;
  if (length > MAX_LOOP_COPY_BYTES) batch.set(bytes, position);
  else for (let index = 0; index < length; index++) batch[position + index] = bytes[index] as number;
  return position + length;
}

function writeField(batch: Buffer, value: NewRecord['value'], position: number): number {
  let next = writeVarint(batch, lengthOf(value), position);
  if (value === null) return next;
  if (value instanceof Uint8Array) return writeBytes(batch, value, next);
  for (const part of value) next = writeBytes(batch, part, next);
  return next;
}

function writeRecord(area: ByteArea, record: NewRecord, offsetDelta: number, baseMs: number, position: number): number {
  const batch = area.bytes;
  let next = writeVarint(batch, bodyBytes(record, offsetDelta, baseMs), position);
  batch[next++] = 0;
  next = writeVarint(batch, record.timestampMs - baseMs, next);
  next = writeVarint(batch, offsetDelta, next);
  return record instanceof SelfWritingRecord ? record.writeFields(area, next) : writePlainFields(batch, record, next);
}

function writePlainFields(batch: Buffer, record: NewRecord, position: number): number {
  let next = writeField(batch, record.key, position);
  next = writeField(batch, record.value, next);
  next = writeVarint(batch, record.headers.length, next);
  for (const header of record.headers) {
    next = writeField(batch, encodedName(header.name), next);
    next = writeField(batch, header.value, next);
  }
  return next;
}

function writeHeader(batch: Buffer, recordCount: number, baseTimestampMs: number, maxTimestampMs: number): void {
  writeInt64(batch, 0, BatchField.baseOffset);
  batch.writeInt32BE(batch.length - BATCH_LENGTH_OVERHEAD_BYTES, BatchField.length);
  batch.writeInt32BE(-1, BatchField.leaderEpoch);
  batch[BatchField.magic] = BATCH_MAGIC;
  batch.writeUInt16BE(0, BatchField.attributes);
  batch.writeInt32BE(recordCount - 1, BatchField.lastOffsetDelta);
  writeInt64(batch, baseTimestampMs, BatchField.baseTimestamp);
  writeInt64(batch, maxTimestampMs, BatchField.maxTimestamp);
  // With no producer, its id, epoch and sequence are all -1.
  for (let position = BatchField.producerId; position < BatchField.recordCount; position++) batch[position] = 0xff;
  batch.writeInt32BE(recordCount, BatchField.recordCount);
}

/**
 * Packs one or more records into an uncompressed batch with no producer, at offset 0 until a log stamps it.
 * `allocate` returns exactly so many bytes, all of which are overwritten.
 */
export function buildBatch(
  records: readonly NewRecord[],
  allocate: (bytes: number) => Buffer = Buffer.allocUnsafe,
): Buffer {
  const baseTimestampMs = records[0]?.timestampMs;
  if (baseTimestampMs === undefined) throw new RangeError('a batch needs at least one record');
  let maxTimestampMs = baseTimestampMs;
  let batchBytes = BATCH_HEADER_BYTES;
  let offsetDelta = 0;
  for (const record of records) {
    const { timestampMs } = record;
    if (!Number.isInteger(timestampMs)) throw new RangeError(`the timestamp ${timestampMs} is not a whole number`);
    if (timestampMs > maxTimestampMs) maxTimestampMs = timestampMs;
    batchBytes += fieldBytes(bodyBytes(record, offsetDelta++, baseTimestampMs));
  }
  const batch = allocate(batchBytes);
  writeHeader(batch, records.length, baseTimestampMs, maxTimestampMs);
  const area = new ByteArea(batch);
  let position = BATCH_HEADER_BYTES;
  offsetDelta = 0;
  for (const record of records) position = writeRecord(area, record, offsetDelta++, baseTimestampMs, position);
  writeChecksum(batch);
  return batch;
}
