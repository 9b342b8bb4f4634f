import { MIN_FRAME_BYTES } from '../limits.ts';
import {
  BASIC_CLASS,
  BODY_FRAME,
  CONTENT_HEAD_BYTES,
  type Content,
  FRAME_END,
  FRAME_HEAD_BYTES,
  FRAME_OVERHEAD_BYTES,
  HEADER_FRAME,
  HEARTBEAT_FRAME,
  METHOD_FRAME,
} from './frames.ts';
import { methodNumber } from './methods.ts';

const MIN_SLAB_BYTES = 512;
const MAX_SLAB_BYTES = 128 * 1024;
/** Handing the socket one more buffer costs about as much as copying this many bytes. */
const MAX_COPIED_BYTES = 4096;
const NO_BYTES: Buffer = Buffer.alloc(0);

const DELIVER = methodNumber('basic.deliver');
const GET_OK = methodNumber('basic.get-ok');
const RETURN_NO_ROUTE = Buffer.from('\x00\x3c\x00\x32\x01\x38\x08NO_ROUTE', 'latin1');

export interface DeliveryMark {
  readonly deliveryTag: number;
  readonly redelivered: boolean;
}

/**
 * Collects outgoing frames in few buffers: small parts are copied together, and large bodies are passed on as views.
 * The methods that carry content are written by hand, since their address is stored in its wire form.
 */
export class FrameWriter {
  maxFrameBytes = MIN_FRAME_BYTES;
  #pieces: Buffer[] = [];
  #piecesBytes = 0;
  #slab = NO_BYTES;
  /** The slab's bytes from `#start` to `#position` are not yet among the pieces. */
  #start = 0;
  #position = 0;
  #nextSlabBytes = MIN_SLAB_BYTES;

  get pendingBytes(): number {
    return this.#piecesBytes + this.#position - this.#start;
  }

  /** Gives up everything written so far. An idle writer holds no buffer, and the next is sized by this turn's use. */
  take(): Buffer[] {
    this.#cut();
    const pieces = this.#pieces;
    this.#nextSlabBytes = Math.min(Math.max(this.#piecesBytes, MIN_SLAB_BYTES), MAX_SLAB_BYTES);
    this.#pieces = [];
    this.#piecesBytes = 0;
    this.#slab = NO_BYTES;
    this.#start = 0;
    this.#position = 0;
    return pieces;
  }

  heartbeat(): void {
    this.#begin(HEARTBEAT_FRAME, 0, 0);
    this.#uint8(FRAME_END);
  }

  method(channel: number, payload: Buffer): void {
    this.#begin(METHOD_FRAME, channel, payload.length);
    this.#copy(payload);
    this.#uint8(FRAME_END);
  }

  deliver(channel: number, consumerTag: Buffer, mark: DeliveryMark, content: Content): void {
    this.#begin(METHOD_FRAME, channel, 14 + consumerTag.length + content.address.length);
    this.#uint32(DELIVER);
    this.#uint8(consumerTag.length);
    this.#copy(consumerTag);
    this.#mark(mark);
    this.#copy(content.address);
    this.#uint8(FRAME_END);
    this.#content(channel, content);
  }

  getOk(channel: number, mark: DeliveryMark, messageCount: number, content: Content): void {
    this.#begin(METHOD_FRAME, channel, 17 + content.address.length);
    this.#uint32(GET_OK);
    this.#mark(mark);
    this.#copy(content.address);
    this.#uint32(messageCount);
    this.#uint8(FRAME_END);
    this.#content(channel, content);
  }

  returnUnroutable(channel: number, content: Content): void {
    this.method(channel, Buffer.concat([RETURN_NO_ROUTE, content.address]));
    this.#content(channel, content);
  }

  #content(channel: number, { properties, body }: Content): void {
    this.#begin(HEADER_FRAME, channel, CONTENT_HEAD_BYTES + properties.length);
    this.#uint32(BASIC_CLASS << 16);
    this.#uint32(0);
    this.#uint32(body.length);
    this.#copy(properties);
    this.#uint8(FRAME_END);
    const step = this.maxFrameBytes - FRAME_OVERHEAD_BYTES;
    for (let start = 0; start < body.length; start += step) {
      this.#body(channel, body.length <= step ? body : body.subarray(start, start + step));
    }
  }

  #body(channel: number, part: Buffer): void {
    if (part.length <= MAX_COPIED_BYTES) {
      this.#begin(BODY_FRAME, channel, part.length);
      this.#copy(part);
    } else {
      this.#begin(BODY_FRAME, channel, part.length, 0);
      this.#cut();
      this.#addPiece(part);
    }
    this.#uint8(FRAME_END);
  }

  /** Writes a frame's head, and makes room for the copied part of its payload and for its end marker. */
  #begin(type: number, channel: number, payloadBytes: number, copiedBytes = payloadBytes): void {
    const bytes = copiedBytes + FRAME_OVERHEAD_BYTES;
    if (this.#position + bytes > this.#slab.length) this.#newSlab(bytes);
    this.#slab[this.#position] = type;
    this.#slab[this.#position + 1] = channel >>> 8;
    this.#slab[this.#position + 2] = channel;
    this.#position += FRAME_HEAD_BYTES - 4;
    this.#uint32(payloadBytes);
  }

  #newSlab(minBytes: number): void {
    this.#cut();
    this.#slab = Buffer.allocUnsafe(Math.max(minBytes, this.#nextSlabBytes));
    this.#nextSlabBytes = Math.min(2 * this.#slab.length, MAX_SLAB_BYTES);
    this.#start = 0;
    this.#position = 0;
  }

  #cut(): void {
    if (this.#position > this.#start) this.#addPiece(this.#slab.subarray(this.#start, this.#position));
    this.#start = this.#position;
  }

  #addPiece(piece: Buffer): void {
    this.#pieces.push(piece);
    this.#piecesBytes += piece.length;
  }

  #mark({ deliveryTag, redelivered }: DeliveryMark): void {
    this.#uint32(Math.floor(deliveryTag / 2 ** 32));
    this.#uint32(deliveryTag >>> 0);
    this.#uint8(redelivered ? 1 : 0);
  }

  #uint8(value: number): void {
    this.#slab[this.#position++] = value;
  }

  #uint32(value: number): void {
    const slab = this.#slab;
    const position = this.#position;
    slab[position] = value >>> 24;
    slab[position + 1] = value >>> 16;
    slab[position + 2] = value >>> 8;
    slab[position + 3] = value;
    this.#position = position + 4;
  }

  #copy(bytes: Buffer): void {
    this.#slab.set(bytes, this.#position);
    this.#position += bytes.length;
  }
}
