import type { NewRecord } from '../../../storage/records/record.ts';
import { MAX_MESSAGES_PER_BATCH } from '../limits.ts';
import { Refusal } from '../wire/errors.ts';
import { type Content, unpackBatch } from '../wire/frames.ts';
import type { MessageMetadata, SingleMessageMetadata } from '../wire/structures.ts';
import { type ChunkDetails, DETAILS_HEADER, Details, isBatchSize, isValidChunk } from './details.ts';

export interface Placement {
  /** See `originOf`. */
  readonly origin: number;
  readonly timestampMs: number;
  /** Set if the producer is deduplicated. */
  readonly reachedSequenceId?: bigint;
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

function recordOf(
  outer: MessageMetadata,
  own: MessageMetadata | SingleMessageMetadata,
  payload: Buffer,
  placement: Placement,
  part: Pick<Details, 'batchIndex' | 'batch' | 'chunk'>,
): NewRecord {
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
    reachedSequenceId: part.batchIndex ? undefined : placement.reachedSequenceId,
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

/** The records of one SEND, which are stored as one batch. Its payload has been decompressed, unless it is a chunk. */
export function toRecords({ metadata, payload }: Content, placement: Placement): NewRecord[] {
  if (isChunk(metadata)) return [recordOf(metadata, metadata, payload, placement, { chunk: chunkOf(metadata) })];
  const size = metadata.numMessagesInBatch;
  if (size === undefined) return [recordOf(metadata, metadata, payload, placement, {})];
  if (!isBatchSize(size)) {
    throw new Refusal('NotAllowedError', `a batch has from 1 to ${MAX_MESSAGES_PER_BATCH} messages, not ${size}`);
  }
  const batch = { ...metadata, size };
  return unpackBatch(payload, size).map((single, batchIndex) =>
    recordOf(metadata, single.metadata, single.payload, placement, {
      batchIndex,
      batch: batchIndex === 0 ? batch : undefined,
    }),
  );
}
