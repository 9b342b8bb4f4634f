import { ByteSpan } from '../../../storage/byte-span.ts';
import type { RecordView } from '../../../storage/records/record-reader.ts';
import { NULL_LENGTH } from '../../../storage/records/record-scanner.ts';
import { SpannedContent } from '../wire/frames.ts';
import { TYPES_PREFIX, TYPES_VERSION } from './header-table.ts';
import { NATIVE_DETAILS } from './native-details.ts';
import {
  codeOf,
  EXCHANGE_NAME,
  endsInRepeat,
  FALSE_TEXT,
  holds,
  INTEGER_TYPES,
  integerIn,
  isReserved,
  isText,
  MAX_INPUT_BYTES,
  MAX_TABLE_ENTRIES,
  PROPERTIES,
  type Property,
  propertyOf,
  ROUTING_KEY_NAME,
  Scratch,
  spanOf,
  TABLE_FLAG,
  TRUE_TEXT,
  TYPES_NAME,
} from './transcoding.ts';

const [STRING, BYTES, BOOLEAN, VOID, COMMA] = [codeOf('S'), codeOf('x'), codeOf('t'), codeOf('V'), codeOf(',')];
const NO_TABLE = spanOf(TYPES_VERSION);
const TABLE_TYPES = spanOf(TYPES_PREFIX);
const NATIVE_NAME = spanOf(NATIVE_DETAILS);
const MAX_SHORT_BYTES = 0xff;
const PERSISTENT = 2;
const [DELIVERY_MODE, TIMESTAMP] = ['deliveryMode', 'timestamp'].map((wanted) =>
  PROPERTIES.find(({ name }) => name === wanted),
) as [Property, Property];

const out = new Scratch();

/** A record's headers, by what each stands for. */
class SortedHeaders {
  exchange: ByteSpan | undefined;
  routingKey: ByteSpan | undefined;
  types: ByteSpan | undefined;
  flags = 0;
  /** By the number of leading zeros in the property's flag, as 16 bits. */
  properties: ByteSpan[] | undefined;
  /** The application's own. */
  table: { readonly names: ByteSpan[]; readonly values: (ByteSpan | null)[] } | undefined;
}

const placeOf = (flag: number): number => Math.clz32(flag) - 16;
const equals = ({ area, start, length }: ByteSpan, other: ByteSpan): boolean =>
  holds(area, start, start + length, other);
const isShortString = ({ area, start, length }: ByteSpan): boolean =>
  length <= MAX_SHORT_BYTES && isText(area, start, start + length);

function sortReserved(sorted: SortedHeaders, name: ByteSpan, value: ByteSpan): boolean {
  if (!isShortString(value)) return false;
  if (equals(name, EXCHANGE_NAME)) sorted.exchange = value;
  else if (equals(name, ROUTING_KEY_NAME)) sorted.routingKey = value;
  else if (equals(name, TYPES_NAME)) sorted.types = value;
  else return sortProperty(sorted, name, value);
  return true;
}

function sortProperty(sorted: SortedHeaders, name: ByteSpan, value: ByteSpan): boolean {
  for (const property of PROPERTIES) {
    if (!equals(name, property.header)) continue;
    if (property.name === 'userId' || sorted.flags & property.flag) return false;
    sorted.flags |= property.flag;
    sorted.properties ??= new Array<ByteSpan>(PROPERTIES.length + 1);
    sorted.properties[placeOf(property.flag)] = value;
    return true;
  }
  return false;
}

function sortOwn(sorted: SortedHeaders, name: ByteSpan, value: ByteSpan | null): boolean {
  sorted.table ??= { names: [], values: [] };
  const { names, values } = sorted.table;
  values.push(value);
  return (
    names.push(name) <= MAX_TABLE_ENTRIES && isShortString(name) && !endsInRepeat(names) && !equals(name, NATIVE_NAME)
  );
}

function sortHeaders(record: RecordView): SortedHeaders | undefined {
  const { area } = record;
  const scanner = record.scanHeaders();
  if (scanner.end - scanner.position > MAX_INPUT_BYTES) return undefined;
  const sorted = new SortedHeaders();
  for (let left = scanner.varint(); left > 0; left--) {
    const nameLength = scanner.skipField();
    const name = new ByteSpan(area, scanner.position - nameLength, scanner.position);
    const length = scanner.skipField();
    const value = length === NULL_LENGTH ? null : new ByteSpan(area, scanner.position - length, scanner.position);
    const isOrdinary = isReserved(area, name.start, name.start + nameLength)
      ? value !== null && sortReserved(sorted, name, value)
      : sortOwn(sorted, name, value);
    if (!isOrdinary) return undefined;
  }
  return sorted;
}

function writeShortString(text: ByteSpan | null | undefined): void {
  out.byte(text?.length ?? 0);
  if (text) out.span(text);
}

function writeInteger(value: number, bytes: number): void {
  const { words } = out.area;
  if (bytes === 8) words.setInt32(out.position, Math.floor(value / 2 ** 32));
  if (bytes >= 4) words.setInt32(out.position + bytes - 4, value);
  else if (bytes === 2) words.setInt16(out.position, value);
  else words.setInt8(out.position, value);
  out.position += bytes;
}

function writeFieldValue(type: number, value: ByteSpan | null): boolean {
  if (!value) {
    out.byte(VOID);
    return true;
  }
  const { area, start, length } = value;
  if (type === STRING || type === BYTES) {
    out.byte(type === STRING && isText(area, start, start + length) ? STRING : BYTES);
    writeInteger(length, 4);
    out.span(value);
    return true;
  }
  out.byte(type);
  if (type === BOOLEAN) {
    const isTrue = equals(value, TRUE_TEXT);
    out.byte(Number(isTrue));
    return isTrue || equals(value, FALSE_TEXT);
  }
  const integer = INTEGER_TYPES.get(type);
  if (!integer) return false;
  const number = integerIn(area, start, start + length);
  writeInteger(number, integer.bytes);
  return number >= integer.min && number <= integer.max;
}

/** Whether `amqp.types` names a table of so many entries, with a type of one letter for each. */
function listsLetters({ area, start, length }: ByteSpan, count: number): boolean {
  const first = start + TABLE_TYPES.length;
  if (length !== TABLE_TYPES.length + Math.max(2 * count - 1, 0) || !holds(area, start, first, TABLE_TYPES))
    return false;
  for (let index = 0; index < length - TABLE_TYPES.length; index++) {
    if ((area.bytes[first + index] === COMMA) !== (index % 2 === 1)) return false;
  }
  return true;
}

function writeTable({ table, types }: SortedHeaders): boolean {
  const count = table?.names.length ?? 0;
  if (types && !listsLetters(types, count)) return false;
  const start = out.position + 4;
  out.position = start;
  for (let index = 0; table && index < count; index++) {
    writeShortString(table.names[index]);
    const type = types ? types.area.words.getUint8(types.start + TABLE_TYPES.length + 2 * index) : STRING;
    if (!writeFieldValue(type, table.values[index] ?? null)) return false;
  }
  out.area.words.setUint32(start - 4, out.position - start);
  return true;
}

/** With no text it is one of the two that are filled in. */
function writeProperty(property: Property, text: ByteSpan | undefined, timestampMs: number): boolean {
  const { bytes, range } = property;
  if (bytes === 0) writeShortString(text);
  if (!range) return true;
  const filledIn = property === DELIVERY_MODE ? PERSISTENT : Math.floor(timestampMs / 1000);
  const value = text ? integerIn(text.area, text.start, text.start + text.length) : filledIn;
  if (bytes > 0) writeInteger(value, bytes);
  return value >= range.min && value <= range.max;
}

function writeProperties(sorted: SortedHeaders, timestampMs: number): boolean {
  const { types, table, properties } = sorted;
  let { flags } = sorted;
  if (!types) flags |= DELIVERY_MODE.flag | TIMESTAMP.flag;
  if (table || (types && !equals(types, NO_TABLE))) flags |= TABLE_FLAG;
  writeInteger(flags, 2);
  while (flags !== 0) {
    const flag = 1 << (31 - Math.clz32(flags));
    const isWritten =
      flag === TABLE_FLAG
        ? writeTable(sorted)
        : writeProperty(propertyOf(flag), properties?.[placeOf(flag)], timestampMs);
    if (!isWritten) return false;
    flags ^= flag;
  }
  return true;
}

/**
 * What `contentFromHeaders` would make of a record, byte for byte. Undefined if that takes more than copying: for a
 * seal, a tombstone, a key that needs a header, a native producer's details, or headers that are repeated or not valid.
 */
export function transcodeToContent(record: RecordView): SpannedContent | undefined {
  const body = record.valueSpan;
  const sorted = body && sortHeaders(record);
  if (!body || !sorted) return undefined;
  const { exchange, routingKey, types } = sorted;
  // An AMQP publisher's key was made from the message, so it adds nothing.
  const key = types && routingKey ? null : record.keySpan;
  if (key && !(routingKey ? equals(key, routingKey) : isShortString(key))) return undefined;
  out.begin();
  writeShortString(exchange);
  writeShortString(routingKey ?? key);
  const address = out.take();
  return writeProperties(sorted, record.timestampMs) ? new SpannedContent(address, out.take(), body) : undefined;
}
