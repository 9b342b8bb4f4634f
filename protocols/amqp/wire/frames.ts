import type { ByteSpan } from '../../../storage/byte-span.ts';

export const PROTOCOL_HEADER = Buffer.from('AMQP\x00\x00\x09\x01', 'latin1');

export const METHOD_FRAME = 1;
export const HEADER_FRAME = 2;
export const BODY_FRAME = 3;
export const HEARTBEAT_FRAME = 8;

/** A frame is its type (1 byte), channel (2) and payload size (4), then the payload and an end marker. */
export const FRAME_HEAD_BYTES = 7;
export const FRAME_OVERHEAD_BYTES = FRAME_HEAD_BYTES + 1;
export const FRAME_END = 0xce;

/** The only class whose methods carry content. */
export const BASIC_CLASS = 60;
/** A content header is its class (2 bytes), an unused weight (2) and the body's size (8), then the properties. */
export const CONTENT_HEAD_BYTES = 12;

/** What a message keeps from its publisher to its consumers, in the bytes that arrived. */
export interface Content {
  /** The exchange and the routing key, as two short strings. */
  readonly address: Buffer;
  /** The property flags and the properties. */
  readonly properties: Buffer;
  readonly body: Buffer;
}

/** Content that lies in a stored batch. Its buffers are made when asked for, which a delivery does not. */
export class SpannedContent implements Content {
  readonly addressSpan: ByteSpan;
  readonly propertySpan: ByteSpan;
  readonly bodySpan: ByteSpan;

  constructor(address: ByteSpan, properties: ByteSpan, body: ByteSpan) {
    this.addressSpan = address;
    this.propertySpan = properties;
    this.bodySpan = body;
  }

  get address(): Buffer {
    return this.addressSpan.view();
  }

  get properties(): Buffer {
    return this.propertySpan.view();
  }

  get body(): Buffer {
    return this.bodySpan.view();
  }
}

export function bodyBytesOf(content: Content): number {
  return content instanceof SpannedContent ? content.bodySpan.length : content.body.length;
}

export function contentBytesOf(content: Content): number {
  if (content instanceof SpannedContent)
    return content.addressSpan.length + content.propertySpan.length + content.bodySpan.length;
  return content.address.length + content.properties.length + content.body.length;
}

/** Content that lies in a socket's chunks. A body that came in several frames is in parts. */
export interface ArrivedContent {
  readonly addressSpan: ByteSpan;
  readonly propertySpan: ByteSpan;
  readonly body: ByteSpan | readonly Buffer[];
  readonly bodyBytes: number;
}
