import { type ByteArea, ByteSpan } from '../../../storage/byte-span.ts';
import { writeVarint } from '../../../storage/records/varint.ts';
import { readUint64 } from '../wire/reader.ts';
import { TYPES_PREFIX, TYPES_VERSION } from './header-table.ts';
import {
  codeOf,
  EXCHANGE_NAME,
  endsInRepeat,
  FALSE_TEXT,
  INTEGER_TYPES,
  type IntegerType,
  integerIn,
  isReserved,
  isText,
  MAX_INPUT_BYTES,
  MAX_TABLE_ENTRIES,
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
const NULL_LENGTH = -1;
/** Nearly all are below this, and a zigzag varint is then just their double. */
const ONE_BYTE_LENGTHS = 64;
const FLAGS_BYTES = 2;
const LENGTH_BYTES = 4;
/** The exchange, the routing key and the types. */
const CONSTANT_HEADERS = 3;
/** What a step returns in place of a position, if the message is not an ordinary one. */
const UNUSUAL = -1;

const out = new Scratch();

function writeLength(length: number): void {
  if (length >= 0 && length < ONE_BYTE_LENGTHS) out.byte(length << 1);
  else out.position = writeVarint(out.area.bytes, length, out.position);
}

function writeSpan(span: ByteSpan): void {
  writeLength(span.length);
  out.span(span);
}

/** Returns `end`. */
function writeBytes(area: ByteArea, start: number, end: number): number {
  writeLength(end - start);
  out.copy(area, start, end);
  return end;
}

function writeText(area: ByteArea, start: number, end: number): number {
  return isText(area, start, end) ? writeBytes(area, start, end) : UNUSUAL;
}

function writeShortString(area: ByteArea, position: number): number {
  return writeText(area, position + 1, position + 1 + area.words.getUint8(position));
}

function writeInteger(value: number): void {
  const text = String(value);
  writeLength(text.length);
  for (let index = 0; index < text.length; index++) out.byte(text.charCodeAt(index));
}

function readInteger({ bytes, words }: ByteArea, position: number, type: IntegerType): number {
  if (type.bytes === 8) return words.getInt32(position) * 2 ** 32 + words.getUint32(position + 4);
  return type.min < 0 ? bytes.readIntBE(position, type.bytes) : bytes.readUIntBE(position, type.bytes);
}

function writeFieldValue(area: ByteArea, type: number, position: number): number {
  if (type === STRING || type === BYTES) {
    const start = position + LENGTH_BYTES;
    const end = start + area.words.getUint32(position);
    return type === STRING ? writeText(area, start, end) : writeBytes(area, start, end);
  }
  if (type === VOID) {
    writeLength(NULL_LENGTH);
    return position;
  }
  if (type === BOOLEAN) {
    const value = area.words.getUint8(position);
    writeSpan(value === 1 ? TRUE_TEXT : FALSE_TEXT);
    return value > 1 ? UNUSUAL : position + 1;
  }
  const integer = INTEGER_TYPES.get(type);
  if (!integer) return UNUSUAL;
  const value = readInteger(area, position, integer);
  if (value < integer.min || value > integer.max) return UNUSUAL;
  writeInteger(value);
  return position + integer.bytes;
}

/** Returns the entries' names, each of which is followed by its type. */
function writeTable(area: ByteArea, start: number): ByteSpan[] | undefined {
  const end = start + LENGTH_BYTES + area.words.getUint32(start);
  const names: ByteSpan[] = [];
  for (let position = start + LENGTH_BYTES; position < end; ) {
    const nameEnd = writeShortString(area, position);
    if (nameEnd === UNUSUAL || isReserved(area, position + 1, nameEnd)) return undefined;
    if (names.push(new ByteSpan(area, position + 1, nameEnd)) > MAX_TABLE_ENTRIES || endsInRepeat(names))
      return undefined;
    position = writeFieldValue(area, area.words.getUint8(nameEnd), nameEnd + 1);
    if (position === UNUSUAL) return undefined;
  }
  return names;
}

function writeTypes(names: readonly ByteSpan[]): void {
  writeLength(TABLE_TYPES.length + Math.max(2 * names.length - 1, 0));
  out.span(TABLE_TYPES);
  for (const name of names) {
    if (name !== names[0]) out.byte(COMMA);
    out.byte(name.area.words.getUint8(name.start + name.length));
  }
}

function writeAddress({ area, start }: ByteSpan): boolean {
  writeSpan(EXCHANGE_NAME);
  const exchangeEnd = writeShortString(area, start);
  writeSpan(ROUTING_KEY_NAME);
  return exchangeEnd !== UNUSUAL && writeShortString(area, exchangeEnd) !== UNUSUAL;
}

function writeProperty(area: ByteArea, flag: number, position: number): number {
  const { name, header, bytes, range } = propertyOf(flag);
  if (name === 'userId') return UNUSUAL;
  writeSpan(header);
  if (!range) return writeShortString(area, position);
  const first = area.words.getUint8(position);
  const end = position + (bytes || 1 + first);
  let value = first;
  if (bytes === 0) value = integerIn(area, position + 1, end);
  else if (bytes > 1) value = readUint64(area.bytes, position);
  if (!(value >= range.min && value <= range.max)) return UNUSUAL;
  writeInteger(value);
  return end;
}

/** Only short strings come before it. */
function tableStart({ area, start }: ByteSpan, flags: number): number {
  let position = start + FLAGS_BYTES;
  for (let flag = 0x8000; flag > TABLE_FLAG; flag >>= 1)
    if (flags & flag) position += 1 + area.words.getUint8(position);
  return position;
}

/**
 * The headers that describe a message, with their count, as they lie in a record. The properties must have passed
 * `checkProperties`. Undefined if the message needs more than copying: a seal, an escaped name, or a rarer field type.
 */
export function transcodeToHeaders(address: ByteSpan, properties: ByteSpan): ByteSpan | undefined {
  if (properties.length > MAX_INPUT_BYTES) return undefined;
  const { area, start } = properties;
  let flags = area.words.getUint16(start);
  out.begin();
  // There are under 64 headers, so their count takes one byte.
  const countPosition = out.position++;
  const names = flags & TABLE_FLAG ? writeTable(area, tableStart(properties, flags)) : null;
  if (names === undefined || !writeAddress(address)) return undefined;
  let count = CONSTANT_HEADERS + (names?.length ?? 0);
  for (let position = start + FLAGS_BYTES; flags !== 0; ) {
    const flag = 1 << (31 - Math.clz32(flags));
    if (flag === TABLE_FLAG) {
      position += LENGTH_BYTES + area.words.getUint32(position);
    } else {
      position = writeProperty(area, flag, position);
      if (position === UNUSUAL) return undefined;
      count++;
    }
    flags ^= flag;
  }
  writeSpan(TYPES_NAME);
  if (names) writeTypes(names);
  else writeSpan(NO_TABLE);
  writeVarint(out.area.bytes, count, countPosition);
  return out.take();
}
