import type { CheckedAhead } from './ahead/check.ts';
import {
  attributesOf,
  BATCH_HEADER_BYTES,
  BATCH_LENGTH_OVERHEAD_BYTES,
  BATCH_MAGIC,
  BatchAttribute,
  BatchField,
  baseOffsetOf,
  Codec,
  maxTimestampOf,
  NO_PRODUCER_ID,
  NO_TIMESTAMP,
  offsetSpanOf,
  producerIdOf,
  readInt64,
  recordCountOf,
  writeInt64,
} from './batch.ts';
import { checksumOf, writeChecksum } from './batch-checksum.ts';
import { MAX_PEEK_BYTES } from './compression/decompressor.ts';
import { inspectRecords } from './compression/peek.ts';
import { InvalidBatchError, invalid, tooMany } from './invalid-batch-error.ts';
import { checkRecords } from './record-validation.ts';

export const DEFAULT_MAX_DECOMPRESSED_BYTES = 64 * 1024 * 1024;
/** A batch is checked in one go and read into an object for each record, however few bytes that takes. */
export const MAX_RECORDS_PER_BATCH = 1_000_000;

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

/** Older formats keep their magic in the same place but have shorter headers, so it is checked before the length. */
function checkMagic(batch: Buffer): void {
  const magic = batch[BatchField.magic];
  if (magic === undefined || magic === BATCH_MAGIC) return;
  throw new InvalidBatchError(
    'unsupported-magic',
    `the batch has format ${magic}, and only ${BATCH_MAGIC} is accepted`,
  );
}

function checkIntegrity(batch: Buffer): void {
  if (batch.length < BATCH_HEADER_BYTES) {
    throw new InvalidBatchError('corrupt', `${batch.length} bytes are too few for a batch's header`);
  }
  const claimedBytes = batch.readInt32BE(BatchField.length) + BATCH_LENGTH_OVERHEAD_BYTES;
  if (claimedBytes < BATCH_HEADER_BYTES || claimedBytes > batch.length) {
    throw new InvalidBatchError('corrupt', `the batch claims ${claimedBytes} bytes and has ${batch.length}`);
  }
  if (claimedBytes < batch.length) {
    throw invalid(`${batch.length - claimedBytes} bytes follow the batch, and exactly one batch is allowed`);
  }
  if (checksumOf(batch) !== batch.readUInt32BE(BatchField.checksum)) {
    throw new InvalidBatchError('corrupt', 'the batch fails its checksum');
  }
}

function checkAttributes(attributes: number, rules: BatchRules): void {
  const codec = attributes & BatchAttribute.codecMask;
  if (codec > Codec.zstd) throw new InvalidBatchError('unsupported-codec', `there is no codec ${codec}`);
  if (attributes & BatchAttribute.control) throw invalid('clients may not write control batches');
  // As in Kafka, the mark is refused only where it would be believed. Elsewhere it is cleared.
  if (attributes & BatchAttribute.logAppendTime && rules.logAppendTimeMs !== undefined) {
    throw new InvalidBatchError('timestamp', 'only the broker may mark a batch with log-append time');
  }
}

function checkOffsets(batch: Buffer): void {
  if (baseOffsetOf(batch) !== 0) {
    throw invalid(`the batch's base offset is ${batch.readBigInt64BE(BatchField.baseOffset)}, not 0`);
  }
  const recordCount = recordCountOf(batch);
  if (recordCount < 1) throw invalid(`the batch counts ${recordCount} records, and needs at least one`);
  if (offsetSpanOf(batch) !== recordCount) {
    throw invalid(`the batch counts ${recordCount} records but spans ${offsetSpanOf(batch)} offsets`);
  }
  if (recordCount > MAX_RECORDS_PER_BATCH) throw tooMany('records', MAX_RECORDS_PER_BATCH);
}

function checkProducer(batch: Buffer, attributes: number): void {
  const id = producerIdOf(batch);
  // Without an id the epoch and sequence mean nothing, and clients fill them differently.
  if (id === NO_PRODUCER_ID) {
    if (attributes & BatchAttribute.transactional) throw invalid('a transactional batch needs a producer id');
    return;
  }
  if (id < 0 || !Number.isSafeInteger(id)) {
    throw invalid(`the producer id ${batch.readBigInt64BE(BatchField.producerId)} is out of range`);
  }
  const producerEpoch = batch.readInt16BE(BatchField.producerEpoch);
  const baseSequence = batch.readInt32BE(BatchField.baseSequence);
  if (producerEpoch < 0) throw invalid(`producer ${id} sent the negative epoch ${producerEpoch}`);
  if (baseSequence < 0) throw invalid(`producer ${id} sent the negative sequence ${baseSequence}`);
}

function settleTimestamp(batch: Buffer, largestDeltaMs: number, rules: BatchRules): void {
  const largestMs = Math.max(readInt64(batch, BatchField.baseTimestamp) + largestDeltaMs, NO_TIMESTAMP);
  const attributes = attributesOf(batch);
  const { logAppendTimeMs, maxTimestampMs = Number.POSITIVE_INFINITY } = rules;
  if (logAppendTimeMs !== undefined) {
    batch.writeUInt16BE(attributes | BatchAttribute.logAppendTime, BatchField.attributes);
  } else if (largestMs > maxTimestampMs) {
    const message = `a record's timestamp ${largestMs} is after the latest allowed, ${maxTimestampMs}`;
    throw new InvalidBatchError('timestamp', message);
  } else if (attributes & BatchAttribute.logAppendTime) {
    batch.writeUInt16BE(attributes & ~BatchAttribute.logAppendTime, BatchField.attributes);
  } else if (largestMs === maxTimestampOf(batch)) {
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
 * Only a compressed batch with a sound header gives a promise, and not even that one if `ahead` vouches for its records.
 * All others are accepted or refused before this returns.
 */
export function validateBatch(batch: Buffer, rules: BatchRules, ahead?: CheckedAhead): void | Promise<void> {
  checkMagic(batch);
  checkIntegrity(batch);
  const attributes = attributesOf(batch);
  checkAttributes(attributes, rules);
  checkOffsets(batch);
  checkProducer(batch, attributes);
  const { requireKeys = false, maxDecompressedBytes = DEFAULT_MAX_DECOMPRESSED_BYTES } = rules;
  if ((attributes & BatchAttribute.codecMask) === Codec.none) {
    return settleTimestamp(batch, checkRecords(batch, BATCH_HEADER_BYTES, recordCountOf(batch), requireKeys), rules);
  }
  const applies = ahead?.batch === batch && ahead.requireKeys === requireKeys && maxDecompressedBytes >= MAX_PEEK_BYTES;
  if (applies && ahead.largestDeltaMs !== undefined) return settleTimestamp(batch, ahead.largestDeltaMs, rules);
  return validateCompressed(batch, rules);
}

function validateCompressed(batch: Buffer, rules: BatchRules): Promise<void> {
  return inspectRecords(batch, rules.maxDecompressedBytes ?? DEFAULT_MAX_DECOMPRESSED_BYTES, (records) =>
    settleTimestamp(batch, checkRecords(records, 0, recordCountOf(batch), rules.requireKeys === true), rules),
  );
}
