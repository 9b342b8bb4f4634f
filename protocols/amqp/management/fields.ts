import { isObject, type JsonObject } from '../../json.ts';
import type { FieldTable } from '../wire/field-value.ts';
import { badRequest } from './errors.ts';
import { tableFromJson } from './field-json.ts';
import { MAX_NAME_BYTES } from './limits.ts';

export function checkName(label: string, name: string): string {
  if (Buffer.byteLength(name) > MAX_NAME_BYTES) throw badRequest(`${label} is longer than ${MAX_NAME_BYTES} bytes`);
  if (/\p{Surrogate}/u.test(name)) throw badRequest(`${label} is not valid Unicode`);
  return name;
}

/**
 * Typed reads of a JSON object from a client. A read without a fallback needs its field. rabbitmqadmin sends numbers and
 * booleans as text, and null for what it leaves out.
 */
export class Fields {
  readonly json: JsonObject;

  constructor(json: JsonObject) {
    this.json = json;
  }

  has(key: string): boolean {
    return Object.hasOwn(this.json, key) && this.json[key] !== null;
  }

  require(...keys: string[]): this {
    const absent = keys.filter((key) => !this.has(key));
    if (absent.length > 0) throw badRequest(`[${absent.map((key) => `{key_missing,${key}}`).join()}]`);
    return this;
  }

  /** For where a misspelt key must not pass as a missing one. */
  only(subject: string, keys: readonly string[]): this {
    const unknown = Object.keys(this.json).find((key) => !keys.includes(key));
    if (unknown === undefined) return this;
    throw badRequest(`${subject} takes only ${keys.join(', ')}, and not ${JSON.stringify(unknown)}`);
  }

  text(key: string, fallback?: string): string {
    const value = this.#value(key, fallback);
    if (typeof value !== 'string') throw badRequest(`${key}_not_string`);
    return value;
  }

  /** Text that fits AMQP's short string. */
  name(key: string, fallback?: string): string {
    return checkName(key, this.text(key, fallback));
  }

  boolean(key: string, fallback: boolean): boolean {
    const value = this.#value(key, fallback);
    const word = typeof value === 'string' ? value.toLowerCase() : value;
    if (word === true || word === 'true') return true;
    if (word === false || word === 'false') return false;
    throw badRequest(`${key} must be true or false`);
  }

  integer(key: string, range: { min: number; max?: number }, fallback?: number): number {
    const { min, max = Number.MAX_SAFE_INTEGER } = range;
    const value = this.#value(key, fallback);
    const number = typeof value === 'string' && /^-?\d+$/.test(value) ? Number(value) : value;
    if (typeof number === 'number' && Number.isInteger(number) && number >= min && number <= max) return number;
    throw badRequest(`${key} must be a whole number from ${min} to ${max}`);
  }

  /** Erlang writes an empty object as an empty list. */
  object(key: string): JsonObject {
    const value = this.#value(key, {});
    if (Array.isArray(value) && value.length === 0) return {};
    if (!isObject(value)) throw badRequest(`${key} must be an object`);
    return value;
  }

  list(key: string): unknown[] {
    const value = this.#value(key, []);
    if (!Array.isArray(value)) throw badRequest(`${key} must be a list`);
    return value;
  }

  table(key: string): FieldTable {
    return tableFromJson(this.object(key));
  }

  /** A list, or text with commas. */
  tags(key: string): string[] {
    const tags = typeof this.json[key] === 'string' ? this.text(key).split(',') : this.list(key);
    if (!tags.every((tag) => typeof tag === 'string')) throw badRequest(`${key} must be a list of strings`);
    return tags.map((tag) => checkName('a tag', tag.trim())).filter((tag) => tag !== '');
  }

  #value(key: string, fallback: unknown): unknown {
    if (fallback === undefined) this.require(key);
    return this.has(key) ? this.json[key] : fallback;
  }
}
