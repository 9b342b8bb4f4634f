import { z } from 'zod';
import { nearestName } from '../nearest-name.ts';
import { invalid } from './errors.ts';

/** Of a client's own text, in a refusal. */
const MAX_QUOTED_LENGTH = 100;

export function quoted(text: string): string {
  return JSON.stringify(text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}...` : text);
}

export function unknownName(what: string, name: string, known: readonly string[]): string {
  const nearest = nearestName(name, known);
  return `unknown ${what} ${quoted(name)}; ${nearest === undefined ? 'none is taken here' : `the nearest is "${nearest}"`}`;
}

function check<Schema extends z.ZodType>(schema: Schema, what: string, given: unknown): z.output<Schema> {
  const explain: z.core.$ZodErrorMap = (issue) => {
    if (issue.code === 'invalid_type' && issue.input === undefined) return 'is required';
    if (issue.code !== 'unrecognized_keys' || !(issue.inst instanceof z.ZodObject)) return undefined;
    return unknownName(what, issue.keys[0] ?? '', Object.keys(issue.inst.shape));
  };
  const { data, error } = schema.safeParse(given, { error: explain });
  if (!error) return data;
  // A misspelt field is also a missing one, and the spelling is what helps.
  const issue = error.issues.find(({ code }) => code === 'unrecognized_keys') ?? error.issues[0];
  const place = z.core.toDotPath(issue?.path ?? []).slice(0, MAX_QUOTED_LENGTH);
  throw invalid(`${place && `${place}: `}${issue?.message}`);
}

export function checkBody<Schema extends z.ZodType>(schema: Schema, body: unknown): z.output<Schema> {
  return check(schema, 'field', body);
}

/** Text that is not of the parameter's type stays text, for the schema to refuse. */
function typed(text: string, schema: z.core.$ZodType | undefined): unknown {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) return typed(text, schema.unwrap());
  if (schema instanceof z.ZodNumber && /^-?\d+$/.test(text)) return Number(text);
  if (schema instanceof z.ZodBoolean && /^(true|false)$/.test(text)) return text === 'true';
  return text;
}

export function checkQuery<Schema extends z.ZodObject>(schema: Schema, query: URLSearchParams): z.output<Schema> {
  const given = new Map<string, unknown>();
  for (const [name, text] of query) {
    if (given.has(name)) throw invalid(`the parameter ${quoted(name)} is given twice`);
    given.set(name, typed(text, schema.shape[name]));
  }
  return check(schema, 'parameter', Object.fromEntries(given));
}
