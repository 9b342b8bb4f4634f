import { crc32c } from '../../../storage/checksum/crc32c.ts';
import { MAX_LIST_ITEMS } from '../limits.ts';
import { COMMANDS, type Command, type CommandType } from './commands.ts';
import { ProtocolError, Refusal } from './errors.ts';
import { decodedItemCount, type FieldType, int32, message, optional, required } from './protobuf.ts';
import { MessageMetadata, SingleMessageMetadata } from './structures.ts';

const SIZE_BYTES = 4;
const CHECKSUM_MAGIC = 0x0e01;
/** The magic and the checksum. */
const CHECKSUM_BYTES = 6;

const declared = Object.entries(COMMANDS) as [CommandType, { id: number; body: FieldType<object> }][];
const TYPE_BY_ID = new Map(declared.map(([type, { id }]) => [id, type]));
const typeField = { id: required(1, int32) };
const AnyEnvelope = message({
  ...Object.fromEntries(declared.map(([type, { id, body }]) => [type, optional(id, body)])),
  ...typeField,
});
const ENVELOPES = new Map(
  declared.map(([type, { id, body }]) => [type, message({ ...typeField, command: required(id, body) })]),
);

export interface Frame {
  readonly command: Command;
  /** What follows the command: empty, but for SEND and MESSAGE. See `decodeContent`. */
  readonly content: Buffer;
  /** In all of the command's lists. */
  readonly itemCount: number;
}

export interface Content {
  readonly metadata: MessageMetadata;
  readonly payload: Buffer;
}

export interface BatchedMessage {
  readonly metadata: SingleMessageMetadata;
  readonly payload: Buffer;
}

/** The part of `input` whose size stands at `position`. */
function sizedPart(input: Buffer, position: number, subject: string): Buffer {
  const start = position + SIZE_BYTES;
  if (start > input.length || input.readUInt32BE(position) > input.length - start) {
    throw new ProtocolError(`${subject} runs past the end of the frame`);
  }
  return input.subarray(start, start + input.readUInt32BE(position));
}

/** Takes a frame without its size. Bad input is a `ProtocolError`. */
export function decodeFrame(frame: Buffer): Frame {
  const encoded = sizedPart(frame, 0, 'the command');
  const envelope: { id: number } & Partial<Record<CommandType, object>> = AnyEnvelope.decode(encoded);
  const type = TYPE_BY_ID.get(envelope.id);
  if (!type) throw new ProtocolError(`command ${envelope.id} is not supported`);
  const body = envelope[type] ?? (type === 'ping' || type === 'pong' ? {} : undefined);
  if (!body) throw new ProtocolError(`the command ${type} has no body`);
  const content = frame.subarray(SIZE_BYTES + encoded.length);
  return { command: Object.assign(body, { type }) as Command, content, itemCount: decodedItemCount() };
}

/** A frame up to its content, which is written after it and so can be shared between frames. */
export function encodeCommand(command: Command, contentBytes = 0): Buffer {
  const encoded = ENVELOPES.get(command.type)?.encode({ id: COMMANDS[command.type].id, command }) as Buffer;
  const head = Buffer.allocUnsafe(2 * SIZE_BYTES + encoded.length);
  head.writeUInt32BE(SIZE_BYTES + encoded.length + contentBytes, 0);
  head.writeUInt32BE(encoded.length, SIZE_BYTES);
  head.set(encoded, 2 * SIZE_BYTES);
  return head;
}

export function encodeContent(metadata: MessageMetadata, payload: Buffer): Buffer {
  const encoded = MessageMetadata.encode(metadata);
  const start = CHECKSUM_BYTES + SIZE_BYTES;
  const content = Buffer.allocUnsafe(start + encoded.length + payload.length);
  content.writeUInt16BE(CHECKSUM_MAGIC, 0);
  content.writeUInt32BE(encoded.length, CHECKSUM_BYTES);
  content.set(encoded, start);
  content.set(payload, start + encoded.length);
  content.writeUInt32BE(crc32c(content.subarray(CHECKSUM_BYTES)), 2);
  return content;
}

/** The checksum is optional. A wrong one is a `Refusal`, and other bad input a `ProtocolError`. */
export function decodeContent(content: Buffer): Content {
  const hasChecksum = content.length >= CHECKSUM_BYTES && content.readUInt16BE(0) === CHECKSUM_MAGIC;
  const checked = hasChecksum ? content.subarray(CHECKSUM_BYTES) : content;
  if (hasChecksum && crc32c(checked) !== content.readUInt32BE(2)) {
    throw new Refusal('ChecksumError', 'the message does not match its checksum');
  }
  const encoded = sizedPart(checked, 0, "the message's metadata");
  return { metadata: MessageMetadata.decode(encoded), payload: checked.subarray(SIZE_BYTES + encoded.length) };
}

export function packBatch(messages: readonly BatchedMessage[]): Buffer {
  const parts = messages.map(({ metadata, payload }) => ({ encoded: SingleMessageMetadata.encode(metadata), payload }));
  const batch = Buffer.allocUnsafe(
    parts.reduce((sum, { encoded, payload }) => sum + SIZE_BYTES + encoded.length + payload.length, 0),
  );
  let position = 0;
  for (const { encoded, payload } of parts) {
    position = batch.writeUInt32BE(encoded.length, position);
    batch.set(encoded, position);
    batch.set(payload, position + encoded.length);
    position += encoded.length + payload.length;
  }
  return batch;
}

/** Takes an uncompressed payload. Bad input is a `ProtocolError`. */
export function unpackBatch(batch: Buffer, count: number): BatchedMessage[] {
  const messages: BatchedMessage[] = [];
  let position = 0;
  let propertyCount = 0;
  while (messages.length < count) {
    const encoded = sizedPart(batch, position, 'a message of the batch');
    const metadata = SingleMessageMetadata.decode(encoded);
    propertyCount += metadata.properties?.length ?? 0;
    if (propertyCount > MAX_LIST_ITEMS)
      throw new Refusal('NotAllowedError', `a batch has at most ${MAX_LIST_ITEMS} properties`);
    const start = position + SIZE_BYTES + encoded.length;
    position = start + metadata.payloadSize;
    if (position < start || position > batch.length)
      throw new ProtocolError('a message runs past the end of its batch');
    messages.push({ metadata, payload: batch.subarray(start, position) });
  }
  if (position !== batch.length) throw new ProtocolError(`the batch holds more than its ${count} message(s)`);
  return messages;
}
