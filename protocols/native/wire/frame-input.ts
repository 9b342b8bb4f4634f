import { ProtocolError } from './errors.ts';

const SIZE_BYTES = 4;
const EMPTY = Buffer.alloc(0);

/**
 * Cuts a byte stream into size-prefixed frames. Those within one chunk are views of it. A longer one is gathered in a
 * buffer that doubles as it fills, so memory follows what has arrived and not what was announced.
 */
export class FrameInput {
  readonly #maxFrameBytes: number;
  #buffer: Buffer = EMPTY;
  #start = 0;
  #end = 0;

  constructor(maxFrameBytes: number) {
    this.#maxFrameBytes = maxFrameBytes;
  }

  get bufferedBytes(): number {
    return this.#end - this.#start;
  }

  push(chunk: Buffer): void {
    const held = this.bufferedBytes;
    if (held === 0) {
      this.#hold(chunk, chunk.length);
      return;
    }
    if (this.#end + chunk.length > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(2 * held + chunk.length);
      this.#hold(larger, this.#buffer.copy(larger, 0, this.#start, this.#end));
    }
    this.#end += chunk.copy(this.#buffer, this.#end);
  }

  /** The next whole frame without its size, which stays valid. A size out of bounds is a `ProtocolError`. */
  next(): Buffer | undefined {
    if (this.bufferedBytes < SIZE_BYTES) return undefined;
    const size = this.#buffer.readUInt32BE(this.#start);
    if (size > this.#maxFrameBytes) {
      throw new ProtocolError(`a frame has ${size} bytes, and the limit is ${this.#maxFrameBytes}`);
    }
    if (this.bufferedBytes < SIZE_BYTES + size) return undefined;
    this.#start += SIZE_BYTES + size;
    const frame = this.#buffer.subarray(this.#start - size, this.#start);
    if (this.#start === this.#end) this.#hold(EMPTY, 0);
    return frame;
  }

  #hold(buffer: Buffer, length: number): void {
    this.#buffer = buffer;
    this.#start = 0;
    this.#end = length;
  }
}
