// Just enough of Kafka's protocol for one topic. It shares no code with the broker, so that neither hides the other's bug.
import { randomBytes } from 'node:crypto';
import { crc32c } from '@node-rs/crc32';
import { int8, int16, int32, int64, range, readCounter, sized } from './bytes.ts';
import { RawConnection } from './raw-connection.ts';

/** The Java producer's default `batch.size`. */
export const BATCH_BYTES = 16 * 1024;
const BATCH_HEADER_BYTES = 61;
/** The Java consumer's default `max.partition.fetch.bytes`. */
const PARTITION_FETCH_BYTES = 1024 * 1024;
const FETCH_BYTES = 4 * PARTITION_FETCH_BYTES;
export const MAX_FETCH_RESPONSE_BYTES = 2 * FETCH_BYTES;
const PRODUCE = { key: 0, version: 7 };
const FETCH = { key: 1, version: 4 };
const ACKS_ALL = -1;
const PRODUCE_TIMEOUT_MS = 30_000;

/** A broker stamps the fields before the checksum, and must keep the rest. */
export const BatchField = { baseOffset: 0, length: 8, checksum: 17, lastOffsetDelta: 23, recordCount: 57 } as const;

export interface PartitionBatch {
  partition: number;
  batch: Buffer;
}

export interface ProduceResult {
  partition: number;
  errorCode: number;
  baseOffset: number;
}

export interface FetchResult {
  partition: number;
  errorCode: number;
  highWatermark: number;
  records: Buffer;
}

/** `onResponse` gets each response from its correlation id on. */
export function connectKafka(endpoint: string, maxBytes: number, onResponse: (body: Buffer) => void): RawConnection {
  return new RawConnection(endpoint, maxBytes, (bytes) => {
    let position = 0;
    while (position + 4 <= bytes.length) {
      const end = position + 4 + bytes.readUInt32BE(position);
      if (end > bytes.length) break;
      onResponse(bytes.subarray(position + 4, end));
      position = end;
    }
    return position;
  });
}

function varint(value: number): Buffer {
  const bytes: number[] = [];
  let rest = (value << 1) ^ (value >> 31);
  for (; rest > 0x7f; rest >>>= 7) bytes.push((rest & 0x7f) | 0x80);
  return Buffer.from([...bytes, rest]);
}

/** No headers. */
function encodeRecord(offsetDelta: number, value: Buffer, key?: Buffer): Buffer {
  const keyField = key ? [varint(key.length), key] : [varint(-1)];
  const fields = [int8(0), varint(0), varint(offsetDelta), ...keyField, varint(value.length), value, varint(0)];
  const body = Buffer.concat(fields);
  return Buffer.concat([varint(body.length), body]);
}

export function recordsPerBatch(messageBytes: number): number {
  const largestRecordBytes = encodeRecord(BATCH_BYTES, Buffer.alloc(messageBytes)).length;
  return Math.max(1, Math.floor((BATCH_BYTES - BATCH_HEADER_BYTES) / largestRecordBytes));
}

export interface Codec {
  id: number;
  compress(records: Buffer): Buffer;
}

export const NO_CODEC: Codec = { id: 0, compress: (records) => records };

/** An uncompressed batch of random values. */
export function randomBatch(messageBytes: number, recordCount: number): Buffer {
  const values = randomBytes(messageBytes * recordCount);
  const value = (index: number): Buffer => values.subarray(index * messageBytes, (index + 1) * messageBytes);
  return encodeBatch(range(recordCount).map(value), NO_CODEC);
}

/** A batch from a producer with no id. */
export function encodeBatch(values: Buffer[], codec: Codec, keys: Buffer[] = []): Buffer {
  const recordCount = values.length;
  const [attributes, lastOffsetDelta, timestamp] = [int16(codec.id), int32(recordCount - 1), int64(Date.now())];
  const noProducer = [int64(-1), int16(-1), int32(-1)];
  const records = Buffer.concat(values.map((value, index) => encodeRecord(index, value, keys[index])));
  const header = [attributes, lastOffsetDelta, timestamp, timestamp, ...noProducer, int32(recordCount)];
  const checked = Buffer.concat([...header, codec.compress(records)]);
  const [baseOffset, leaderEpoch, magic] = [int64(0), int32(-1), int8(2)];
  return Buffer.concat([baseOffset, sized(leaderEpoch, magic, int32(crc32c(checked) | 0), checked)]);
}

export function text(value: string): Buffer {
  return Buffer.concat([int16(Buffer.byteLength(value)), Buffer.from(value)]);
}

export function request(api: { key: number; version: number }, correlationId: number, body: Buffer[]): Buffer {
  return sized(int16(api.key), int16(api.version), int32(correlationId), text('bench'), ...body);
}

export function produceRequest(correlationId: number, topic: string, batches: PartitionBatch[]): Buffer {
  const noTransaction = int16(-1);
  const partitions = batches.flatMap(({ partition, batch }) => [int32(partition), sized(batch)]);
  const topics = [int32(1), text(topic), int32(batches.length), ...partitions];
  return request(PRODUCE, correlationId, [noTransaction, int16(ACKS_ALL), int32(PRODUCE_TIMEOUT_MS), ...topics]);
}

export function parseProduceResponse(response: Buffer): ProduceResult[] {
  const resultBytes = 30;
  const countAt = 10 + response.readInt16BE(8);
  return range(response.readInt32BE(countAt)).map((index) => {
    const position = countAt + 4 + index * resultBytes;
    return {
      partition: response.readInt32BE(position),
      errorCode: response.readInt16BE(position + 4),
      baseOffset: readCounter(response, position + 6),
    };
  });
}

/** `offsets` is keyed by partition. The broker waits up to `waitMs` for a first byte. */
export function fetchRequest(topic: string, offsets: ReadonlyMap<number, number>, waitMs = 0): Buffer {
  const [consumer, maxWaitMs, minBytes, readUncommitted] = [int32(-1), int32(waitMs), int32(1), int8(0)];
  const partitions = [...offsets].flatMap(([index, offset]) => [
    int32(index),
    int64(offset),
    int32(PARTITION_FETCH_BYTES),
  ]);
  const topics = [int32(1), text(topic), int32(offsets.size), ...partitions];
  return request(FETCH, 0, [consumer, maxWaitMs, minBytes, int32(FETCH_BYTES), readUncommitted, ...topics]);
}

export function parseFetchResponse(response: Buffer): FetchResult[] {
  const abortedTransactionBytes = 16;
  const countAt = 14 + response.readInt16BE(12);
  let position = countAt + 4;
  return range(response.readInt32BE(countAt)).map(() => {
    const start = position;
    const recordsAt = start + 30 + Math.max(0, response.readInt32BE(start + 22)) * abortedTransactionBytes;
    position = recordsAt + Math.max(0, response.readInt32BE(recordsAt - 4));
    return {
      partition: response.readInt32BE(start),
      errorCode: response.readInt16BE(start + 4),
      highWatermark: readCounter(response, start + 6),
      records: response.subarray(recordsAt, position),
    };
  });
}

/** After a change to its records. */
export function resealBatch(batch: Buffer): void {
  batch.writeUInt32BE(crc32c(batch.subarray(BatchField.checksum + 4)), BatchField.checksum);
}

export function isSealed(batch: Buffer): boolean {
  return batch.readUInt32BE(BatchField.checksum) === crc32c(batch.subarray(BatchField.checksum + 4));
}

/** Where a record's value ends, in an uncompressed batch of up to 64 records that are alike and have no headers. */
export function valueEnd(batch: Buffer, index: number): number {
  const recordBytes = (batch.length - BATCH_HEADER_BYTES) / batch.readInt32BE(BatchField.recordCount);
  return BATCH_HEADER_BYTES + recordBytes * (index + 1) - 1;
}

/** A fetch may end in part of a batch, which is left out. */
export function* wholeBatches(records: Buffer): Generator<Buffer> {
  const prefixBytes = BatchField.length + 4;
  for (let position = 0; position + prefixBytes <= records.length; ) {
    const end = position + prefixBytes + records.readUInt32BE(position + BatchField.length);
    if (end > records.length) return;
    yield records.subarray(position, end);
    position = end;
  }
}
