import { isUtf8 } from 'node:buffer';
import { malformed } from './errors.ts';

/** Exact up to 2^53, which no delivery tag or accepted size reaches. */
export function readUint64(buffer: Buffer, position: number): number {
  const high = buffer.readUInt32BE(position);
  const low = buffer.readUInt32BE(position + 4);
  // Without the product, the engine goes on treating a small result as an integer.
  return high === 0 ? low : high * 2 ** 32 + low;
}

/** Reads part of a buffer from front to back. Reading beyond that part is a frame error. */
export class Reader {
  readonly buffer: Buffer;
  readonly end: number;
  position: number;

  constructor(buffer: Buffer, start = 0, end = buffer.length) {
    this.buffer = buffer;
    this.position = start;
    this.end = end;
  }

  get isAtEnd(): boolean {
    return this.position === this.end;
  }

  /** Returns the position of the skipped bytes. */
  skip(bytes: number): number {
    const start = this.position;
    if (bytes > this.end - start) throw malformed('a field is longer than the frame or table that holds it');
    this.position += bytes;
    return start;
  }

  uint8(): number {
    return this.buffer[this.skip(1)] as number;
  }

  uint16(): number {
    const start = this.skip(2);
    return ((this.buffer[start] as number) << 8) | (this.buffer[start + 1] as number);
  }

  uint32(): number {
    return this.buffer.readUInt32BE(this.skip(4));
  }

  uint64(): number {
    return readUint64(this.buffer, this.skip(8));
  }

  /** A short string in which bytes that are not UTF-8 become replacement characters. */
  looseShortString(): string {
    return this.buffer.toString('utf8', this.skip(this.uint8()), this.position);
  }

  shortString(): string {
    const start = this.position + 1;
    const text = this.looseShortString();
    if (text.includes('\ufffd') && !isUtf8(this.buffer.subarray(start, this.position))) {
      throw malformed('Malformed UTF-8 in shortstr');
    }
    return text;
  }

  /** A copy, so that keeping it does not keep the socket's chunk. */
  longString(): Buffer {
    return Buffer.from(this.buffer.subarray(this.skip(this.uint32()), this.position));
  }

  /** Skips a part that starts with its 32-bit length, and returns a reader for it. */
  section(): Reader {
    return new Reader(this.buffer, this.skip(this.uint32()), this.position);
  }

  expectEnd(): void {
    if (!this.isAtEnd) throw malformed(`${this.end - this.position} bytes follow the last field`);
  }
}
