import { InvalidBatchError } from './invalid-batch-error.ts';

const MAX_VARINT_BYTES = 5;
const MAX_VARLONG_BYTES = 10;
export const NULL_LENGTH = -1;

/** Steps through the fields of records without allocating, and never past `end`. */
export class RecordScanner {
  readonly bytes: Buffer;
  position: number;
  end: number;

  constructor(bytes: Buffer, position: number, end: number) {
    this.bytes = bytes;
    this.position = position;
    this.end = end;
  }

  byte(): number {
    if (this.position >= this.end) throw new InvalidBatchError('invalid', 'a record ends in the middle of a field');
    return this.bytes[this.position++] as number;
  }

  varint(): number {
    let encoded = 0;
    for (let shift = 0; shift < 7 * MAX_VARINT_BYTES; shift += 7) {
      const byte = this.byte();
      // Clients disagree on what bits beyond the 32nd mean, so they would read different records.
      if (shift === 28 && byte > 0x0f) break;
      encoded |= (byte & 0x7f) << shift;
      if (byte < 0x80) return (encoded >>> 1) ^ -(encoded & 1);
    }
    throw new InvalidBatchError('invalid', 'a record has a varint of more than 32 bits');
  }

  varlong(): number {
    let byte = this.byte();
    const negative = (byte & 1) === 1;
    let size = (byte & 0x7f) >>> 1;
    for (let count = 1, scale = 0x40; byte >= 0x80; count++, scale *= 0x80) {
      byte = this.byte();
      if (count === MAX_VARLONG_BYTES - 1 && byte > 1) {
        throw new InvalidBatchError('invalid', 'a record has a varint of more than 64 bits');
      }
      size += (byte & 0x7f) * scale;
    }
    return negative ? -size - 1 : size;
  }

  /** Steps over a field and returns its length, or `NULL_LENGTH`. The field ends at the new position. */
  skipField(): number {
    const length = this.varint();
    if (length === NULL_LENGTH) return length;
    if (length < 0 || length > this.end - this.position) {
      throw new InvalidBatchError('invalid', `a field claims ${length} bytes of the ${this.end - this.position} left`);
    }
    this.position += length;
    return length;
  }

  field(): Buffer | null {
    const length = this.skipField();
    return length === NULL_LENGTH ? null : this.bytes.subarray(this.position - length, this.position);
  }

  /** Reads a record's length and attributes, and narrows `end` to that record. */
  enterRecord(): void {
    this.end = this.bytes.length;
    const length = this.varint();
    if (length < 0 || length > this.end - this.position) {
      throw new InvalidBatchError('invalid', `a record claims ${length} bytes of the ${this.end - this.position} left`);
    }
    this.end = this.position + length;
    this.byte();
  }
}
