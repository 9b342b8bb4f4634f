import {
  BATCH_HEADER_BYTES,
  BATCH_LENGTH_OVERHEAD_BYTES,
  BATCH_MAGIC,
  BatchAttribute,
  BatchField,
  Codec,
  NO_PRODUCER_ID,
  NO_TIMESTAMP,
  writeInt64,
} from './batch.ts';
import { checksumOf, writeChecksum } from './batch-checksum.ts';
import { type BatchHeader, parseBatchHeader } from './batch-header.ts';
import { decompressRecords } from './compression/decompress.ts';
import { InvalidBatchError } from './invalid-batch-error.ts';
import { NULL_LENGTH, RecordScanner } from './record-scanner.ts';

export const DEFAULT_MAX_DECOMPRESSED_BYTES = 64 * 1024 * 1024;
/** A batch is checked in one go and read into an object for each record and header, however few bytes those take. */
const MAX_RECORDS_PER_BATCH = 1_000_000;
const MAX_HEADERS_PER_BATCH = 4_000_000;

export interface BatchRules {
  /** By default `DEFAULT_MAX_DECOMPRESSED_BYTES`, and never more than `MAX_DECOMPRESSED_BYTES`. */
  readonly maxDecompressedBytes?: number;
  /** Compaction needs a key on every record. */
  readonly requireKeys?: boolean;
  /** Stamps the batch with this time, which then stands for the timestamp of each of its records. */
  readonly logAppendTimeMs?: number;
  /** The latest timestamp that a record may have. It does not apply with `logAppendTimeMs`. */
  readonly maxTimestampMs?: number;
}

function invalid(message: string): InvalidBatchError {
  return new InvalidBatchError('invalid', message);
}

function tooMany(items: string, limit: number): InvalidBatchError {
  return new InvalidBatchError('too-large', `the batch has more than ${limit} ${items}`);
}

/** Older formats keep their magic in the same place but have shorter headers, so it is checked before the length. */
function checkMagic(batch: Buffer): void {
  const magic = batch[BatchField.magic];
  if (magic === undefined || magic === BATCH_MAGIC) return;
  throw new InvalidBatchError(
    'unsupported-magic',
    `the batch has format ${magic}, and only ${BATCH_MAGIC} is accepted`,
  );
}

function checkIntegrity(batch: Buffer, header: BatchHeader): void {
  const claimedBytes = header.length + BATCH_LENGTH_OVERHEAD_BYTES;
  if (claimedBytes < BATCH_HEADER_BYTES || claimedBytes > batch.length) {
    throw new InvalidBatchError('corrupt', `the batch claims ${claimedBytes} bytes and has ${batch.length}`);
  }
  if (claimedBytes < batch.length) {
    throw invalid(`${batch.length - claimedBytes} bytes follow the batch, and exactly one batch is allowed`);
  }
  if (checksumOf(batch) !== header.checksum) throw new InvalidBatchError('corrupt', 'the batch fails its checksum');
}

function checkAttributes({ attributes }: BatchHeader, rules: BatchRules): void {
  const codec = attributes & BatchAttribute.codecMask;
  if (codec > Codec.zstd) throw new InvalidBatchError('unsupported-codec', `there is no codec ${codec}`);
  if (attributes & BatchAttribute.control) throw invalid('clients may not write control batches');
  // As in Kafka, the mark is refused only where it would be believed. Elsewhere it is cleared.
  if (attributes & BatchAttribute.logAppendTime && rules.logAppendTimeMs !== undefined) {
    throw new InvalidBatchError('timestamp', 'only the broker may mark a batch with log-append time');
  }
}

function checkOffsets({ baseOffset, lastOffsetDelta, recordCount }: BatchHeader): void {
  if (baseOffset !== 0n) throw invalid(`the batch's base offset is ${baseOffset}, not 0`);
  if (recordCount < 1) throw invalid(`the batch counts ${recordCount} records, and needs at least one`);
  if (lastOffsetDelta !== recordCount - 1) {
    throw invalid(`the batch counts ${recordCount} records but spans ${lastOffsetDelta + 1} offsets`);
  }
  if (recordCount > MAX_RECORDS_PER_BATCH) throw tooMany('records', MAX_RECORDS_PER_BATCH);
}

function checkProducer({ attributes, producerId, producerEpoch, baseSequence }: BatchHeader): void {
  const id = Number(producerId);
  // Without an id the epoch and sequence mean nothing, and clients fill them differently.
  if (id === NO_PRODUCER_ID) {
    if (attributes & BatchAttribute.transactional) throw invalid('a transactional batch needs a producer id');
    return;
  }
  if (id < 0 || !Number.isSafeInteger(id)) throw invalid(`the producer id ${producerId} is out of range`);
  if (producerEpoch < 0) throw invalid(`producer ${id} sent the negative epoch ${producerEpoch}`);
  if (baseSequence < 0) throw invalid(`producer ${id} sent the negative sequence ${baseSequence}`);
}

/** The scanner stands after the record's timestamp. Returns the number of its headers. */
function checkRecord(scanner: RecordScanner, index: number, requireKey: boolean, headersLeft: number): number {
  const offsetDelta = scanner.varint();
  if (offsetDelta !== index) throw invalid(`record ${index} has the offset delta ${offsetDelta}`);
  if (scanner.skipField() === NULL_LENGTH && requireKey) {
    throw invalid(`record ${index} has no key, which a compacted topic needs`);
  }
  scanner.skipField();
  const headerCount = scanner.varint();
  if (headerCount < 0) throw invalid(`record ${index} counts ${headerCount} headers`);
  if (headerCount > headersLeft) throw tooMany('headers', MAX_HEADERS_PER_BATCH);
  for (let left = headerCount; left > 0; left--) {
    if (scanner.skipField() === NULL_LENGTH) throw invalid(`record ${index} has a header with no name`);
    scanner.skipField();
  }
  if (scanner.position < scanner.end) throw invalid(`record ${index} is longer than its fields`);
  return headerCount;
}

/** Returns the records' largest timestamp. */
function checkRecords(records: Buffer, start: number, header: BatchHeader, requireKeys: boolean): number {
  const scanner = new RecordScanner(records, start, records.length);
  const { recordCount } = header;
  let largestDeltaMs = Number.NEGATIVE_INFINITY;
  let headersLeft = MAX_HEADERS_PER_BATCH;
  for (let index = 0; index < recordCount; index++) {
    if (scanner.position === records.length) throw invalid(`the batch counts ${recordCount} records and has ${index}`);
    scanner.enterRecord();
    largestDeltaMs = Math.max(largestDeltaMs, scanner.varlong());
    headersLeft -= checkRecord(scanner, index, requireKeys, headersLeft);
  }
  if (scanner.position < records.length) throw invalid(`the batch has more than the ${recordCount} records it counts`);
  return Math.max(Number(header.baseTimestamp) + largestDeltaMs, NO_TIMESTAMP);
}

function settleTimestamp(batch: Buffer, header: BatchHeader, largestMs: number, rules: BatchRules): void {
  const { logAppendTimeMs, maxTimestampMs = Number.POSITIVE_INFINITY } = rules;
  if (logAppendTimeMs !== undefined) {
    batch.writeUInt16BE(header.attributes | BatchAttribute.logAppendTime, BatchField.attributes);
  } else if (largestMs > maxTimestampMs) {
    const message = `a record's timestamp ${largestMs} is after the latest allowed, ${maxTimestampMs}`;
    throw new InvalidBatchError('timestamp', message);
  } else if (header.attributes & BatchAttribute.logAppendTime) {
    batch.writeUInt16BE(header.attributes & ~BatchAttribute.logAppendTime, BatchField.attributes);
  } else if (largestMs === Number(header.maxTimestamp)) {
    return;
  }
  // Some clients get the largest timestamp wrong, and retention and lookups by time rely on it.
  writeInt64(batch, logAppendTimeMs ?? largestMs, BatchField.maxTimestamp);
  writeChecksum(batch);
}

/**
 * Checks one batch from a client, and fails with an `InvalidBatchError`. The bytes stay as they were sent, except that
 * a wrong largest timestamp is corrected, or log-append time stamped or cleared, in place.
 *
 * Only a compressed batch with a sound header gives a promise. All others are accepted or refused before this returns.
 */
export function validateBatch(batch: Buffer, rules: BatchRules): void | Promise<void> {
  checkMagic(batch);
  const header = parseBatchHeader(batch);
  checkIntegrity(batch, header);
  checkAttributes(header, rules);
  checkOffsets(header);
  checkProducer(header);
  const finish = (records: Buffer, start: number): void =>
    settleTimestamp(batch, header, checkRecords(records, start, header, rules.requireKeys === true), rules);
  if ((header.attributes & BatchAttribute.codecMask) === Codec.none) return finish(batch, BATCH_HEADER_BYTES);
  const maxBytes = rules.maxDecompressedBytes ?? DEFAULT_MAX_DECOMPRESSED_BYTES;
  return decompressRecords(batch, maxBytes).then((records) => finish(records, 0));
}
