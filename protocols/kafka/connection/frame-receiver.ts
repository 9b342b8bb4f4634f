import { MAX_SLAB_BYTES, MIN_SLAB_BYTES, Slab } from '../../../storage/slab.ts';
import { FRAME_SIZE_BYTES } from '../wire/codec.ts';
import { ProtocolError } from '../wire/protocol-error.ts';

/** A client cannot claim more memory than this for each byte that it has sent, whatever size it announces. */
const MAX_RESERVED_PER_RECEIVED_BYTE = 16;
/** As an object, a tiny frame takes many times its size. */
const MAX_WHOLE_FRAMES = 64;
const NO_BYTES = Buffer.alloc(0);

/** A request without its size prefix. */
export interface Frame {
  readonly bytes: Buffer;
  /** What `bytes` lies in, held once. */
  readonly slab: Slab | undefined;
}

/** Cuts a stream into size-prefixed frames. Each is copied once, so the chunks may be overwritten after `push`. */
export class FrameReceiver {
  /** A change holds for the frames whose size has yet to be read. */
  maxFrameBytes: number;
  /** A bad size ends the list. */
  readonly #whole: (Frame | ProtocolError)[] = [];
  /** What came while the list was full, from `#uncutStart` to `#uncutEnd`. */
  #uncut: Buffer = NO_BYTES;
  #uncutStart = 0;
  #uncutEnd = 0;
  #bufferedBytes = 0;
  #isUnreadable = false;
  /** Of the frame that is arriving. */
  #prefixBytes = 0;
  #frameBytes = 0;
  #filledBytes = 0;
  #room: Buffer = NO_BYTES;
  #slab: Slab | undefined;

  constructor(maxFrameBytes: number) {
    this.maxFrameBytes = maxFrameBytes;
  }

  /** What has arrived that `next` has not returned. */
  get bufferedBytes(): number {
    return this.#bufferedBytes;
  }

  push(chunk: Buffer): void {
    this.#bufferedBytes += chunk.length;
    const position = this.#uncut === NO_BYTES ? this.#cut(chunk, 0, chunk.length) : 0;
    if (position < chunk.length && !this.#isUnreadable) this.#keepUncut(chunk.subarray(position));
  }

  /** The next whole frame. A size out of bounds is a `ProtocolError`, once the frames before it have been taken. */
  next(): Frame | undefined {
    if (this.#whole.length === 0 && this.#uncut !== NO_BYTES) {
      this.#uncutStart = this.#cut(this.#uncut, this.#uncutStart, this.#uncutEnd);
      if (this.#uncutStart === this.#uncutEnd) this.#uncut = NO_BYTES;
    }
    const frame = this.#whole[0];
    if (frame instanceof ProtocolError) throw frame;
    if (frame === undefined) return undefined;
    this.#whole.shift();
    this.#bufferedBytes -= FRAME_SIZE_BYTES + frame.bytes.length;
    return frame;
  }

  /** Returns how far it got. */
  #cut(source: Buffer, start: number, end: number): number {
    let position = start;
    while (position < end && this.#whole.length < MAX_WHOLE_FRAMES && !this.#isUnreadable) {
      if (this.#prefixBytes < FRAME_SIZE_BYTES) this.#readPrefixByte(source[position++] as number);
      else position += this.#fill(source, position, end);
    }
    return position;
  }

  #keepUncut(bytes: Buffer): void {
    if (this.#uncutEnd + bytes.length > this.#uncut.length) {
      const kept = this.#uncut.subarray(this.#uncutStart, this.#uncutEnd);
      this.#uncut = Buffer.allocUnsafe(2 * kept.length + bytes.length);
      this.#uncutStart = 0;
      this.#uncutEnd = kept.copy(this.#uncut);
    }
    this.#uncutEnd += bytes.copy(this.#uncut, this.#uncutEnd);
  }

  #readPrefixByte(byte: number): void {
    const size = (this.#frameBytes << 8) | byte;
    this.#frameBytes = size;
    if (++this.#prefixBytes < FRAME_SIZE_BYTES || (size > 0 && size <= this.maxFrameBytes)) return;
    this.#whole.push(new ProtocolError(`a frame's size is ${size} bytes, outside 1 to ${this.maxFrameBytes}`));
    this.#isUnreadable = true;
  }

  /** Returns how much it took. */
  #fill(source: Buffer, position: number, end: number): number {
    const count = Math.min(end - position, this.#frameBytes - this.#filledBytes);
    if (this.#filledBytes + count > this.#room.length) this.#makeRoom(this.#filledBytes + count);
    source.copy(this.#room, this.#filledBytes, position, position + count);
    this.#filledBytes += count;
    if (this.#filledBytes < this.#frameBytes) return count;
    this.#whole.push({ bytes: this.#room, slab: this.#slab });
    this.#prefixBytes = 0;
    this.#frameBytes = 0;
    this.#filledBytes = 0;
    this.#room = NO_BYTES;
    this.#slab = undefined;
    return count;
  }

  #makeRoom(receivedBytes: number): void {
    const bytes = Math.min(this.#frameBytes, receivedBytes * MAX_RESERVED_PER_RECEIVED_BYTE);
    const fitsSlab = bytes === this.#frameBytes && bytes >= MIN_SLAB_BYTES && bytes <= MAX_SLAB_BYTES;
    this.#slab = fitsSlab ? Slab.take(bytes) : undefined;
    const room = this.#slab?.bytes.subarray(0, bytes) ?? Buffer.allocUnsafe(bytes);
    if (this.#filledBytes > 0) this.#room.copy(room, 0, 0, this.#filledBytes);
    this.#room = room;
  }
}
