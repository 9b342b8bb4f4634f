import { malformed } from './errors.ts';
import { checkValue, readTable, writeTable } from './field-table.ts';
import { EMPTY_TABLE, type FieldTable } from './field-value.ts';
import { Reader } from './reader.ts';
import { Writer } from './writer.ts';

/** The flags of the properties that are not plain short strings, or that the broker looks at. */
const CONTENT_TYPE = 1 << 15;
const CONTENT_ENCODING = 1 << 14;
const HEADERS = 1 << 13;
const DELIVERY_MODE = 1 << 12;
const PRIORITY = 1 << 11;
const REPLY_TO = 1 << 9;
const EXPIRATION = 1 << 8;
const TIMESTAMP = 1 << 6;
const USER_ID = 1 << 4;
const LAST_PROPERTY = 1 << 2;

/** The pseudo-queue through which a requester gets replies without declaring a queue. */
export const DIRECT_REPLY_TO = 'amq.rabbitmq.reply-to';

const NO_PROPERTIES = Buffer.alloc(2);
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
  wantsDirectReply: boolean;
}

function isCopyHeader(buffer: Buffer, start: number, end: number): boolean {
  const fits = end - start === 2 || (end - start === 3 && buffer[start] === LETTER_B);
  return fits && buffer[end - 2] === LETTER_C && buffer[end - 1] === LETTER_C;
}

function readsDirectReplyTo(reader: Reader): boolean {
  const bytes = reader.uint8();
  const start = reader.skip(bytes);
  return bytes === DIRECT_REPLY_TO.length && reader.buffer.toString('latin1', start, start + bytes) === DIRECT_REPLY_TO;
}

function checkHeaders(entries: Reader, summary: PropertySummary): void {
  while (!entries.isAtEnd) {
    if (isCopyHeader(entries.buffer, entries.skip(entries.uint8()), entries.position)) summary.hasCopyHeader = true;
    checkValue(entries);
  }
}

/** Checks every length and type, so that what is stored cannot break a consumer's decoder, and builds no table. */
export function checkProperties(buffer: Buffer, start = 0, end = buffer.length): PropertySummary {
  const reader = new Reader(buffer, start, end);
  const summary: PropertySummary = {
    isPersistent: false,
    expiration: undefined,
    userId: undefined,
    hasCopyHeader: false,
    wantsDirectReply: false,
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
    else if (flag === REPLY_TO) summary.wantsDirectReply = readsDirectReplyTo(reader);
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

/** The properties of the class `basic`. One that is absent on the wire is undefined. */
export interface Properties {
  contentType?: string;
  contentEncoding?: string;
  headers?: FieldTable;
  deliveryMode?: number;
  priority?: number;
  correlationId?: string;
  replyTo?: string;
  expiration?: string;
  messageId?: string;
  /** In seconds. */
  timestamp?: bigint;
  type?: string;
  userId?: string;
  appId?: string;
  clusterId?: string;
}

/** In their order on the wire, which is that of their flags from the highest bit down. */
const PROPERTY_NAMES = [
  'contentType',
  'contentEncoding',
  'headers',
  'deliveryMode',
  'priority',
  'correlationId',
  'replyTo',
  'expiration',
  'messageId',
  'timestamp',
  'type',
  'userId',
  'appId',
  'clusterId',
] as const satisfies readonly (keyof Properties)[];

/** Bytes that are not UTF-8 become replacement characters. `withProperties` changes a message without that loss. */
export function decodeProperties(bytes: Buffer): Properties {
  const reader = new Reader(bytes);
  const flags = reader.uint16();
  const properties: Properties = {};
  for (const [index, name] of PROPERTY_NAMES.entries()) {
    if (!(flags & (CONTENT_TYPE >> index))) continue;
    if (name === 'headers') properties.headers = readTable(reader);
    else if (name === 'deliveryMode' || name === 'priority') properties[name] = reader.uint8();
    else if (name === 'timestamp') properties.timestamp = bytes.readBigUInt64BE(reader.skip(8));
    else properties[name] = reader.looseShortString();
  }
  return properties;
}

/** A text of more than 255 bytes, or a number that does not fit its field, is a `RangeError`. */
export function encodeProperties(properties: Properties): Buffer {
  return withProperties(NO_PROPERTIES, properties);
}

function skipProperty(reader: Reader, flag: number): void {
  if (flag === HEADERS) reader.skip(reader.uint32());
  else if (flag === DELIVERY_MODE || flag === PRIORITY) reader.skip(1);
  else reader.skip(flag === TIMESTAMP ? 8 : reader.uint8());
}

function writeProperty(writer: Writer, value: NonNullable<Properties[keyof Properties]>): void {
  if (typeof value === 'string') writer.shortString(value);
  else if (typeof value === 'number') writer.uint8(value);
  else if (typeof value === 'bigint') writer.put(8, (buffer, position) => buffer.writeBigUInt64BE(value, position));
  else writeTable(writer, value);
}

/** A copy with these properties set, or removed where given as undefined. Every other is as it arrived. */
export function withProperties(bytes: Buffer, changes: Properties): Buffer {
  const reader = new Reader(bytes);
  const writer = new Writer();
  let flags = reader.uint16();
  writer.uint16(0);
  for (const [index, name] of PROPERTY_NAMES.entries()) {
    const flag = CONTENT_TYPE >> index;
    const start = reader.position;
    if (flags & flag) skipProperty(reader, flag);
    const value = changes[name];
    if (value !== undefined) {
      flags |= flag;
      writeProperty(writer, value);
    } else if (name in changes) {
      flags &= ~flag;
    } else if (flags & flag) {
      writer.bytes(bytes.subarray(start, reader.position));
    }
  }
  const changed = writer.finish();
  changed.writeUInt16BE(flags);
  return changed;
}
