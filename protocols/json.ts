import { randomUUID } from 'node:crypto';
import { decodeText } from '../storage/text-file.ts';
import { badRequest } from './http.ts';
import { checkJsonShape } from './json-shape.ts';

export type JsonObject = Record<string, unknown>;

/** Marks a 64-bit integer while it passes through `JSON` as text. No client can guess it. */
const BIG = randomUUID();
const MARKED_INTEGER = new RegExp(`"${BIG}(-?\\d+)"`, 'g');
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** How much of the text before a stray token the parser quotes. */
const EXCERPT_LEAD = 10;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Writes a bigint as the number that it is. */
export function stringify(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    const mark = (_key: string, each: unknown): unknown => (typeof each === 'bigint' ? BIG + each : each);
    return JSON.stringify(value, mark).replace(MARKED_INTEGER, '$1');
  }
}

/** Integers that a double would round come back as bigints. */
function parseExactly(text: string): unknown {
  const parsed: unknown = JSON.parse(text);
  if (!/[:,[]\s*-?\d{16}/.test(text)) return parsed;
  const isBig = (token: string): boolean => /^-?\d{16,20}$/.test(token) && !Number.isSafeInteger(Number(token));
  const marked = text.replace(STRING_OR_NUMBER, (token) => (isBig(token) ? `"${BIG}${token}"` : token));
  return JSON.parse(marked, (_key, each) =>
    typeof each === 'string' && each.startsWith(BIG) ? BigInt(each.slice(BIG.length)) : each,
  );
}

/** The parser gives a position or, for a stray token, the text around it. */
function positionOf({ message }: Error, text: string): number | undefined {
  const position = /at position (\d+)$/.exec(message.replace(/ \(line .*\)$/, ''))?.[1];
  if (position !== undefined) return Number(position);
  const [, token, isCut, excerpt] = /^Unexpected token '(.)', (\.\.\.)?"(.*)"(?:\.\.\.)? is not/s.exec(message) ?? [];
  if (token === undefined || excerpt === undefined) return undefined;
  return text.indexOf(excerpt) + (isCut ? EXCERPT_LEAD : excerpt.indexOf(token));
}

function explain(error: Error, text: string): string {
  // The parser quotes the text around a stray token, which may be a password, and this goes to the log.
  const problem = error.message.replace(/, (\.\.\.)?".*/s, '').replace(/( in JSON)? at position.*/s, '');
  const position = positionOf(error, text);
  if (position === undefined) return problem;
  return `${problem} on line ${text.slice(0, position).split(/\r\n?|\n/).length}`;
}

function textOf(bytes: Buffer): string {
  try {
    return decodeText(bytes);
  } catch {
    throw badRequest('not_json: the text is not valid UTF-8 or UTF-16; save it as UTF-8');
  }
}

/** Reads a request's body. An empty one is an empty object. */
export function parseObject(bytes: Buffer, maxValues?: number): JsonObject {
  const text = textOf(bytes);
  checkJsonShape(text, maxValues);
  let parsed: unknown;
  try {
    parsed = text.trim() === '' ? {} : parseExactly(text);
  } catch (error) {
    throw badRequest(`not_json: ${explain(error as Error, text)}`);
  }
  if (!isObject(parsed)) throw badRequest('not_json: the body must be one JSON object');
  return parsed;
}
