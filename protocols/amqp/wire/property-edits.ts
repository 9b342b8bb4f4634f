import { checkValue, encodeTable } from './field-table.ts';
import type { FieldTable } from './field-value.ts';
import { checkProperties } from './properties.ts';
import { Reader } from './reader.ts';
import { Writer } from './writer.ts';

const CONTENT_TYPE = 1 << 15;
const CONTENT_ENCODING = 1 << 14;
const HEADERS = 1 << 13;
const DELIVERY_MODE = 1 << 12;
const PRIORITY = 1 << 11;
const EXPIRATION = 1 << 8;
const TABLE_LENGTH_BYTES = 4;

/** Moves to where the headers are or would be, and returns the flags. */
function skipToHeaders(reader: Reader): number {
  const flags = reader.uint16();
  if (flags & CONTENT_TYPE) reader.skip(reader.uint8());
  if (flags & CONTENT_ENCODING) reader.skip(reader.uint8());
  return flags;
}

export const flagsPriority = (flags: number): boolean => (flags & PRIORITY) !== 0;
export const flagsExpiration = (flags: number): boolean => (flags & EXPIRATION) !== 0;

/** Zero if the message has none. */
export function priorityOf(properties: Buffer): number {
  if (!(properties.readUInt16BE(0) & PRIORITY)) return 0;
  const reader = new Reader(properties);
  const flags = skipToHeaders(reader);
  if (flags & HEADERS) reader.skip(reader.uint32());
  if (flags & DELIVERY_MODE) reader.skip(1);
  return reader.uint8();
}

export function expirationMsOf(properties: Buffer): number | undefined {
  if (!(properties.readUInt16BE(0) & EXPIRATION)) return undefined;
  const ttlMs = Number(checkProperties(properties).expiration);
  return Number.isSafeInteger(ttlMs) && ttlMs >= 0 ? ttlMs : undefined;
}

/** A copy with these headers in place of any of the same names. Every other byte is as it arrived. */
export function withHeaders(properties: Buffer, added: FieldTable): Buffer {
  const reader = new Reader(properties);
  const flags = skipToHeaders(reader);
  const writer = new Writer();
  writer.uint16(flags | HEADERS);
  writer.bytes(properties.subarray(2, reader.position));
  const entries = flags & HEADERS ? reader.section() : undefined;
  writer.section(() => {
    while (entries && !entries.isAtEnd) {
      const start = entries.position;
      const isKept = !added.has(entries.looseShortString());
      checkValue(entries);
      if (isKept) writer.bytes(properties.subarray(start, entries.position));
    }
    writer.bytes(encodeTable(added).subarray(TABLE_LENGTH_BYTES));
  });
  writer.bytes(properties.subarray(reader.position));
  return writer.finish();
}
