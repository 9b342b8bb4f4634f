import { ByteArea, ByteSpan } from '../../../storage/byte-span.ts';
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
  SpannedContent,
} from './frames.ts';
import { methodNumber } from './methods.ts';
import { SLAB_BYTES, takeSlab } from './slab-pool.ts';

const MIN_SLAB_BYTES = 512;
/** From this size on, a slab comes from the pool. */
const MIN_POOLED_BYTES = SLAB_BYTES / 4;
/** Handing the socket one more buffer costs about as much as copying this many bytes. */
const MAX_COPIED_BYTES = 4096;
const NO_SLAB = new ByteArea(Buffer.alloc(0));

const DELIVER = methodNumber('basic.deliver');
const GET_OK = methodNumber('basic.get-ok');
const RETURN_NO_ROUTE = Buffer.from('\x00\x3c\x00\x32\x01\x38\x08NO_ROUTE', 'latin1');

/** The fields of `basic.deliver` beside its consumer tag and address: the method, a length, the delivery tag and a flag. */
const DELIVER_FIXED_BYTES = 14;
/** What the three frames of a delivery add to its consumer tag and content. */
export const DELIVERY_FRAMING_BYTES = 3 * FRAME_OVERHEAD_BYTES + DELIVER_FIXED_BYTES + CONTENT_HEAD_BYTES;

/** Returns where the payload starts. */
function writeHead(words: DataView, position: number, type: number, channel: number, payloadBytes: number): number {
  words.setUint8(position, type);
  words.setUint16(position + 1, channel);
  words.setUint32(position + 3, payloadBytes);
  return position + FRAME_HEAD_BYTES;
}

type Part = Buffer | ByteSpan;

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
  #slab = NO_SLAB;
  #pooledSlabs: ByteArea[] = [];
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
    this.#nextSlabBytes = Math.min(Math.max(this.#piecesBytes, MIN_SLAB_BYTES), SLAB_BYTES);
    this.#pieces = [];
    this.#piecesBytes = 0;
    this.#slab = NO_SLAB;
    this.#start = 0;
    this.#position = 0;
    return pieces;
  }

  /** Straight after `take`: the pool's slabs that its pieces lie in, to be given back once those have been sent. */
  takePooledSlabs(): ByteArea[] {
    return this.#pooledSlabs.splice(0);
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

  deliver(channel: number, consumerTag: ByteSpan, mark: DeliveryMark, content: Content): void {
    const address = content instanceof SpannedContent ? content.addressSpan : content.address;
    this.#begin(METHOD_FRAME, channel, DELIVER_FIXED_BYTES + consumerTag.length + address.length);
    this.#uint32(DELIVER);
    this.#uint8(consumerTag.length);
    this.#copy(consumerTag);
    this.#mark(mark);
    this.#copy(address);
    this.#uint8(FRAME_END);
    this.#content(channel, content);
  }

  /** First deliveries, with consecutive tags. */
  deliverRun(channel: number, consumerTag: ByteSpan, firstTag: number, contents: readonly Content[]): void {
    for (let index = 0; index < contents.length; index++) {
      const content = contents[index] as Content;
      const bodyBytes = content instanceof SpannedContent ? content.bodySpan.length : 0;
      if (bodyBytes > 0 && bodyBytes <= MAX_COPIED_BYTES)
        this.#deliverSmall(channel, consumerTag, firstTag + index, content as SpannedContent);
      else this.deliver(channel, consumerTag, { deliveryTag: firstTag + index, redelivered: false }, content);
    }
  }

  /** What `deliver` writes for a first delivery with one copied body frame, in a single pass. */
  #deliverSmall(channel: number, consumerTag: ByteSpan, deliveryTag: number, content: SpannedContent): void {
    const { addressSpan: address, propertySpan: properties, bodySpan: body } = content;
    const bytes = DELIVERY_FRAMING_BYTES + consumerTag.length + address.length + properties.length + body.length;
    if (this.#position + bytes > this.#slab.length) this.#newSlab(bytes);
    const slab = this.#slab;
    const { words } = slab;
    let at = writeHead(
      words,
      this.#position,
      METHOD_FRAME,
      channel,
      DELIVER_FIXED_BYTES + consumerTag.length + address.length,
    );
    words.setUint32(at, DELIVER);
    words.setUint8(at + 4, consumerTag.length);
    at = consumerTag.copyTo(slab, at + 5);
    words.setUint32(at, deliveryTag / 2 ** 32);
    words.setUint32(at + 4, deliveryTag);
    words.setUint8(at + 8, 0);
    at = address.copyTo(slab, at + 9);
    words.setUint8(at, FRAME_END);

    at = writeHead(words, at + 1, HEADER_FRAME, channel, CONTENT_HEAD_BYTES + properties.length);
    words.setUint32(at, BASIC_CLASS << 16);
    words.setUint32(at + 4, 0);
    words.setUint32(at + 8, body.length);
    at = properties.copyTo(slab, at + CONTENT_HEAD_BYTES);
    words.setUint8(at, FRAME_END);

    at = body.copyTo(slab, writeHead(words, at + 1, BODY_FRAME, channel, body.length));
    words.setUint8(at, FRAME_END);
    this.#position = at + 1;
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

  #content(channel: number, content: Content): void {
    const isSpanned = content instanceof SpannedContent;
    const properties = isSpanned ? content.propertySpan : content.properties;
    const body = isSpanned ? content.bodySpan : content.body;
    this.#begin(HEADER_FRAME, channel, CONTENT_HEAD_BYTES + properties.length);
    this.#uint32(BASIC_CLASS << 16);
    this.#uint32(0);
    this.#uint32(body.length);
    this.#copy(properties);
    this.#uint8(FRAME_END);
    if (body.length > MAX_COPIED_BYTES) this.#largeBody(channel, content.body);
    else if (body.length > 0) this.#copiedBody(channel, body);
  }

  /** It fits the smallest frame that a client can ask for. */
  #copiedBody(channel: number, part: Part): void {
    this.#begin(BODY_FRAME, channel, part.length);
    this.#copy(part);
    this.#uint8(FRAME_END);
  }

  #largeBody(channel: number, body: Buffer): void {
    const step = this.maxFrameBytes - FRAME_OVERHEAD_BYTES;
    for (let start = 0; start < body.length; start += step) {
      const part = body.length <= step ? body : body.subarray(start, start + step);
      if (part.length <= MAX_COPIED_BYTES) {
        this.#copiedBody(channel, part);
        continue;
      }
      this.#begin(BODY_FRAME, channel, part.length, 0);
      this.#cut();
      this.#addPiece(part);
      this.#uint8(FRAME_END);
    }
  }

  /** Writes a frame's head, and makes room for the copied part of its payload and for its end marker. */
  #begin(type: number, channel: number, payloadBytes: number, copiedBytes = payloadBytes): void {
    const bytes = copiedBytes + FRAME_OVERHEAD_BYTES;
    if (this.#position + bytes > this.#slab.length) this.#newSlab(bytes);
    this.#position = writeHead(this.#slab.words, this.#position, type, channel, payloadBytes);
  }

  #newSlab(minBytes: number): void {
    this.#cut();
    const bytes = Math.max(minBytes, this.#nextSlabBytes);
    const isPooled = bytes >= MIN_POOLED_BYTES && bytes <= SLAB_BYTES;
    this.#slab = isPooled ? takeSlab() : new ByteArea(Buffer.allocUnsafe(bytes));
    if (isPooled) this.#pooledSlabs.push(this.#slab);
    this.#nextSlabBytes = Math.min(2 * this.#slab.length, SLAB_BYTES);
    this.#start = 0;
    this.#position = 0;
  }

  #cut(): void {
    if (this.#position > this.#start) this.#addPiece(this.#slab.bytes.subarray(this.#start, this.#position));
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
    this.#slab.words.setUint8(this.#position++, value);
  }

  #uint32(value: number): void {
    this.#slab.words.setUint32(this.#position, value);
    this.#position += 4;
  }

  #copy(part: Part): void {
    if (part instanceof ByteSpan) {
      this.#position = part.copyTo(this.#slab, this.#position);
      return;
    }
    this.#slab.bytes.set(part, this.#position);
    this.#position += part.length;
  }
}
