import { compressPayload } from '../../protocols/native/wire/compression.ts';
import { type BatchedMessage, encodeContent, packBatch } from '../../protocols/native/wire/frames.ts';
import type { MessageMetadata, SingleMessageMetadata } from '../../protocols/native/wire/structures.ts';
import { ClientError, wholeNumber } from './errors.ts';
import { type Key, keyText } from './routing.ts';

/** What a message costs beyond its own bytes, in a batch's metadata and in a producer's queue. */
const MESSAGE_OVERHEAD_BYTES = 128;
const PROPERTY_OVERHEAD_BYTES = 16;
const MAX_SEQUENCE_ID = 2n ** 63n - 1n;

export interface SendOptions {
  readonly key?: Key;
  /** Takes the key's place in key-shared subscriptions. */
  readonly orderingKey?: Key;
  readonly properties?: Readonly<Record<string, string>>;
  readonly eventTimeMs?: number;
  /** Shared and key-shared subscriptions hold the message back until then. */
  readonly deliverAtMs?: number;
  /** The broker drops a message whose id is not above the highest that it has from a producer of this name. */
  readonly sequenceId?: bigint;
}

export interface Outgoing extends BatchedMessage {
  readonly deliverAtMs: number | undefined;
  /** At least what it takes in a frame. */
  readonly sizeBytes: number;
}

export interface Packing {
  readonly producerName: string;
  readonly compression: number;
  readonly chunking: boolean;
  readonly maxMessageBytes: number;
}

/** It copies the payload, so the caller may reuse its buffer at once. */
export function outgoingOf(encoded: Uint8Array | null, options: SendOptions): Outgoing {
  const { key, orderingKey, eventTimeMs, deliverAtMs, sequenceId } = options;
  const time = (name: string, value: number): number => wholeNumber(name, value, 0, Number.MAX_SAFE_INTEGER);
  if (
    sequenceId !== undefined &&
    !(typeof sequenceId === 'bigint' && sequenceId >= 0n && sequenceId <= MAX_SEQUENCE_ID)
  ) {
    throw new ClientError('InvalidArgument', `sequenceId must be a bigint from 0 to ${MAX_SEQUENCE_ID}`);
  }
  const payload = Buffer.from(encoded ?? []);
  const properties = Object.entries(options.properties ?? {}).map(([name, value]) => ({
    name,
    value: Buffer.from(value),
  }));
  const metadata: SingleMessageMetadata = {
    properties,
    partitionKey: key === undefined ? undefined : Buffer.from(keyText(key)),
    payloadSize: payload.length,
    eventTime: eventTimeMs === undefined ? undefined : BigInt(time('eventTimeMs', eventTimeMs)),
    partitionKeyIsBase64: key instanceof Uint8Array || undefined,
    orderingKey: orderingKey === undefined ? undefined : Buffer.from(orderingKey),
    sequenceId,
    nullValue: encoded === null || undefined,
  };
  let sizeBytes =
    MESSAGE_OVERHEAD_BYTES +
    payload.length +
    (metadata.partitionKey?.length ?? 0) +
    (metadata.orderingKey?.length ?? 0);
  for (const { name, value } of properties)
    sizeBytes += PROPERTY_OVERHEAD_BYTES + Buffer.byteLength(name) + value.length;
  return {
    metadata,
    payload,
    sizeBytes,
    deliverAtMs: deliverAtMs === undefined ? undefined : time('deliverAtMs', deliverAtMs),
  };
}

function chunksOf(metadata: MessageMetadata, payload: Buffer, chunkBytes: number): Buffer[] {
  const numChunks = Math.ceil(payload.length / chunkBytes);
  const uuid = `${metadata.producerName}-${metadata.sequenceId}`;
  return Array.from({ length: numChunks }, (_, chunkId) =>
    encodeContent(
      { ...metadata, uuid, numChunks, chunkId, totalChunkedSize: payload.length },
      payload.subarray(chunkId * chunkBytes, (chunkId + 1) * chunkBytes),
    ),
  );
}

/** The contents of the SENDs for these messages: one, or a lone message's chunks. Their sequence ids count up from the first. */
export async function pack(messages: readonly Outgoing[], sequenceId: bigint, packing: Packing): Promise<Buffer[]> {
  const { producerName, compression, maxMessageBytes } = packing;
  const lone = messages.length === 1 ? messages[0] : undefined;
  const plain =
    lone?.payload ??
    packBatch(
      messages.map(({ metadata, payload }, index) => ({
        metadata: { ...metadata, sequenceId: sequenceId + BigInt(index) },
        payload,
      })),
    );
  const own = lone
    ? { ...lone.metadata, deliverAtTime: lone.deliverAtMs }
    : { numMessagesInBatch: messages.length, highestSequenceId: sequenceId + BigInt(messages.length - 1) };
  const metadata: MessageMetadata = {
    ...own,
    producerName,
    sequenceId,
    publishTime: Date.now(),
    compression: compression || undefined,
    uncompressedSize: plain.length,
  };
  const payload = await compressPayload(plain, compression);
  const roomBytes = maxMessageBytes - (lone ? lone.sizeBytes - plain.length : 0);
  if (payload.length <= roomBytes) return [encodeContent(metadata, payload)];
  if (lone && packing.chunking && roomBytes >= maxMessageBytes / 2) return chunksOf(metadata, payload, roomBytes);
  throw new ClientError('MessageTooLarge', `the broker takes messages of up to ${maxMessageBytes} bytes`);
}
