import { ByteArea } from '../../../storage/byte-span.ts';
import { BODY_FRAME, FRAME_END, FRAME_HEAD_BYTES, FRAME_OVERHEAD_BYTES, HEADER_FRAME, METHOD_FRAME } from './frames.ts';

/** A method, a content header and a body frame of one channel, in a row. Each pair of positions bounds a payload. */
export class MessageFrames {
  readonly area: ByteArea;
  channel = 0;
  methodStart = 0;
  methodEnd = 0;
  headerEnd = 0;
  bodyEnd = 0;

  constructor(chunk: Buffer) {
    this.area = new ByteArea(chunk);
  }

  get headerStart(): number {
    return this.methodEnd + FRAME_OVERHEAD_BYTES;
  }

  get bodyStart(): number {
    return this.headerEnd + FRAME_OVERHEAD_BYTES;
  }

  /** Returns whether three such frames, whole and well formed, begin at `position`. */
  findAt(position: number, maxPayloadBytes: number): boolean {
    if (position + FRAME_HEAD_BYTES > this.area.length) return false;
    this.channel = this.area.words.getUint16(position + 1);
    this.methodStart = position + FRAME_HEAD_BYTES;
    this.methodEnd = this.#payloadEnd(position, METHOD_FRAME, maxPayloadBytes);
    this.headerEnd = this.methodEnd && this.#payloadEnd(this.methodEnd + 1, HEADER_FRAME, maxPayloadBytes);
    this.bodyEnd = this.headerEnd && this.#payloadEnd(this.headerEnd + 1, BODY_FRAME, maxPayloadBytes);
    return this.bodyEnd > 0;
  }

  /** Zero unless the frame is as expected. */
  #payloadEnd(position: number, type: number, maxPayloadBytes: number): number {
    const { words, length } = this.area;
    if (position + FRAME_HEAD_BYTES > length) return 0;
    if (words.getUint8(position) !== type || words.getUint16(position + 1) !== this.channel) return 0;
    const payloadBytes = words.getInt32(position + 3);
    if (payloadBytes < 0 || payloadBytes > maxPayloadBytes) return 0;
    const end = position + FRAME_HEAD_BYTES + payloadBytes;
    return end < length && words.getUint8(end) === FRAME_END ? end : 0;
  }
}
