import { isObject, type JsonObject } from '../../json.ts';
import { badRequest } from './errors.ts';
import { MAX_NAMED_FIELDS } from './limits.ts';

/** A field within fields, as `message_stats.publish` names one. */
export type FieldPath = readonly string[];

export function fieldPaths(query: URLSearchParams, parameter: 'columns' | 'sort'): FieldPath[] {
  const names = query.get(parameter)?.split(',') ?? [];
  if (names.length > MAX_NAMED_FIELDS) throw badRequest(`${parameter} names more than ${MAX_NAMED_FIELDS} fields`);
  return names.filter((name) => name !== '').map((name) => name.split('.'));
}

export function valueAt(item: unknown, path: FieldPath): unknown {
  return path.reduce((value, key) => (isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined), item);
}

/** Keeps the named fields, or all if none is named. */
export function pick(value: unknown, columns: readonly FieldPath[]): unknown {
  if (columns.length === 0 || columns.some((path) => path.length === 0)) return value;
  if (Array.isArray(value)) return value.map((item) => pick(item, columns));
  if (!isObject(value)) return value;
  const picked = Object.entries(value).flatMap(([key, field]) => {
    const within = columns.filter((path) => path[0] === key).map((path) => path.slice(1));
    return within.length > 0 ? [[key, pick(field, within)]] : [];
  });
  return Object.fromEntries(picked) as JsonObject;
}
