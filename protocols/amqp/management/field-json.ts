import { isUtf8 } from 'node:buffer';
import type { JsonObject } from '../../json.ts';
import { MAX_TABLE_DEPTH, MAX_TABLE_VALUES } from '../limits.ts';
import { countValues, type FieldTable, type FieldValue, textField } from '../wire/field-value.ts';
import { badRequest } from './errors.ts';
import { MAX_NAME_BYTES } from './limits.ts';

export function integerToJson(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

function fieldToJson(field: FieldValue): unknown {
  switch (field.type) {
    case 'S':
    case 'x':
      return isUtf8(field.value) ? field.value.toString() : `Not UTF-8, base64 is: ${field.value.toString('base64')}`;
    case 'l':
    case 'T':
      return integerToJson(field.value);
    case 'D':
      return field.value.digits / 10 ** field.value.scale;
    case 'A':
      return field.value.map(fieldToJson);
    case 'F':
      return tableToJson(field.value);
    default:
      return field.value;
  }
}

export function tableToJson(table: FieldTable): JsonObject {
  return Object.fromEntries([...table].map(([key, field]) => [key, fieldToJson(field)]));
}

/** Reads the values that it has a notation for, and returns undefined for the others. */
export type Notation = (value: unknown, depth: number) => FieldValue | undefined;

function fieldFromJson(value: unknown, depth: number, notation: Notation | undefined): FieldValue {
  const noted = notation?.(value, depth);
  if (noted) return noted;
  if (value === null) throw badRequest('null_not_allowed');
  if (typeof value === 'string') return textField(value);
  if (typeof value === 'boolean') return { type: 't', value };
  if (typeof value === 'number') {
    return Number.isSafeInteger(value) ? { type: 'l', value: BigInt(value) } : { type: 'd', value };
  }
  if (typeof value === 'bigint') {
    if (BigInt.asIntN(64, value) !== value) throw badRequest(`${value} does not fit in 64 bits`);
    return { type: 'l', value };
  }
  if (depth >= MAX_TABLE_DEPTH) throw badRequest(`objects and lists are nested more than ${MAX_TABLE_DEPTH} deep`);
  if (Array.isArray(value)) return { type: 'A', value: value.map((item) => fieldFromJson(item, depth + 1, notation)) };
  return { type: 'F', value: tableFromJson(value as JsonObject, depth + 1, notation) };
}

export function tableFromJson(json: JsonObject, depth = 1, notation?: Notation): FieldTable {
  const table = new Map<string, FieldValue>();
  for (const [key, value] of Object.entries(json)) {
    if (Buffer.byteLength(key) > MAX_NAME_BYTES) throw badRequest(`a key is longer than ${MAX_NAME_BYTES} bytes`);
    table.set(key, fieldFromJson(value, depth, notation));
  }
  if (depth === 1 && countValues(table.values()) > MAX_TABLE_VALUES) {
    throw badRequest(`a table has more values than the limit of ${MAX_TABLE_VALUES}`);
  }
  return table;
}
