import {
  bigLong,
  bool,
  bytes,
  int32,
  long,
  message,
  optional,
  repeated,
  required,
  string,
  uint32,
  type ValueOf,
} from './protobuf.ts';

export const Compression = { none: 0, lz4: 1, zlib: 2, zstd: 3, snappy: 4 } as const;

export const KeyValue = message({ key: required(1, string), value: required(2, string) });

/** The value is text by the protocol, but some clients send any bytes, and those must come back as they were. */
export const Property = message({ name: required(1, string), value: required(2, bytes) });
export type Property = ValueOf<typeof Property>;

const position = {
  ledgerId: required(1, long),
  entryId: required(2, long),
  partition: optional(3, int32),
  batchIndex: optional(4, int32),
  /** Words of 64 bits, lowest bit first. A set bit is a message that is not acknowledged. */
  ackSet: repeated(5, bigLong),
  batchSize: optional(6, int32),
};
export const MessageIdData = message({ ...position, firstChunkMessageId: optional(7, message(position)) });
export type MessageIdData = ValueOf<typeof MessageIdData>;

export const Schema = message({
  name: required(1, string),
  data: required(3, bytes),
  kind: required(4, int32),
  properties: repeated(5, KeyValue),
});
export type Schema = ValueOf<typeof Schema>;

export const MessageMetadata = message({
  producerName: required(1, string),
  sequenceId: required(2, bigLong),
  publishTime: required(3, long),
  properties: repeated(4, Property),
  replicatedFrom: optional(5, string),
  partitionKey: optional(6, bytes),
  replicateTo: repeated(7, string),
  compression: optional(8, int32),
  uncompressedSize: optional(9, uint32),
  /** Its presence makes the payload a batch, even of one. */
  numMessagesInBatch: optional(11, int32),
  eventTime: optional(12, bigLong),
  encryptionKeys: repeated(13, bytes),
  schemaVersion: optional(16, bytes),
  partitionKeyIsBase64: optional(17, bool),
  orderingKey: optional(18, bytes),
  deliverAtTime: optional(19, long),
  markerType: optional(20, int32),
  txnIdLeastBits: optional(22, bigLong),
  txnIdMostBits: optional(23, bigLong),
  highestSequenceId: optional(24, bigLong),
  nullValue: optional(25, bool),
  uuid: optional(26, string),
  numChunks: optional(27, int32),
  totalChunkedSize: optional(28, int32),
  chunkId: optional(29, int32),
  nullPartitionKey: optional(30, bool),
});
export type MessageMetadata = ValueOf<typeof MessageMetadata>;

/** Precedes each message of a batch. */
export const SingleMessageMetadata = message({
  properties: repeated(1, Property),
  partitionKey: optional(2, bytes),
  payloadSize: required(3, int32),
  compactedOut: optional(4, bool),
  eventTime: optional(5, bigLong),
  partitionKeyIsBase64: optional(6, bool),
  orderingKey: optional(7, bytes),
  sequenceId: optional(8, bigLong),
  nullValue: optional(9, bool),
  nullPartitionKey: optional(10, bool),
});
export type SingleMessageMetadata = ValueOf<typeof SingleMessageMetadata>;
