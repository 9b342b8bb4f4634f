import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  attributesOf,
  BATCH_HEADER_BYTES,
  BATCH_LENGTH_OVERHEAD_BYTES,
  BatchAttribute,
  BatchField,
  baseOffsetOf,
  Codec,
  codecOf,
  NO_TIMESTAMP,
  readInt64,
  recordCountOf,
  writeInt64,
} from './batch.ts';
import { writeChecksum } from './batch-checksum.ts';
import { compressRecords } from './compression/compress.ts';
import { decompressRecords } from './compression/decompress.ts';
import { NULL_LENGTH, RecordScanner } from './record-scanner.ts';

/** A fraction of a millisecond's worth of looking up keys. */
const RECORDS_PER_TURN = 256;

/** What decides whether a record outlives compaction. */
export interface KeyedRecord {
  readonly offset: number;
  readonly key: Buffer | null;
  readonly isTombstone: boolean;
}

interface PlacedRecord extends KeyedRecord {
  readonly timestampDeltaMs: number;
  /** Where its bytes lie in the records section. */
  readonly start: number;
  readonly end: number;
}

async function sectionOf(batch: Buffer): Promise<Buffer> {
  return codecOf(batch) === Codec.none ? batch.subarray(BATCH_HEADER_BYTES) : decompressRecords(batch);
}

async function walk(batch: Buffer, section: Buffer, visit: (record: PlacedRecord) => void): Promise<void> {
  const scanner = new RecordScanner(section, 0, section.length);
  const baseOffset = baseOffsetOf(batch);
  for (let left = recordCountOf(batch); left > 0; left--) {
    if (left % RECORDS_PER_TURN === 0) await nextTurn();
    const start = scanner.position;
    scanner.enterRecord();
    const timestampDeltaMs = scanner.varlong();
    const offset = baseOffset + scanner.varint();
    const key = scanner.field();
    visit({ offset, key, isTombstone: scanner.varint() === NULL_LENGTH, timestampDeltaMs, start, end: scanner.end });
    scanner.position = scanner.end;
  }
}

/** Visits a batch's records in order, holding none of them, and gives up the turn within a large batch. */
export async function forEachRecord(batch: Buffer, visit: (record: KeyedRecord) => void): Promise<void> {
  await walk(batch, await sectionOf(batch), visit);
}

/** Puts `section`, which is not compressed yet, after a copy of `header`. */
async function assemble(header: Buffer, section: Buffer, codec: number): Promise<Buffer> {
  const batch = Buffer.concat([header, codec === Codec.none ? section : await compressRecords(section, codec)]);
  batch.writeInt32BE(batch.length - BATCH_LENGTH_OVERHEAD_BYTES, BatchField.length);
  batch.writeUInt16BE((attributesOf(header) & ~BatchAttribute.codecMask) | codec, BatchField.attributes);
  writeChecksum(batch);
  return batch;
}

/** The same valid batch in another codec, or `batch` itself if it has that codec. */
export async function recompress(batch: Buffer, codec: number): Promise<Buffer> {
  if (codecOf(batch) === codec) return batch;
  return assemble(batch.subarray(0, BATCH_HEADER_BYTES), await sectionOf(batch), codec);
}

/**
 * The batch with only the records that `keep` picks, each byte for byte, or `batch` itself if that is all of them. It
 * spans the same offsets and keeps its producer, attributes and codec. With no record left it has no codec, since some
 * clients fail to decompress nothing, and no timestamp for a lookup by time to find.
 */
export async function filterBatch(batch: Buffer, keep: (record: KeyedRecord) => boolean): Promise<Buffer> {
  const section = await sectionOf(batch);
  const kept = Buffer.allocUnsafe(section.length);
  let keptBytes = 0;
  let keptCount = 0;
  let largestDeltaMs = Number.NEGATIVE_INFINITY;
  await walk(batch, section, (record) => {
    if (!keep(record)) return;
    keptBytes += section.copy(kept, keptBytes, record.start, record.end);
    keptCount++;
    largestDeltaMs = Math.max(largestDeltaMs, record.timestampDeltaMs);
  });
  if (keptCount === recordCountOf(batch)) return batch;
  if (keptCount === 0) return emptyBatch(batch);

  const header = Buffer.from(batch.subarray(0, BATCH_HEADER_BYTES));
  header.writeInt32BE(keptCount, BatchField.recordCount);
  if (!(attributesOf(batch) & BatchAttribute.logAppendTime)) {
    const largestMs = readInt64(batch, BatchField.baseTimestamp) + largestDeltaMs;
    writeInt64(header, Math.max(largestMs, NO_TIMESTAMP), BatchField.maxTimestamp);
  }
  return assemble(header, kept.subarray(0, keptBytes), codecOf(batch));
}

/** What `filterBatch` gives when nothing is kept, without reading the records. */
export function emptyBatch(batch: Buffer): Promise<Buffer> {
  const header = Buffer.from(batch.subarray(0, BATCH_HEADER_BYTES));
  header.writeInt32BE(0, BatchField.recordCount);
  writeInt64(header, NO_TIMESTAMP, BatchField.maxTimestamp);
  return assemble(header, Buffer.alloc(0), Codec.none);
}
