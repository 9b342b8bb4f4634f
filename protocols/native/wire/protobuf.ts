import { createRequire } from 'node:module';
import type { Long, Reader, Writer } from 'protobufjs/minimal.js';
import { MAX_LIST_ITEMS } from '../limits.ts';
import { ProtocolError } from './errors.ts';

type Library = typeof import('protobufjs/minimal.js');
let library: Library | undefined;

/** Loaded on first use, so that a broker with no native client never pays for it. */
function protobuf(): Library {
  library ??= createRequire(import.meta.url)('protobufjs/minimal.js') as Library;
  return library;
}

const WireType = { varint: 0, fixed64: 1, delimited: 2, fixed32: 5 } as const;
const TWO_TO_32 = 2 ** 32;
const MAX_INT64: Long = { low: -1, high: 0x7fffffff, unsigned: false };

export interface FieldType<T> {
  readonly wireType: number;
  read(reader: Reader): T;
  write(writer: Writer, value: T): void;
}

function scalar<T>(wireType: number, read: FieldType<T>['read'], write: FieldType<T>['write']): FieldType<T> {
  return { wireType, read, write };
}

export const bool = scalar<boolean>(
  WireType.varint,
  (r) => r.bool(),
  (w, value) => w.bool(value),
);
/** Enumerations too. */
export const int32 = scalar<number>(
  WireType.varint,
  (r) => r.int32(),
  (w, value) => w.int32(value),
);
export const uint32 = scalar<number>(
  WireType.varint,
  (r) => r.uint32(),
  (w, value) => w.uint32(value),
);
export const fixed32 = scalar<number>(
  WireType.fixed32,
  (r) => r.fixed32(),
  (w, value) => w.fixed32(value),
);
export const double = scalar<number>(
  WireType.fixed64,
  (r) => r.double(),
  (w, value) => w.double(value),
);
export const string = scalar<string>(
  WireType.delimited,
  (r) => r.string(),
  (w, value) => w.string(value),
);
/** Read as a view of the input. */
export const bytes = scalar<Buffer>(
  WireType.delimited,
  (r) => r.bytes() as Buffer,
  (w, value) => w.bytes(value),
);

/** 64 bits as a number: exact up to 2^53. Signed, since clients put -1 in unsigned fields. 2^63 - 1 reads as 2^63. */
export const long = scalar<number>(
  WireType.varint,
  (reader) => {
    const { low, high } = reader.int64();
    return high * TWO_TO_32 + (low >>> 0);
  },
  (writer, value) => writer.int64(value >= 2 ** 63 ? MAX_INT64 : value),
);

/** 64 bits, signed and exact, for values that a client chooses and expects back. */
export const bigLong = scalar<bigint>(
  WireType.varint,
  (reader) => {
    const { low, high } = reader.int64();
    return high === 0 ? BigInt(low >>> 0) : (BigInt(high) << 32n) | BigInt(low >>> 0);
  },
  (writer, value) => {
    const rounded = Number(value);
    if (Number.isSafeInteger(rounded)) return writer.int64(rounded);
    const low = Number(BigInt.asIntN(32, value));
    return writer.int64({ low, high: Number(BigInt.asIntN(32, value >> 32n)), unsigned: false });
  },
);

type Rule = 'required' | 'optional' | 'repeated';

interface Field<T = unknown, R extends Rule = Rule> {
  readonly id: number;
  readonly type: FieldType<T>;
  readonly rule: R;
}

export const required = <T>(id: number, type: FieldType<T>): Field<T, 'required'> => ({ id, type, rule: 'required' });
export const optional = <T>(id: number, type: FieldType<T>): Field<T, 'optional'> => ({ id, type, rule: 'optional' });
export const repeated = <T>(id: number, type: FieldType<T>): Field<T, 'repeated'> => ({ id, type, rule: 'repeated' });

type Fields = Record<string, Field>;
type FieldValue<F> = F extends Field<infer T, infer R> ? (R extends 'repeated' ? readonly T[] : T) : never;
type RequiredNames<F extends Fields> = {
  [Name in keyof F]: F[Name]['rule'] extends 'required' ? Name : never;
}[keyof F];
type Shape<F extends Fields> = { readonly [Name in RequiredNames<F>]: FieldValue<F[Name]> } & {
  readonly [Name in Exclude<keyof F, RequiredNames<F>>]?: FieldValue<F[Name]>;
};

export type ValueOf<M> = M extends FieldType<infer T> ? T : never;

/** An absent field is undefined, a repeated one too: presence has meaning in this protocol, so no default is filled in. */
export interface MessageType<T> extends FieldType<T> {
  readonly fields: readonly NamedField[];
  encode(value: T): Buffer;
  /** Bad input is a `ProtocolError`. */
  decode(input: Buffer): T;
}

type NamedField = Field & { readonly name: string };

/** The items of all lists in the message that is being decoded, since a list within a list would multiply a bound on each. */
let itemCount = 0;

/** How many the last call of any `decode` read. */
export function decodedItemCount(): number {
  return itemCount;
}

function readItem(reader: Reader, { name, type }: NamedField): unknown {
  if (++itemCount > MAX_LIST_ITEMS) throw new Error(`${name} makes it more than ${MAX_LIST_ITEMS} items`);
  return type.read(reader);
}

function readField(reader: Reader, field: NamedField, wireType: number, target: Record<string, unknown>): void {
  const { name, type, rule } = field;
  const isPacked = rule === 'repeated' && wireType === WireType.delimited && type.wireType !== wireType;
  if (wireType !== type.wireType && !isPacked) throw new Error(`${name} has the wrong wire type`);
  if (rule !== 'repeated') {
    target[name] = type.read(reader);
    return;
  }
  target[name] ??= [];
  const values = target[name] as unknown[];
  const end = isPacked ? reader.uint32() + reader.pos : undefined;
  if (end === undefined) values.push(readItem(reader, field));
  else while (reader.pos < end) values.push(readItem(reader, field));
}

/** Declares a message once, for its type, its reader and its writer. No declaration refers to itself, which bounds nesting. */
export function message<F extends Fields>(declared: F): MessageType<Shape<F>> {
  const fields: NamedField[] = Object.entries(declared).map(([name, field]) => ({ ...field, name }));
  const requiredFields = fields.filter((field) => field.rule === 'required');
  const byId: (NamedField | undefined)[] = [];
  for (const field of fields) byId[field.id] = field;

  const readUntil = (reader: Reader, end: number): Shape<F> => {
    const value: Record<string, unknown> = {};
    while (reader.pos < end) {
      const tag = reader.uint32();
      const field = byId[tag >>> 3];
      if (field) readField(reader, field, tag & 7, value);
      else reader.skipType(tag & 7);
    }
    if (reader.pos !== end) throw new Error('a field runs past the end of its message');
    for (const { name } of requiredFields) if (value[name] === undefined) throw new Error(`${name} is missing`);
    return value as Shape<F>;
  };
  const writeFields = (writer: Writer, value: Record<string, unknown>): Writer => {
    for (const { name, id, type, rule } of fields) {
      const given = value[name];
      if (given === undefined) continue;
      const tag = (id << 3) | type.wireType;
      if (rule !== 'repeated') type.write(writer.uint32(tag), given);
      else for (const item of given as unknown[]) type.write(writer.uint32(tag), item);
    }
    return writer;
  };

  return {
    fields,
    wireType: WireType.delimited,
    read: (reader) => readUntil(reader, reader.uint32() + reader.pos),
    write: (writer, value) => writeFields(writer.fork(), value).ldelim(),
    encode: (value) => writeFields(protobuf().Writer.create(), value).finish() as Buffer,
    decode(input) {
      const reader = protobuf().Reader.create(input);
      itemCount = 0;
      try {
        return readUntil(reader, input.length);
      } catch (cause) {
        throw new ProtocolError(`malformed protobuf: ${(cause as Error).message}`, { cause });
      }
    },
  };
}
