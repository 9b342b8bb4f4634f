import { isUtf8 } from 'node:buffer';
import { AmqpError } from '../wire/errors.ts';
import { decodeTable, encodeTable } from '../wire/field-table.ts';
import type { FieldValue } from '../wire/field-value.ts';

/** The end of the year 9999. Python's clients fail to decode a message with a later time. */
export const MAX_TIMESTAMP_SECONDS = 253_402_300_799n;

const INTEGER_RANGES = {
  b: [-(2 ** 7), 2 ** 7],
  B: [0, 2 ** 8],
  s: [-(2 ** 15), 2 ** 15],
  u: [0, 2 ** 16],
  I: [-(2 ** 31), 2 ** 31],
  i: [0, 2 ** 32],
} as const;
/** No number's text is longer. */
const MAX_NUMBER_LENGTH = 32;
/** Starts the type of a value that its text does not determine. The encoded value follows, in base64. */
const ENCODED = '=';
/** Before the value in a table of one entry with an empty name: the table's length, and the name's. */
const WRAPPING_BYTES = 5;

function decimalText({ scale, digits }: { scale: number; digits: number }): string {
  const text = String(digits).padStart(scale + 1, '0');
  return scale === 0 ? text : `${text.slice(0, -scale)}.${text.slice(-scale)}`;
}

function jsonOf(field: FieldValue): string {
  switch (field.type) {
    case 'S':
    case 'x':
      return JSON.stringify(field.value.toString(isUtf8(field.value) ? 'utf8' : 'base64'));
    case 'f':
    case 'd':
      return JSON.stringify(field.value);
    case 'D':
      return decimalText(field.value);
    case 'A':
      return `[${field.value.map(jsonOf).join()}]`;
    case 'F':
      return `{${[...field.value].map(([name, each]) => `${JSON.stringify(name)}:${jsonOf(each)}`).join()}}`;
    default:
      return String(field.value);
  }
}

/** A field as the value of a record's header: strings and bytes as they are, void as null, and the rest as JSON. */
export function headerValueOf(field: FieldValue): Buffer | null {
  if (field.type === 'S' || field.type === 'x' || field.type === 'V') return field.value;
  return Buffer.from(field.type === 'f' || field.type === 'd' ? String(field.value) : jsonOf(field));
}

/** A header's value as a field, when nothing says what type it has. */
export function untypedField(value: Buffer | null): FieldValue {
  return value ? { type: isUtf8(value) ? 'S' : 'x', value } : { type: 'V', value: null };
}

function unlessMalformed<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof AmqpError) return undefined;
    throw error;
  }
}

/** What `typedField` needs, beside the text, to make this field again. It has no comma. */
export function typeOf(field: FieldValue): string {
  if (field.type !== 'A' && field.type !== 'F' && field.type !== 'D') return field.type;
  const wrapped = unlessMalformed(() => encodeTable(new Map([['', field]])));
  return ENCODED + (wrapped?.toString('base64url', WRAPPING_BYTES) ?? '');
}

function decodeField(base64: string): FieldValue | undefined {
  const wrapped = Buffer.concat([Buffer.alloc(WRAPPING_BYTES), Buffer.from(base64, 'base64url')]);
  wrapped.writeUInt32BE(wrapped.length - 4);
  return unlessMalformed(() => decodeTable(wrapped).get(''));
}

function parseScalar(type: string, text: string): FieldValue | undefined {
  const number = Number(text);
  if (type === 't') return { type, value: text === 'true' };
  if (type === 'd') return { type, value: number };
  if (type === 'f') return { type, value: Math.fround(number) };
  if (!/^-?\d+$/.test(text)) return undefined;
  if (type === 'l') return { type, value: BigInt.asIntN(64, BigInt(text)) };
  if (type === 'T') return { type, value: BigInt.asUintN(64, BigInt(text)) };
  if (!Object.hasOwn(INTEGER_RANGES, type)) return undefined;
  const integerType = type as keyof typeof INTEGER_RANGES;
  const [min, end] = INTEGER_RANGES[integerType];
  return number >= min && number < end ? { type: integerType, value: number } : undefined;
}

/** Whether every client can decode it. */
export function isHarmless(field: FieldValue): boolean {
  switch (field.type) {
    case 'S':
      return isUtf8(field.value);
    case 'f':
    case 'd':
      return Number.isFinite(field.value);
    case 'T':
      return field.value <= MAX_TIMESTAMP_SECONDS;
    case 'A':
      return field.value.every(isHarmless);
    case 'F':
      return [...field.value].every(([name, each]) => Buffer.byteLength(name) <= 0xff && isHarmless(each));
    default:
      return true;
  }
}

/**
 * The field that `typeOf` and `headerValueOf` described. Any client can write both, so the type counts only if it gives
 * a harmless field whose text is this very value.
 */
export function typedField(type: string, value: Buffer | null): FieldValue {
  if (!value || type === 'S') return untypedField(value);
  if (type === 'x') return { type, value };
  const field = type.startsWith(ENCODED)
    ? decodeField(type.slice(ENCODED.length))
    : parseScalar(type, value.toString('latin1', 0, MAX_NUMBER_LENGTH));
  return field && isHarmless(field) && headerValueOf(field)?.equals(value) ? field : untypedField(value);
}
