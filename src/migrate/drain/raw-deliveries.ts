import type { ChannelModel, Message } from 'amqplib';
import {
  BASIC_CLASS,
  CONTENT_HEAD_BYTES,
  type Content,
  FRAME_HEAD_BYTES,
  FRAME_OVERHEAD_BYTES,
  HEADER_FRAME,
  METHOD_FRAME,
} from '../../../protocols/amqp/wire/frames.ts';
import { methodNumber } from '../../../protocols/amqp/wire/methods.ts';
import { Reader } from '../../../protocols/amqp/wire/reader.ts';

// amqplib decodes properties into JavaScript values, which have no field types, no 64-bit integers and no bytes that are
// not UTF-8, and has no way to ask for the bytes. So this takes them where it reads frames. That is not its public
// interface: its version is pinned, and a test compares every byte.

const DELIVER = methodNumber('basic.deliver');
const GET_OK = methodNumber('basic.get-ok');
/** A delivery tag and the `redelivered` flag. */
const MARK_BYTES = 9;

export interface Delivery extends Content {
  readonly redelivered: boolean;
  /** To acknowledge it with. */
  readonly message: Message;
}

interface FrameSource {
  readonly unparsed: { readonly bytes: Buffer; keepOnly(rest: Buffer): void };
  recvFrame(): { readonly fields?: object } | false;
}

/** Undefined for a method that brings no message. */
function addressIn(payload: Buffer): Buffer | undefined {
  const reader = new Reader(payload);
  const method = reader.uint32();
  if (method !== DELIVER && method !== GET_OK) return undefined;
  if (method === DELIVER) reader.skip(reader.uint8());
  reader.skip(MARK_BYTES);
  const start = reader.position;
  reader.skip(reader.uint8());
  reader.skip(reader.uint8());
  return payload.subarray(start, reader.position);
}

/** From now on the connection's messages can be given to `deliveryOf`, and have no decoded properties. */
export function keepRawContent({ connection }: ChannelModel): void {
  const source = connection as unknown as FrameSource;
  const decodeNext = source.recvFrame.bind(source);
  source.recvFrame = () => {
    const { bytes } = source.unparsed;
    const end = bytes.length < FRAME_HEAD_BYTES ? Number.NaN : bytes.readUInt32BE(3) + FRAME_OVERHEAD_BYTES;
    // It reads more, and comes back here.
    if (!(end <= bytes.length)) return decodeNext();
    const payload = bytes.subarray(FRAME_HEAD_BYTES, end - 1);
    if (bytes[0] === HEADER_FRAME) {
      source.unparsed.keepOnly(bytes.subarray(end));
      const fields = { raw: payload.subarray(CONTENT_HEAD_BYTES) };
      return { id: BASIC_CLASS, channel: bytes.readUInt16BE(1), size: Number(payload.readBigUInt64BE(4)), fields };
    }
    const address = bytes[0] === METHOD_FRAME ? addressIn(payload) : undefined;
    const frame = decodeNext();
    if (address && frame) Object.assign(frame.fields ?? {}, { address });
    return frame;
  };
}

export function deliveryOf(message: Message): Delivery {
  const { address, redelivered } = message.fields as Message['fields'] & { address: Buffer };
  const { raw } = message.properties as unknown as { raw: Buffer };
  return { address, properties: raw, body: message.content, redelivered, message };
}
