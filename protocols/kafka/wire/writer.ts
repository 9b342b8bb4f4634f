import { writeInt16, writeInt32 } from '../../../storage/integers.ts';
import { writeInt64 } from '../../../storage/records/batch.ts';
import { MAX_STRING_BYTES, NULL_LENGTH } from './reader.ts';

const FIRST_PAGE_BYTES = 256;
const MAX_PAGE_BYTES = 64 * 1024;
/** Below this size, copying a buffer costs less than giving it a place of its own in a vectored write. */
const MIN_SHARED_BYTES = 512;
const UUID_BYTES = 16;

/** Writes Kafka's primitive types into a list of buffers. Record batches join the list as they are. */
export class Writer {
  readonly #chunks: Buffer[] = [];
  #page = Buffer.allocUnsafe(FIRST_PAGE_BYTES);
  /** Where the part of the page that is not yet in `#chunks` starts. */
  #start = 0;
  #position = 0;

  bool(value: boolean): void {
    this.int8(value ? 1 : 0);
  }

  int8(value: number): void {
    const position = this.#reserve(1);
    this.#page.writeInt8(value, position);
  }

  int16(value: number): void {
    const position = this.#reserve(2);
    writeInt16(this.#page, value, position);
  }

  int32(value: number): void {
    const position = this.#reserve(4);
    writeInt32(this.#page, value, position);
  }

  float64(value: number): void {
    const position = this.#reserve(8);
    this.#page.writeDoubleBE(value, position);
  }

  int64(value: number): void {
    const position = this.#reserve(8);
    writeInt64(this.#page, value, position);
  }

  uuid(value: string): void {
    const position = this.#reserve(UUID_BYTES);
    const written = this.#page.write(value.replaceAll('-', ''), position, UUID_BYTES, 'hex');
    // The page is not zeroed, so a short write would send stale memory.
    if (written !== UUID_BYTES) throw new RangeError('a UUID needs 32 hexadecimal digits');
  }

  unsignedVarint(value: number): void {
    let rest = value;
    for (; rest > 0x7f; rest >>>= 7) this.int8((rest & 0x7f) - 0x80);
    this.int8(rest);
  }

  string(value: string | null, compact: boolean): void {
    const length = value === null ? NULL_LENGTH : Buffer.byteLength(value);
    if (length > MAX_STRING_BYTES) throw new RangeError(`a string of ${length} bytes is over ${MAX_STRING_BYTES}`);
    if (compact) this.unsignedVarint(length + 1);
    else this.int16(length);
    if (!value) return;
    const position = this.#reserve(length);
    this.#page.write(value, position);
  }

  bytes(value: Buffer | readonly Buffer[] | null, compact: boolean): void {
    const parts = Buffer.isBuffer(value) ? [value] : value;
    this.#length(parts ? totalBytes(parts) : NULL_LENGTH, compact);
    if (parts) for (const part of parts) this.#append(part);
  }

  array<T>(values: readonly T[] | null, compact: boolean, writeElement: (writer: Writer, value: T) => void): void {
    this.#length(values ? values.length : NULL_LENGTH, compact);
    if (values) for (const value of values) writeElement(this, value);
  }

  taggedField(tag: number, writeValue: (writer: Writer) => void): void {
    const inner = new Writer();
    writeValue(inner);
    const parts = inner.finish();
    this.unsignedVarint(tag);
    this.unsignedVarint(totalBytes(parts));
    for (const part of parts) this.#append(part);
  }

  finish(): Buffer[] {
    this.#cut();
    return this.#chunks;
  }

  #length(length: number, compact: boolean): void {
    if (compact) this.unsignedVarint(length + 1);
    else this.int32(length);
  }

  #append(part: Buffer): void {
    if (part.length >= MIN_SHARED_BYTES) {
      this.#cut();
      this.#chunks.push(part);
      return;
    }
    const position = this.#reserve(part.length);
    this.#page.set(part, position);
  }

  #cut(): void {
    if (this.#position > this.#start) this.#chunks.push(this.#page.subarray(this.#start, this.#position));
    this.#start = this.#position;
  }

  /** Returns where to write. It may replace `#page`, so call it before reading that field. */
  #reserve(length: number): number {
    if (this.#position + length > this.#page.length) {
      this.#cut();
      this.#page = Buffer.allocUnsafe(Math.max(length, Math.min(this.#page.length * 2, MAX_PAGE_BYTES)));
      this.#start = 0;
      this.#position = 0;
    }
    this.#position += length;
    return this.#position - length;
  }
}

export function totalBytes(buffers: readonly Buffer[]): number {
  let total = 0;
  for (const buffer of buffers) total += buffer.length;
  return total;
}
