import { isUtf8 } from 'node:buffer';
import { isObject, type JsonObject } from '../../json.ts';
import { MAX_TABLE_DEPTH } from '../limits.ts';
import { badRequest } from '../management/errors.ts';
import { type Notation, tableFromJson } from '../management/field-json.ts';
import { Fields } from '../management/fields.ts';
import { OCTET, TEXT_PROPERTIES } from '../management/message-json.ts';
import type { FieldTable, FieldValue } from '../wire/field-value.ts';
import type { Properties } from '../wire/properties.ts';

/**
 * The `attributes` of an AMQP message, as a peek shows them and a publish takes them. The routing key is the message's key.
 *
 * A header is plain JSON where that says enough, and integers of all widths are plain numbers. Any other is written as
 * amqplib does, `{ "!": TYPE, "value": VALUE }`:
 *
 * | TYPE | VALUE |
 * |---|---|
 * | `bytes` | base64 |
 * | `timestamp`, `long` | a number, or its digits as text |
 * | `float`, `double` | a number, or `NaN`, `Infinity` or `-Infinity` as text |
 * | `decimal` | `{ "places": 2, "digits": 1999 }` |
 * | `object` | a table that has a key named `!` |
 */
export type AmqpAttributes = {
  readonly exchange: string;
  /** `timestamp` is in seconds, and is text if a number cannot hold it. */
  readonly properties: Omit<Properties, 'headers' | 'timestamp'> & { readonly timestamp?: number | string };
  readonly headers: JsonObject;
};

const TYPE = '!';
const TEXT_NAMES = Object.values(TEXT_PROPERTIES);
const PERSISTENT = { deliveryMode: 2 };

const typed = (type: string, value: unknown): JsonObject => ({ [TYPE]: type, value });
const exactly = (value: bigint): number | string =>
  Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
const finiteOrText = (value: number): number | string => (Number.isFinite(value) ? value : String(value));

function showField(field: FieldValue): unknown {
  switch (field.type) {
    case 'S':
    case 'x':
      return field.type === 'S' && isUtf8(field.value)
        ? field.value.toString()
        : typed('bytes', field.value.toString('base64'));
    case 'l':
      return Number.isSafeInteger(Number(field.value)) ? Number(field.value) : typed('long', String(field.value));
    case 'T':
      return typed('timestamp', exactly(field.value));
    case 'f':
      return typed('float', finiteOrText(field.value));
    case 'd':
      return Number.isFinite(field.value) && !Number.isInteger(field.value)
        ? field.value
        : typed('double', finiteOrText(field.value));
    case 'D':
      return typed('decimal', { places: field.value.scale, digits: field.value.digits });
    case 'A':
      return field.value.map(showField);
    case 'F':
      return field.value.has(TYPE) ? typed('object', showTable(field.value)) : showTable(field.value);
    default:
      return field.value;
  }
}

export function showTable(table: FieldTable): JsonObject {
  return Object.fromEntries([...table].map(([name, field]) => [name, showField(field)]));
}

export function attributesOf(exchange: string, { headers, timestamp, ...rest }: Properties): AmqpAttributes {
  const properties = timestamp === undefined ? rest : { ...rest, timestamp: exactly(timestamp) };
  return { exchange, properties, headers: headers ? showTable(headers) : {} };
}

function read64Bits(label: string, value: unknown, wrap: typeof BigInt.asIntN): bigint {
  const text = typeof value === 'object' ? '' : String(value);
  if (/^-?\d{1,20}$/.test(text) && wrap(64, BigInt(text)) === BigInt(text)) return BigInt(text);
  throw badRequest(`${label} must be a whole number that fits in 64 bits`);
}

function readFloat(value: unknown): number {
  if (typeof value === 'number' || value === 'NaN' || value === 'Infinity' || value === '-Infinity')
    return Number(value);
  throw badRequest('a float or a double must be a number');
}

const notation: Notation = (json, depth) => {
  if (json === null) return { type: 'V', value: null };
  if (!isObject(json) || !Object.hasOwn(json, TYPE)) return undefined;
  const fields = new Fields(json).only('a typed value', [TYPE, 'value']).require('value');
  switch (json[TYPE]) {
    case 'bytes': {
      const value = Buffer.from(fields.text('value'), 'base64');
      if (value.toString('base64') !== json.value) throw badRequest('bytes must be in base64');
      return { type: 'x', value };
    }
    case 'long':
      return { type: 'l', value: read64Bits('a long', json.value, BigInt.asIntN) };
    case 'timestamp':
      return { type: 'T', value: read64Bits('a timestamp', json.value, BigInt.asUintN) };
    case 'float':
      return { type: 'f', value: Math.fround(readFloat(json.value)) };
    case 'double':
      return { type: 'd', value: readFloat(json.value) };
    case 'decimal': {
      const parts = new Fields(fields.object('value'));
      const value = {
        scale: parts.integer('places', OCTET),
        digits: parts.integer('digits', { min: 0, max: 2 ** 32 - 1 }),
      };
      return { type: 'D', value };
    }
    case 'object':
      if (depth >= MAX_TABLE_DEPTH) throw badRequest(`objects and lists are nested more than ${MAX_TABLE_DEPTH} deep`);
      return { type: 'F', value: tableFromJson(fields.object('value'), depth + 1, notation) };
    default:
      throw badRequest(`"${TYPE}" must be bytes, timestamp, long, float, double, decimal or object`);
  }
};

export const readTable = (json: JsonObject): FieldTable => tableFromJson(json, 1, notation);

/** A message that is given no `properties` is persistent. Its typed headers overrule those in `plainHeaders`. */
export function readAttributes(
  json: JsonObject,
  plainHeaders: FieldTable,
): { exchange: string | undefined; properties: Properties } {
  const attributes = new Fields(json).only('attributes', ['exchange', 'properties', 'headers']);
  const given = new Fields(attributes.has('properties') ? attributes.object('properties') : PERSISTENT);
  given.only('properties', [...TEXT_NAMES, 'deliveryMode', 'priority', 'timestamp']);
  const properties: Properties = {};
  for (const name of TEXT_NAMES) if (given.has(name)) properties[name] = given.name(name);
  for (const name of ['deliveryMode', 'priority'] as const)
    if (given.has(name)) properties[name] = given.integer(name, OCTET);
  if (given.has('timestamp')) properties.timestamp = read64Bits('timestamp', given.json.timestamp, BigInt.asUintN);
  const headers = new Map([...plainHeaders, ...readTable(attributes.object('headers'))]);
  if (headers.size > 0) properties.headers = headers;
  return { exchange: attributes.has('exchange') ? attributes.name('exchange') : undefined, properties };
}
