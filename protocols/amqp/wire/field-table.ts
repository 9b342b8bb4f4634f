import { MAX_TABLE_DEPTH } from '../limits.ts';
import { AmqpError, malformed } from './errors.ts';
import { EMPTY_TABLE, type FieldTable, type FieldValue } from './field-value.ts';
import { Reader } from './reader.ts';
import { Writer } from './writer.ts';

/** The types whose values are JavaScript numbers. */
const NUMBERS = {
  b: { bytes: 1, read: 'readInt8', write: 'writeInt8' },
  B: { bytes: 1, read: 'readUInt8', write: 'writeUInt8' },
  s: { bytes: 2, read: 'readInt16BE', write: 'writeInt16BE' },
  u: { bytes: 2, read: 'readUInt16BE', write: 'writeUInt16BE' },
  I: { bytes: 4, read: 'readInt32BE', write: 'writeInt32BE' },
  i: { bytes: 4, read: 'readUInt32BE', write: 'writeUInt32BE' },
  f: { bytes: 4, read: 'readFloatBE', write: 'writeFloatBE' },
  d: { bytes: 8, read: 'readDoubleBE', write: 'writeDoubleBE' },
} as const;

const FIXED_BYTES: ReadonlyMap<string, number> = new Map([
  ...Object.entries(NUMBERS).map(([type, { bytes }]) => [type, bytes] as const),
  ...Object.entries({ V: 0, t: 1, D: 5, l: 8, T: 8 }),
]);

function isNumberType(type: string): type is keyof typeof NUMBERS {
  return Object.hasOwn(NUMBERS, type);
}

/** 541 is RabbitMQ's answer, although the fault is the client's. */
function unknownType(type: string): AmqpError {
  return new AmqpError('INTERNAL_ERROR', `a field table has a value of the unknown type ${type.charCodeAt(0)}`);
}

function nestedSection(reader: Reader, depth: number): Reader {
  if (depth >= MAX_TABLE_DEPTH) throw malformed(`field tables are nested more than ${MAX_TABLE_DEPTH} deep`);
  return reader.section();
}

function readArray(items: Reader, depth: number): FieldValue[] {
  const values: FieldValue[] = [];
  while (!items.isAtEnd) values.push(readValue(items, depth));
  return values;
}

function readValue(reader: Reader, depth: number): FieldValue {
  const type = String.fromCharCode(reader.uint8());
  switch (type) {
    case 't':
      return { type, value: reader.uint8() !== 0 };
    case 'l':
    case 'L':
      return { type: 'l', value: reader.buffer.readBigInt64BE(reader.skip(8)) };
    case 'T':
      return { type, value: reader.buffer.readBigUInt64BE(reader.skip(8)) };
    case 'D':
      return { type, value: { scale: reader.uint8(), digits: reader.uint32() } };
    case 'S':
    case 'x':
      return { type, value: reader.longString() };
    case 'A':
      return { type, value: readArray(nestedSection(reader, depth), depth + 1) };
    case 'F':
      return { type, value: readEntries(nestedSection(reader, depth), depth + 1) };
    case 'V':
      return { type, value: null };
    default:
      if (!isNumberType(type)) throw unknownType(type);
      return { type, value: reader.buffer[NUMBERS[type].read](reader.skip(NUMBERS[type].bytes)) };
  }
}

/** Reads a table that has no length before it. Of two entries with one name, the first counts. */
export function readEntries(entries: Reader, depth = 1): FieldTable {
  if (entries.isAtEnd) return EMPTY_TABLE;
  const table = new Map<string, FieldValue>();
  while (!entries.isAtEnd) {
    const name = entries.looseShortString();
    const value = readValue(entries, depth);
    if (!table.has(name)) table.set(name, value);
  }
  return table;
}

/**
 * Refuses what decoding would refuse, without building the value. The tag `L`, which few clients can read, is changed
 * to `l` in place, because RabbitMQ delivers it so.
 */
export function checkValue(reader: Reader, depth = 1): void {
  const type = String.fromCharCode(reader.uint8());
  if (type === 'S' || type === 'x') {
    reader.skip(reader.uint32());
  } else if (type === 'A' || type === 'F') {
    const items = nestedSection(reader, depth);
    while (!items.isAtEnd) {
      if (type === 'F') items.skip(items.uint8());
      checkValue(items, depth + 1);
    }
  } else if (type === 'L') {
    reader.buffer.write('l', reader.skip(8) - 1);
  } else {
    const bytes = FIXED_BYTES.get(type);
    if (bytes === undefined) throw unknownType(type);
    reader.skip(bytes);
  }
}

function writeValue(writer: Writer, field: FieldValue): void {
  writer.uint8(field.type.charCodeAt(0));
  switch (field.type) {
    case 't':
      writer.uint8(Number(field.value));
      break;
    case 'l':
    case 'T':
      writer.put(8, (buffer, position) => buffer.writeBigUInt64BE(BigInt.asUintN(64, field.value), position));
      break;
    case 'D':
      writer.uint8(field.value.scale);
      writer.uint32(field.value.digits);
      break;
    case 'S':
    case 'x':
      writer.longString(field.value);
      break;
    case 'A':
      writer.section(() => {
        for (const item of field.value) writeValue(writer, item);
      });
      break;
    case 'F':
      writeTable(writer, field.value);
      break;
    case 'V':
      break;
    default: {
      const { bytes, write } = NUMBERS[field.type];
      writer.put(bytes, (buffer, position) => buffer[write](field.value, position));
    }
  }
}

export function writeTable(writer: Writer, table: FieldTable): void {
  writer.section(() => {
    for (const [name, field] of table) {
      // Only a name that was not UTF-8 on the wire can have outgrown its length byte.
      if (Buffer.byteLength(name) > 0xff) throw malformed('Malformed UTF-8 in shortstr');
      writer.shortString(name);
      writeValue(writer, field);
    }
  });
}

export function readTable(reader: Reader): FieldTable {
  return readEntries(reader.section());
}

export function encodeTable(table: FieldTable): Buffer {
  const writer = new Writer();
  writeTable(writer, table);
  return writer.finish();
}

export function decodeTable(bytes: Buffer): FieldTable {
  return readTable(new Reader(bytes));
}
