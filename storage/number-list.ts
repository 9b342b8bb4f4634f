import { checkFormatVersion, StorageError } from './errors.ts';

/**
 * A list of integers, each in as few bytes as it needs. The top bit of a byte says that another follows. The first byte
 * holds the sign (0x40) and the lowest six bits of the magnitude, and each later byte the next seven.
 */

const MAX_BYTES_PER_NUMBER = 10;
/** What the last of those bytes counts for. */
const MAX_SCALE = 64 * 128 ** (MAX_BYTES_PER_NUMBER - 2);

export function encodeNumbers(numbers: readonly number[]): Buffer {
  const scratch = Buffer.allocUnsafe(numbers.length * MAX_BYTES_PER_NUMBER);
  let length = 0;
  for (const value of numbers) {
    // Arithmetic, because bit operators would cut the value to 32 bits.
    let byte = (Math.abs(value) % 64) | (value < 0 ? 0x40 : 0);
    for (let rest = Math.floor(Math.abs(value) / 64); rest > 0; rest = Math.floor(rest / 128)) {
      scratch[length++] = byte | 0x80;
      byte = rest % 128;
    }
    scratch[length++] = byte;
  }
  return scratch.subarray(0, length);
}

export class NumberReader {
  readonly #bytes: Buffer;
  readonly #subject: string;
  #position = 0;

  /** `subject` names the bytes in errors. */
  constructor(bytes: Buffer, subject: string) {
    this.#bytes = bytes;
    this.#subject = subject;
  }

  next(): number {
    let byte = this.#nextByte();
    const sign = byte & 0x40 ? -1 : 1;
    let magnitude = byte & 0x3f;
    for (let scale = 64; byte & 0x80; scale *= 128) {
      if (scale > MAX_SCALE) throw new StorageError('CORRUPT', `${this.#subject} has a number that is too long`);
      byte = this.#nextByte();
      magnitude += (byte & 0x7f) * scale;
    }
    return sign * magnitude;
  }

  /** Reads a count, and then that many items. */
  each(readItem: () => void): void {
    for (let left = this.next(); left > 0; left--) readItem();
  }

  /** As `each`, keeping the items. */
  list<T>(readItem: () => T): T[] {
    const items: T[] = [];
    this.each(() => items.push(readItem()));
    return items;
  }

  expectVersion(known: number): void {
    checkFormatVersion(this.#subject, this.next(), known);
  }

  #nextByte(): number {
    const byte = this.#bytes[this.#position++];
    if (byte === undefined) throw new StorageError('CORRUPT', `${this.#subject} ends early`);
    return byte;
  }
}
