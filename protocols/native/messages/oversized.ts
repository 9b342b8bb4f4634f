import { MAX_FRAME_BYTES, MAX_MESSAGE_BYTES, MAX_NAME_BYTES } from '../limits.ts';
import { type Content, encodeContent } from '../wire/frames.ts';
import { MessageMetadata } from '../wire/structures.ts';

/** Leaves room for the MESSAGE command. */
export const MAX_CONTENT_BYTES = MAX_FRAME_BYTES - 128;
/** Each chunk repeats the metadata, so it may take only part of a frame. */
const MAX_METADATA_BYTES = 2 * 1024 * 1024;
/** At least the tags and lengths around a key or a property. */
const FIELD_OVERHEAD_BYTES = 16;
/** Counts the keys and properties that were left out. */
const OMITTED_PROPERTY = 'native.omitted';

/** Keeps the smallest of the keys and properties, as many as fit. */
function trimmed(metadata: MessageMetadata): MessageMetadata {
  const { partitionKey, orderingKey, properties = [], schemaVersion } = metadata;
  const sizes = new Map<object | undefined, number>();
  for (const key of [partitionKey, orderingKey]) if (key) sizes.set(key, key.length);
  for (const property of properties) sizes.set(property, Buffer.byteLength(property.name) + property.value.length);
  const kept = new Set<object | undefined>();
  let roomBytes = MAX_METADATA_BYTES;
  for (const [field, bytes] of [...sizes].sort(([, a], [, b]) => a - b)) {
    roomBytes -= bytes + FIELD_OVERHEAD_BYTES;
    if (roomBytes >= 0) kept.add(field);
  }
  const note = { name: OMITTED_PROPERTY, value: Buffer.from(`${sizes.size - kept.size}`) };
  return {
    ...metadata,
    partitionKey: kept.has(partitionKey) ? partitionKey : undefined,
    partitionKeyIsBase64: kept.has(partitionKey) ? metadata.partitionKeyIsBase64 : undefined,
    orderingKey: kept.has(orderingKey) ? orderingKey : undefined,
    properties: [...properties.filter((property) => kept.has(property)), note],
    // No real client makes these large, but nothing else bounds them.
    producerName: metadata.producerName.slice(0, MAX_NAME_BYTES),
    schemaVersion: schemaVersion?.subarray(0, MAX_NAME_BYTES),
    replicatedFrom: undefined,
    replicateTo: undefined,
  };
}

/**
 * The contents that carry a message too large for one frame: chunks, which clients join. All travel under the record's
 * id, so acknowledging any settles it. What cannot fit is left out and counted, since a message that is never delivered
 * would either stop its subscription or be passed by an acknowledgement.
 */
export function splitOversized({ metadata: original, payload }: Content, uuid: string): Buffer[] {
  // A real chunk always fits, so one that comes here only claims to be one.
  const noChunk = { uuid: undefined, chunkId: undefined, numChunks: undefined, totalChunkedSize: undefined };
  const plain = { ...original, ...noChunk, compression: undefined, uncompressedSize: payload.length };
  const metadata = MessageMetadata.encode(plain).length > MAX_METADATA_BYTES ? trimmed(plain) : plain;
  const chunkBytes = MAX_MESSAGE_BYTES - MessageMetadata.encode(metadata).length;
  const numChunks = Math.ceil(payload.length / chunkBytes);
  if (numChunks <= 1) return [encodeContent(metadata, payload)];
  return Array.from({ length: numChunks }, (_, chunkId) =>
    encodeContent(
      { ...metadata, uuid, chunkId, numChunks, totalChunkedSize: payload.length },
      payload.subarray(chunkId * chunkBytes, (chunkId + 1) * chunkBytes),
    ),
  );
}
