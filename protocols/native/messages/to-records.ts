import { MAX_HEADERS_PER_RECORD, type NewRecord } from '../../../storage/records/record.ts';
import { MAX_INFLATED_BYTES, MAX_MESSAGES_PER_BATCH } from '../limits.ts';
import { Refusal } from '../wire/errors.ts';
import { type Content, unpackBatch } from '../wire/frames.ts';
import type { MessageMetadata, SingleMessageMetadata } from '../wire/structures.ts';
import { type ChunkDetails, DETAILS_HEADER, Details, isBatchSize, isValidChunk } from './details.ts';

export interface Placement {
  /** See `originOf`. */
  readonly origin: number;
  readonly timestampMs: number;
  /** The sequence id that the producer has reached so far. Set if this SEND is to record the next, for deduplication. */
  readonly previousSequenceId?: bigint;
}

export interface SentRecords {
  readonly records: NewRecord[];
  /** The highest of the messages' sequence ids. */
  readonly sequenceId: bigint;
}

export const isChunk = (metadata: MessageMetadata): boolean => (metadata.numChunks ?? 1) > 1;

function chunkOf(metadata: MessageMetadata): ChunkDetails {
  const { uuid = '', chunkId: id = 0, numChunks: count = 0, totalChunkedSize: totalBytes = -1 } = metadata;
  const { compression, uncompressedSize } = metadata;
  const chunk = { uuid, id, count, totalBytes, compression, uncompressedSize };
  if (!isValidChunk(chunk) || metadata.numMessagesInBatch !== undefined) {
    throw new Refusal('NotAllowedError', "the chunk's number, count, size or codec is not valid");
  }
  return chunk;
}

/** The details take one of a record's headers. */
function checkProperties({ properties }: MessageMetadata | SingleMessageMetadata): void {
  if (!properties || properties.length < MAX_HEADERS_PER_RECORD) return;
  throw new Refusal('NotAllowedError', `a message has fewer than ${MAX_HEADERS_PER_RECORD} properties`);
}

function recordOf(
  outer: MessageMetadata,
  own: MessageMetadata | SingleMessageMetadata,
  payload: Buffer,
  placement: Placement,
  part: Pick<Details, 'batchIndex' | 'batch' | 'chunk' | 'reachedSequenceId'>,
): NewRecord {
  checkProperties(own);
  const sentKey = own.partitionKey;
  const base64 = own.partitionKeyIsBase64 ? sentKey?.toString('latin1') : undefined;
  const key = base64 === undefined ? (sentKey ?? null) : Buffer.from(base64, 'base64');
  const details = Details.encode({
    origin: placement.origin,
    producerName: outer.producerName,
    sequenceId: own.sequenceId,
    batchIndex: part.batchIndex,
    batch: part.batch,
    eventTime: own.eventTime,
    orderingKey: own.orderingKey,
    keyWasBase64: base64 !== undefined || undefined,
    keyText: base64 !== undefined && key?.toString('base64') !== base64 ? sentKey : undefined,
    nullPartitionKey: own.nullPartitionKey || undefined,
    schemaVersion: outer.schemaVersion,
    deliverAtTime: outer.deliverAtTime,
    publishTime: outer.publishTime === placement.timestampMs ? undefined : outer.publishTime,
    chunk: part.chunk,
    reachedSequenceId: part.reachedSequenceId,
    previousSequenceId: part.reachedSequenceId === undefined ? undefined : placement.previousSequenceId,
    replicatedFrom: outer.replicatedFrom,
    replicateTo: outer.replicateTo,
  });
  return {
    timestampMs: placement.timestampMs,
    key,
    value: own.nullValue && payload.length === 0 ? null : payload,
    headers: [{ name: DETAILS_HEADER, value: details }, ...(own.properties ?? [])],
  };
}

/** Each record repeats these, since compaction may leave it alone. So a small SEND could make a huge batch. */
function checkRepeatedDetails(metadata: MessageMetadata, size: number): void {
  const { producerName, schemaVersion, replicatedFrom, replicateTo } = metadata;
  const repeated = Details.encode({ origin: 0, producerName, schemaVersion, replicatedFrom, replicateTo });
  if (repeated.length * size > MAX_INFLATED_BYTES) {
    throw new Refusal(
      'NotAllowedError',
      `the batch's metadata would take more than ${MAX_INFLATED_BYTES} bytes when stored`,
    );
  }
}

const higher = (a: bigint, b: bigint | undefined): bigint => (b !== undefined && b > a ? b : a);

/** The records of one SEND, which are stored as one batch. Its payload has been decompressed, unless it is a chunk. */
export function toRecords({ metadata, payload }: Content, placement: Placement): SentRecords {
  const size = metadata.numMessagesInBatch;
  const mark = (sequenceId: bigint) => (placement.previousSequenceId === undefined ? undefined : sequenceId);
  if (size === undefined || isChunk(metadata)) {
    const { sequenceId } = metadata;
    const part = { chunk: isChunk(metadata) ? chunkOf(metadata) : undefined, reachedSequenceId: mark(sequenceId) };
    return { records: [recordOf(metadata, metadata, payload, placement, part)], sequenceId };
  }
  if (!isBatchSize(size)) {
    throw new Refusal('NotAllowedError', `a batch has from 1 to ${MAX_MESSAGES_PER_BATCH} messages, not ${size}`);
  }
  checkProperties(metadata);
  checkRepeatedDetails(metadata, size);
  const singles = unpackBatch(payload, size);
  let sequenceId = higher(metadata.sequenceId, metadata.highestSequenceId);
  for (const single of singles) sequenceId = higher(sequenceId, single.metadata.sequenceId);
  const first = { batchIndex: 0, batch: { ...metadata, size }, reachedSequenceId: mark(sequenceId) };
  const records = singles.map((single, batchIndex) =>
    recordOf(metadata, single.metadata, single.payload, placement, batchIndex === 0 ? first : { batchIndex }),
  );
  return { records, sequenceId };
}
