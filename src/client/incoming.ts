import type { Command } from '../../protocols/native/wire/commands.ts';
import { decompressPayload } from '../../protocols/native/wire/compression.ts';
import { type Content, unpackBatch } from '../../protocols/native/wire/frames.ts';
import type { MessageMetadata, SingleMessageMetadata } from '../../protocols/native/wire/structures.ts';
import type { Codec } from './codecs.ts';
import { type Message, type MessageId, offsetOf } from './message.ts';

/** What a payload may inflate to, and what the chunks of unfinished messages may take together. */
const MAX_PAYLOAD_BYTES = 1024 * 1024 * 1024;
/** Past this many, the oldest is taken to be abandoned by its producer. */
const MAX_UNFINISHED_MESSAGES = 100;

/** One message, with what its consumer needs to know of it. */
export interface Delivery<T> {
  readonly message: Message<T>;
  /** The records that hold it: one, or its chunks. */
  readonly offsets: readonly number[];
  /** The first offset that a later message may need. */
  readonly resumeOffset: number;
}

interface Unfinished {
  readonly parts: Buffer[];
  readonly offsets: number[];
}

function messageOf<T>(
  id: MessageId,
  outer: MessageMetadata,
  own: MessageMetadata | SingleMessageMetadata,
  bytes: Buffer,
  { codec, redeliveryCount }: { codec: Codec<T>; redeliveryCount: number },
): Message<T> {
  const payload = own.nullValue ? null : bytes;
  const key = own.partitionKey?.toString();
  let decoded: { value: T } | undefined;
  return {
    id,
    get value() {
      decoded ??= { value: codec.decode(payload) };
      return decoded.value;
    },
    payload,
    key: key !== undefined && own.partitionKeyIsBase64 ? Buffer.from(key, 'base64') : key,
    orderingKey: own.orderingKey,
    properties: Object.fromEntries(own.properties?.map(({ name, value }) => [name, value.toString()]) ?? []),
    publishTimeMs: outer.publishTime,
    eventTimeMs: own.eventTime === undefined ? undefined : Number(own.eventTime),
    producerName: outer.producerName,
    sequenceId: own.sequenceId ?? outer.sequenceId,
    redeliveryCount,
  };
}

function isMasked(ackSet: readonly bigint[] | undefined, index: number): boolean {
  return !!ackSet && (((ackSet[index >> 6] ?? 0n) >> BigInt(index & 63)) & 1n) === 0n;
}

/** Turns one partition's MESSAGE frames into messages: it joins chunks, decompresses and splits batches. */
export class Unpacker<T> {
  readonly #partition: number;
  readonly #codec: Codec<T>;
  readonly #onUseless: (offsets: readonly number[]) => void;
  /** By uuid, oldest first. */
  readonly #unfinished = new Map<string, Unfinished>();
  #unfinishedBytes = 0;

  /** `onUseless` is told of chunks that a later copy of their message has replaced. */
  constructor(partition: number, codec: Codec<T>, onUseless: (offsets: readonly number[]) => void) {
    this.#partition = partition;
    this.#codec = codec;
    this.#onUseless = onUseless;
  }

  /** Calls must not overlap. */
  async unpack(command: Command<'message'>, { metadata, payload: sent }: Content): Promise<Delivery<T>[]> {
    const base = offsetOf(command.messageId);
    const whole = (metadata.numChunks ?? 1) > 1 ? this.#join(base, metadata, sent) : { payload: sent, offsets: [base] };
    if (!whole) return [];
    const payload = await decompressPayload(whole.payload, metadata, MAX_PAYLOAD_BYTES);
    const shared = { codec: this.#codec, redeliveryCount: command.redeliveryCount ?? 0 };
    const [oldest] = this.#unfinished.values();
    const deliver = (
      offset: number,
      own: MessageMetadata | SingleMessageMetadata,
      bytes: Buffer,
      offsets = [offset],
    ): Delivery<T> => ({
      message: messageOf({ partition: this.#partition, offset }, metadata, own, bytes, shared),
      offsets,
      resumeOffset: Math.min(offset + 1, oldest?.offsets[0] ?? Number.POSITIVE_INFINITY),
    });
    if (metadata.numMessagesInBatch === undefined) return [deliver(base, metadata, payload, whole.offsets)];
    return unpackBatch(payload, metadata.numMessagesInBatch).flatMap((single, index) =>
      isMasked(command.ackSet, index) ? [] : deliver(base + index, single.metadata, single.payload),
    );
  }

  #join(
    offset: number,
    { uuid = '', chunkId = 0, numChunks }: MessageMetadata,
    part: Buffer,
  ): { payload: Buffer; offsets: number[] } | undefined {
    if (chunkId === 0) {
      const replaced = this.#remove(uuid)?.offsets.filter((earlier) => earlier < offset);
      if (replaced?.length) this.#onUseless(replaced);
      this.#unfinished.set(uuid, { parts: [], offsets: [] });
    }
    const message = this.#unfinished.get(uuid);
    // Reading began in the middle of this message. It stays unacknowledged, since another consumer may have the rest.
    if (!message || chunkId > message.parts.length) return undefined;
    if (message.offsets.at(-1) !== offset) message.offsets.push(offset);
    // A producer that reconnects sends a chunk again.
    if (chunkId < message.parts.length) return undefined;
    message.parts.push(part);
    this.#unfinishedBytes += part.length;
    if (message.parts.length === numChunks) {
      this.#remove(uuid);
      return { payload: Buffer.concat(message.parts), offsets: message.offsets };
    }
    for (const oldest of this.#unfinished.keys()) {
      if (this.#unfinished.size <= MAX_UNFINISHED_MESSAGES && this.#unfinishedBytes <= MAX_PAYLOAD_BYTES) break;
      this.#remove(oldest);
    }
    return undefined;
  }

  #remove(uuid: string): Unfinished | undefined {
    const message = this.#unfinished.get(uuid);
    this.#unfinished.delete(uuid);
    for (const part of message?.parts ?? []) this.#unfinishedBytes -= part.length;
    return message;
  }
}
