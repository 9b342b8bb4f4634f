// What the two directions share, which turn an ordinary message's bytes into a record's and back with nothing decoded.
import { isUtf8 } from 'node:buffer';
import { ByteArea, ByteSpan } from '../../../storage/byte-span.ts';
import { MAX_TTL_MS } from '../limits.ts';
import { MAX_TIMESTAMP_SECONDS } from './field-text.ts';
import {
  EXCHANGE,
  PROPERTY_HEADERS,
  type PropertyName,
  RESERVED_PREFIX,
  ROUTING_KEY,
  TYPES,
} from './reserved-headers.ts';

/** Of the properties, or the record's headers. What is made of them then needs no check against a frame's size. */
export const MAX_INPUT_BYTES = 4096;
/** Each name is compared with all those before it. */
export const MAX_TABLE_ENTRIES = 32;
/** So many digits always make a safe integer. */
const MAX_DIGITS = 15;
export const TABLE_FLAG = 1 << 13;

/** The input, an address, and what names, lengths and digits can add. */
const MAX_OUTPUT_BYTES = 2 * MAX_INPUT_BYTES;
const SLAB_BYTES = 8 * MAX_OUTPUT_BYTES;
const ZERO = 0x30;
const MINUS = 0x2d;

export const spanOf = (text: string): ByteSpan => ByteSpan.of(Buffer.from(text));
export const codeOf = (letter: string): number => letter.charCodeAt(0);

export const EXCHANGE_NAME = spanOf(EXCHANGE);
export const ROUTING_KEY_NAME = spanOf(ROUTING_KEY);
export const TYPES_NAME = spanOf(TYPES);
export const TRUE_TEXT = spanOf('true');
export const FALSE_TEXT = spanOf('false');
const RESERVED_START = spanOf(RESERVED_PREFIX);

export interface Property {
  readonly name: PropertyName;
  readonly header: ByteSpan;
  readonly flag: number;
  /** On the wire. Zero for a short string. */
  readonly bytes: number;
  /** Set if it is a number, or the text of one. */
  readonly range: { readonly min: number; readonly max: number } | undefined;
}

const NUMBERS: Partial<Record<PropertyName, readonly [bytes: number, min: number, max: number]>> = {
  deliveryMode: [1, 1, 2],
  priority: [1, 0, 0xff],
  expiration: [0, 0, MAX_TTL_MS],
  timestamp: [8, 0, Number(MAX_TIMESTAMP_SECONDS)],
};

/** In their order on the wire, where the table of headers comes third. */
export const PROPERTIES: readonly Property[] = PROPERTY_HEADERS.map(([header, name], index) => {
  const number = NUMBERS[name];
  const flag = 0x8000 >> (index < 2 ? index : index + 1);
  return {
    name,
    header: spanOf(header),
    flag,
    bytes: number?.[0] ?? 0,
    range: number && { min: number[1], max: number[2] },
  };
});

/** For any flag but the table's. */
export function propertyOf(flag: number): Property {
  const place = Math.clz32(flag) - 16;
  return PROPERTIES[place < 2 ? place : place - 1] as Property;
}

export interface IntegerType {
  readonly bytes: number;
  readonly min: number;
  readonly max: number;
}

const signed = (bytes: number): IntegerType => ({ bytes, min: -(2 ** (8 * bytes - 1)), max: 2 ** (8 * bytes - 1) - 1 });
const unsigned = (bytes: number): IntegerType => ({ bytes, min: 0, max: 2 ** (8 * bytes) - 1 });

/** By the field type's letter. */
export const INTEGER_TYPES: ReadonlyMap<number, IntegerType> = new Map([
  [codeOf('b'), signed(1)],
  [codeOf('B'), unsigned(1)],
  [codeOf('s'), signed(2)],
  [codeOf('u'), unsigned(2)],
  [codeOf('I'), signed(4)],
  [codeOf('i'), unsigned(4)],
  [codeOf('l'), { bytes: 8, min: 1 - 10 ** MAX_DIGITS, max: 10 ** MAX_DIGITS - 1 }],
  [codeOf('T'), { bytes: 8, min: 0, max: Number(MAX_TIMESTAMP_SECONDS) }],
]);

export function isText({ bytes }: ByteArea, start: number, end: number): boolean {
  let allBits = 0;
  for (let position = start; position < end; position++) allBits |= bytes[position] as number;
  return allBits < 0x80 || isUtf8(bytes.subarray(start, end));
}

export function holds(area: ByteArea, start: number, end: number, wanted: ByteSpan): boolean {
  return end - start === wanted.length && area.matches(wanted.area, wanted.start, start, end);
}

export function isReserved(area: ByteArea, start: number, end: number): boolean {
  return end - start >= RESERVED_START.length && holds(area, start, start + RESERVED_START.length, RESERVED_START);
}

/** Whether the last of these names is also among the others. */
export function endsInRepeat(names: readonly ByteSpan[]): boolean {
  const { area, start, length } = names[names.length - 1] as ByteSpan;
  for (let index = 0; index < names.length - 1; index++) {
    if (holds(area, start, start + length, names[index] as ByteSpan)) return true;
  }
  return false;
}

/** NaN unless the text is just what `String` makes of an integer. */
export function integerIn({ bytes }: ByteArea, start: number, end: number): number {
  const first = bytes[start] === MINUS ? start + 1 : start;
  if (first >= end || end - first > MAX_DIGITS || (bytes[first] === ZERO && end - start > 1)) return Number.NaN;
  let value = 0;
  for (let position = first; position < end; position++) {
    const digit = (bytes[position] as number) - ZERO;
    if (digit < 0 || digit > 9) return Number.NaN;
    value = 10 * value + digit;
  }
  return first === start ? value : -value;
}

/** Writes many small results into one slab, which is never written twice and is garbage once they all are. */
export class Scratch {
  area = new ByteArea(Buffer.alloc(0));
  position = 0;
  #start = 0;

  /** Makes room for what one message becomes, and drops what was written and not taken. */
  begin(): void {
    if (this.#start + MAX_OUTPUT_BYTES > this.area.length) {
      this.area = new ByteArea(Buffer.allocUnsafeSlow(SLAB_BYTES));
      this.#start = 0;
    }
    this.position = this.#start;
  }

  byte(value: number): void {
    this.area.words.setUint8(this.position++, value);
  }

  copy(from: ByteArea, start: number, end: number): void {
    this.position = from.copyTo(this.area, this.position, start, end);
  }

  span(span: ByteSpan): void {
    this.position = span.copyTo(this.area, this.position);
  }

  /** What has been written since `begin`, or the last `take`. */
  take(): ByteSpan {
    const span = new ByteSpan(this.area, this.#start, this.position);
    this.#start = this.position;
    return span;
  }
}
