import { createRequire } from 'node:module';
import type { Long, Writer } from 'protobufjs/minimal.js';

const protobuf = createRequire(import.meta.url)('protobufjs/minimal.js') as typeof import('protobufjs/minimal.js');

const WireType = { varint: 0, delimited: 2 } as const;

/** A field's number and its value. */
export type Field = readonly [number, number | string | Buffer];

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

function writeField(writer: Writer, [number, value]: Field): Writer {
  if (typeof value === 'number') return writer.uint32((number << 3) | WireType.varint).int64(value);
  return writer.uint32((number << 3) | WireType.delimited).bytes(Buffer.from(value));
}

export function writeFields(fields: readonly Field[]): Buffer {
  return asBuffer(fields.reduce(writeField, protobuf.Writer.create()).finish());
}

export function withLength(message: Buffer): Buffer {
  return asBuffer(protobuf.Writer.create().bytes(message).finish());
}

export function withoutLength(bytes: Buffer): Buffer {
  return asBuffer(protobuf.Reader.create(bytes).bytes());
}

export interface Fields {
  number(field: number): number | undefined;
  text(field: number): string | undefined;
  allBytes(field: number): Buffer[];
  /** A copy of the message without these fields. */
  without(fields: readonly number[]): Buffer;
}

function toNumber(value: Long | number): number {
  return typeof value === 'number' ? value : value.high * 2 ** 32 + (value.low >>> 0);
}

/** Throws if the message is malformed. */
export function readFields(message: Buffer): Fields {
  const found: { field: number; value: number | Buffer | undefined; encoded: Buffer }[] = [];
  const reader = protobuf.Reader.create(message);
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const tag = reader.uint32();
    let value: number | Buffer | undefined;
    if ((tag & 7) === WireType.varint) value = toNumber(reader.int64());
    else if ((tag & 7) === WireType.delimited) value = asBuffer(reader.bytes());
    else reader.skipType(tag & 7);
    found.push({ field: tag >>> 3, value, encoded: message.subarray(start, reader.pos) });
  }
  const valuesOf = (field: number) => found.filter((item) => item.field === field).map(({ value }) => value);
  const allBytes = (field: number): Buffer[] => valuesOf(field).filter((value) => Buffer.isBuffer(value));
  return {
    number: (field) => valuesOf(field).findLast((value) => typeof value === 'number'),
    text: (field) => allBytes(field).at(-1)?.toString(),
    allBytes,
    without: (fields) => Buffer.concat(found.filter(({ field }) => !fields.includes(field)).map((it) => it.encoded)),
  };
}
