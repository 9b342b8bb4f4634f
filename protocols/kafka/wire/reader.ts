import { readInt16, readInt32 } from '../../../storage/integers.ts';
import { readInt64 } from '../../../storage/records/batch.ts';
import { ProtocolError } from './protocol-error.ts';

/**
 * Array elements and tagged fields in one message, all levels together. An element of one byte becomes an object of a
 * hundred, so the frame limit alone would not bound memory.
 */
export const MAX_ELEMENTS_PER_MESSAGE = 500_000;
export const MAX_STRING_BYTES = 0x7fff;
export const NULL_LENGTH = -1;

const MAX_VARINT_BYTES = 5;
const UUID_BYTES = 16;
/** What a byte that is not UTF-8 grows to. */
const REPLACEMENT_CHARACTER_BYTES = 3;

/** Reads Kafka's primitive types from one frame. Whatever would pass the frame's end is a `ProtocolError`. */
export class Reader {
  readonly #frame: Buffer;
  #position = 0;
  #end: number;
  #elementsLeft = MAX_ELEMENTS_PER_MESSAGE;

  constructor(frame: Buffer) {
    this.#frame = frame;
    this.#end = frame.length;
  }

  get bytesLeft(): number {
    return this.#end - this.#position;
  }

  bool(): boolean {
    return this.int8() !== 0;
  }

  int8(): number {
    return this.#frame.readInt8(this.#take(1));
  }

  int16(): number {
    return readInt16(this.#frame, this.#take(2));
  }

  int32(): number {
    return readInt32(this.#frame, this.#take(4));
  }

  int64(): number {
    return readInt64(this.#frame, this.#take(8));
  }

  float64(): number {
    return this.#frame.readDoubleBE(this.#take(8));
  }

  uuid(): string {
    const hex = this.#frame.toString('hex', this.#take(UUID_BYTES), this.#position);
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
  }

  unsignedVarint(): number {
    let value = 0;
    for (let index = 0, scale = 1; index < MAX_VARINT_BYTES; index++, scale *= 0x80) {
      const byte = this.int8();
      value += (byte & 0x7f) * scale;
      if (byte >= 0) return value;
    }
    throw new ProtocolError(`a varint is longer than ${MAX_VARINT_BYTES} bytes`);
  }

  compactLength(): number {
    return this.unsignedVarint() - 1;
  }

  string(length: number, nullable: boolean): string | null {
    if (isNull(length, nullable)) return null;
    if (length > MAX_STRING_BYTES) throw new ProtocolError(`a string of ${length} bytes is over ${MAX_STRING_BYTES}`);
    const text = this.#frame.toString('utf8', this.#take(length), this.#position);
    // A name may be sent on to other clients, and must then fit in a string again.
    if (length * REPLACEMENT_CHARACTER_BYTES > MAX_STRING_BYTES && Buffer.byteLength(text) > MAX_STRING_BYTES) {
      throw new ProtocolError(`a string of ${length} bytes is not UTF-8`);
    }
    return text;
  }

  /** A copy, so that keeping a few bytes does not keep the whole frame. */
  bytes(length: number, nullable: boolean): Buffer | null {
    const view = this.records(length, nullable);
    return view && Buffer.from(view);
  }

  records(length: number, nullable: boolean): Buffer | null {
    return isNull(length, nullable) ? null : this.#frame.subarray(this.#take(length), this.#position);
  }

  array<T>(count: number, nullable: boolean, readElement: (reader: Reader) => T): T[] | null {
    if (isNull(count, nullable)) return null;
    this.#admitElements(count);
    const elements: T[] = [];
    for (let index = 0; index < count; index++) elements.push(readElement(this));
    return elements;
  }

  /** Reads a tag section. `readField` sees only that field's bytes, and whatever it leaves unread is skipped. */
  taggedFields<T>(target?: T, readField?: (reader: Reader, target: T, tag: number) => void): void {
    const count = this.unsignedVarint();
    this.#admitElements(count);
    const outerEnd = this.#end;
    for (let index = 0; index < count; index++) {
      const tag = this.unsignedVarint();
      const start = this.#take(this.unsignedVarint());
      if (!target || !readField) continue;
      this.#end = this.#position;
      this.#position = start;
      readField(this, target, tag);
      this.#position = this.#end;
      this.#end = outerEnd;
    }
  }

  #admitElements(count: number): void {
    if (count > this.bytesLeft) throw new ProtocolError(`${count} elements cannot fit in ${this.bytesLeft} bytes`);
    this.#elementsLeft -= count;
    if (this.#elementsLeft < 0) throw new ProtocolError(`a message has over ${MAX_ELEMENTS_PER_MESSAGE} elements`);
  }

  /** Steps over `length` bytes and returns where they start. */
  #take(length: number): number {
    const start = this.#position;
    if (length > this.#end - start) {
      throw new ProtocolError(`a field at byte ${start} needs ${length} bytes, and ${this.bytesLeft} are left`);
    }
    this.#position = start + length;
    return start;
  }
}

function isNull(length: number, nullable: boolean): boolean {
  if (length >= 0) return false;
  if (nullable) return true;
  throw new ProtocolError(`a field that cannot be null has the length ${length}`);
}
