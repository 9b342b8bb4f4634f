import { MAX_TABLE_VALUES } from '../limits.ts';
import { malformed } from './errors.ts';
import { readTable, writeTable } from './field-table.ts';
import { countValues, type FieldTable } from './field-value.ts';
import { type Fields, type FieldTypes, METHODS, type Method, type MethodName, methodNumber } from './methods.ts';
import { Reader } from './reader.ts';
import { Writer } from './writer.ts';

type WholeType = Exclude<keyof FieldTypes, 'bit'>;

interface Layout {
  readonly name: MethodName;
  readonly fields: readonly { readonly name: string; readonly type: keyof FieldTypes }[];
}

interface Codec<Value> {
  read(reader: Reader): Value;
  write(writer: Writer, value: Value): void;
}

function readBoundedTable(reader: Reader): FieldTable {
  const table = readTable(reader);
  if (countValues(table.values()) <= MAX_TABLE_VALUES) return table;
  throw malformed(`a field table has more values than the limit of ${MAX_TABLE_VALUES}`);
}

const CODECS: { readonly [Type in WholeType]: Codec<FieldTypes[Type]> } = {
  octet: { read: (reader) => reader.uint8(), write: (writer, value) => writer.uint8(value) },
  short: { read: (reader) => reader.uint16(), write: (writer, value) => writer.uint16(value) },
  long: { read: (reader) => reader.uint32(), write: (writer, value) => writer.uint32(value) },
  longlong: { read: (reader) => reader.uint64(), write: (writer, value) => writer.uint64(value) },
  shortstr: { read: (reader) => reader.shortString(), write: (writer, value) => writer.shortString(value) },
  longstr: { read: (reader) => reader.longString(), write: (writer, value) => writer.longString(value) },
  table: { read: readBoundedTable, write: writeTable },
};

const LAYOUTS = new Map<number, Layout>(
  (Object.keys(METHODS) as MethodName[]).map((name) => {
    const fields = Object.entries<keyof FieldTypes>(METHODS[name][2]).map(([field, type]) => ({ name: field, type }));
    return [methodNumber(name), { name, fields }];
  }),
);

function layoutOf(number: number): Layout {
  const layout = LAYOUTS.get(number);
  if (!layout) throw malformed(`unknown method ${number & 0xffff} of class ${number >>> 16}`);
  return layout;
}

const ACK = methodNumber('basic.ack');

/** By hand, because most consumers send one for each message. */
function decodeAck(reader: Reader): Method {
  const fields = { deliveryTag: reader.uint64(), multiple: (reader.uint8() & 1) !== 0 };
  reader.expectEnd();
  return { name: 'basic.ack', classId: ACK >>> 16, methodId: ACK & 0xffff, fields };
}

/** Decodes the payload of a method frame. Neighbouring bits share a byte; no method has more than eight. */
export function decodeMethod(buffer: Buffer, start: number, end: number): Method {
  const reader = new Reader(buffer, start, end);
  const number = reader.uint32();
  if (number === ACK) return decodeAck(reader);
  const layout = layoutOf(number);
  const fields: Record<string, unknown> = {};
  let bits = 0;
  let bitIndex = 0;
  for (const { name, type } of layout.fields) {
    if (type === 'bit') {
      if (bitIndex === 0) bits = reader.uint8();
      fields[name] = (bits & (1 << bitIndex++)) !== 0;
    } else {
      bitIndex = 0;
      fields[name] = CODECS[type].read(reader);
    }
  }
  reader.expectEnd();
  return { name: layout.name, classId: number >>> 16, methodId: number & 0xffff, fields } as Method;
}

export function encodeMethod<Name extends MethodName>(method: Name, fields: Fields<Name>): Buffer {
  const values: Record<string, unknown> = fields;
  const number = methodNumber(method);
  const layout = layoutOf(number).fields;
  const writer = new Writer();
  writer.uint32(number);
  let bits = 0;
  let bitIndex = 0;
  for (const [index, { name, type }] of layout.entries()) {
    if (type !== 'bit') {
      (CODECS[type] as Codec<unknown>).write(writer, values[name]);
      continue;
    }
    bits |= Number(values[name]) << bitIndex++;
    if (layout[index + 1]?.type === 'bit') continue;
    writer.uint8(bits);
    bits = 0;
    bitIndex = 0;
  }
  return writer.finish();
}
