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
