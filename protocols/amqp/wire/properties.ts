import { malformed } from './errors.ts';
import { checkValue, readTable } from './field-table.ts';
import { EMPTY_TABLE, type FieldTable } from './field-value.ts';
import { Reader } from './reader.ts';
import { Writer } from './writer.ts';

/** The flags of the properties that are not plain short strings, or that the broker looks at. */
const CONTENT_TYPE = 1 << 15;
const CONTENT_ENCODING = 1 << 14;
const HEADERS = 1 << 13;
const DELIVERY_MODE = 1 << 12;
const PRIORITY = 1 << 11;
const EXPIRATION = 1 << 8;
const TIMESTAMP = 1 << 6;
const USER_ID = 1 << 4;
const LAST_PROPERTY = 1 << 2;

const PERSISTENT_MODE = 2;
const LETTER_B = 0x42;
const LETTER_C = 0x43;

/** The few facts about a message's properties that every publish needs. */
export interface PropertySummary {
  isPersistent: boolean;
  expiration: string | undefined;
  userId: string | undefined;
  /** Whether there is a header named `CC` or `BCC`. */
  hasCopyHeader: boolean;
}

function isCopyHeader(buffer: Buffer, start: number, end: number): boolean {
  const fits = end - start === 2 || (end - start === 3 && buffer[start] === LETTER_B);
  return fits && buffer[end - 2] === LETTER_C && buffer[end - 1] === LETTER_C;
}

function checkHeaders(entries: Reader, summary: PropertySummary): void {
  while (!entries.isAtEnd) {
    if (isCopyHeader(entries.buffer, entries.skip(entries.uint8()), entries.position)) summary.hasCopyHeader = true;
    checkValue(entries);
  }
}

/** Checks every length and type, so that what is stored cannot break a consumer's decoder, and builds no table. */
export function checkProperties(properties: Buffer): PropertySummary {
  const reader = new Reader(properties);
  const summary: PropertySummary = {
    isPersistent: false,
    expiration: undefined,
    userId: undefined,
    hasCopyHeader: false,
  };
  let flags = reader.uint16();
  if (flags % LAST_PROPERTY !== 0) throw malformed('the content header flags a property that does not exist');
  while (flags !== 0) {
    const flag = 1 << (31 - Math.clz32(flags));
    flags ^= flag;
    if (flag === HEADERS) checkHeaders(reader.section(), summary);
    else if (flag === DELIVERY_MODE) summary.isPersistent = reader.uint8() === PERSISTENT_MODE;
    else if (flag === PRIORITY) reader.skip(1);
    else if (flag === TIMESTAMP) reader.skip(8);
    else if (flag === EXPIRATION) summary.expiration = reader.looseShortString();
    else if (flag === USER_ID) summary.userId = reader.looseShortString();
    else reader.skip(reader.uint8());
  }
  reader.expectEnd();
  return summary;
}

/** A reader that stands before the headers table, if there is one. */
function atHeaders(properties: Buffer): Reader | undefined {
  const reader = new Reader(properties);
  const flags = reader.uint16();
  if (flags & CONTENT_TYPE) reader.skip(reader.uint8());
  if (flags & CONTENT_ENCODING) reader.skip(reader.uint8());
  return flags & HEADERS ? reader : undefined;
}

export function readHeaders(properties: Buffer): FieldTable {
  const reader = atHeaders(properties);
  return reader ? readTable(reader) : EMPTY_TABLE;
}

/** A copy without the headers of this name, in which every other byte is as it arrived. */
export function withoutHeader(properties: Buffer, name: string): Buffer {
  const reader = atHeaders(properties);
  if (!reader) return properties;
  const writer = new Writer();
  writer.bytes(properties.subarray(0, reader.position));
  const entries = reader.section();
  writer.section(() => {
    while (!entries.isAtEnd) {
      const start = entries.position;
      const isKept = entries.looseShortString() !== name;
      checkValue(entries);
      if (isKept) writer.bytes(properties.subarray(start, entries.position));
    }
  });
  writer.bytes(properties.subarray(reader.position));
  return writer.finish();
}
