import type { Topic } from '../../../broker/topics/topics.ts';
import { MAX_MESSAGES_PER_BATCH } from '../limits.ts';
import {
  bigLong,
  bool,
  bytes,
  fixed32,
  int32,
  long,
  message,
  optional,
  repeated,
  required,
  string,
  uint32,
  type ValueOf,
} from '../wire/protobuf.ts';
import { Compression, Property } from '../wire/structures.ts';

/** The first header of every record that a native producer wrote. It holds what a record has no slot for. */
export const DETAILS_HEADER = 'native.metadata';

/** The outer metadata of a batch, where it is not also each message's. */
const BatchDetails = message({
  size: required(1, int32),
  sequenceId: required(2, bigLong),
  highestSequenceId: optional(3, bigLong),
  partitionKey: optional(4, bytes),
  partitionKeyIsBase64: optional(5, bool),
  orderingKey: optional(6, bytes),
  properties: repeated(7, Property),
  eventTime: optional(8, bigLong),
});

/** A chunk is a slice of a payload that was compressed whole, so it is stored as it came. */
const ChunkDetails = message({
  uuid: required(1, string),
  id: required(2, int32),
  count: required(3, int32),
  totalBytes: required(4, int32),
  compression: optional(5, int32),
  uncompressedSize: optional(6, uint32),
});
export type ChunkDetails = ValueOf<typeof ChunkDetails>;

/** A stored format: a field's number never changes. */
export const Details = message({
  origin: required(1, fixed32),
  producerName: required(2, string),
  sequenceId: optional(3, bigLong),
  /** Absent if the message came alone. */
  batchIndex: optional(4, int32),
  /** On a batch's first record. */
  batch: optional(5, BatchDetails),
  eventTime: optional(6, bigLong),
  orderingKey: optional(7, bytes),
  /** The record's key is the decoded one. */
  keyWasBase64: optional(8, bool),
  /** The key as sent, where encoding the record's key would not give it back. */
  keyText: optional(9, bytes),
  nullPartitionKey: optional(10, bool),
  schemaVersion: optional(11, bytes),
  deliverAtTime: optional(12, long),
  /** Where it is not the record's timestamp. */
  publishTime: optional(13, long),
  chunk: optional(14, ChunkDetails),
  /** On the first record of a deduplicated SEND: the sequence id that storing it reaches. */
  reachedSequenceId: optional(15, bigLong),
  replicatedFrom: optional(16, string),
  replicateTo: repeated(17, string),
  /** Beside `reachedSequenceId`: the one that the producer had reached before, which shows if a SEND between was lost. */
  previousSequenceId: optional(18, bigLong),
});
export type Details = ValueOf<typeof Details>;

/**
 * Marks details as written for one partition. Kafka applications copy headers from topic to topic, and there a schema
 * version, a sequence id or a chunk's place would be false.
 */
export function originOf(topic: Topic, partition: number): number {
  return (Number.parseInt(topic.id.slice(0, 8), 16) + partition) >>> 0;
}

export const isBatchSize = (size: number): boolean => size >= 1 && size <= MAX_MESSAGES_PER_BATCH;

export function isValidChunk({ id, count, totalBytes, compression = Compression.none }: ChunkDetails): boolean {
  return id >= 0 && id < count && totalBytes >= 0 && compression >= 0 && compression <= Compression.snappy;
}

/** Undefined unless the header is well formed and belongs to this partition. Any client can write a header of that name. */
export function readDetails(header: Buffer | null | undefined, origin: number): Details | undefined {
  if (!header) return undefined;
  let details: Details;
  try {
    details = Details.decode(header);
  } catch {
    return undefined;
  }
  const { batch, batchIndex, chunk } = details;
  if (details.origin !== origin) return undefined;
  if (batchIndex !== undefined && (chunk || !isBatchSize(batchIndex + 1))) return undefined;
  if (batch && (batchIndex !== 0 || !isBatchSize(batch.size))) return undefined;
  return chunk && !isValidChunk(chunk) ? undefined : details;
}
