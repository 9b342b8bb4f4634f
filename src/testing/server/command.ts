import { z } from 'zod';
import { HttpError } from '../../../protocols/http.ts';
import { duration } from '../../config/value-types.ts';
import { nearestName } from '../../nearest-name.ts';
import { quoted } from '../../printable.ts';
import type { Control } from './control.ts';

/** One thing that a test can ask for. What it takes and what it gives are plain JSON. */
export type Command = (control: Control, given: unknown) => Promise<object>;

export function invalid(reason: string): HttpError {
  return new HttpError(400, 'invalid', reason);
}

/** Ends a sentence about a name that is not known. */
export function suggestion(mistaken: string, known: readonly string[]): string {
  const nearest = nearestName(mistaken, known);
  return nearest === undefined ? '' : `; the nearest is ${quoted(nearest)}`;
}

export const Name = z.string().min(1);

export const Duration = z.unknown().transform((value, context) => {
  const parsed = duration.parse(value);
  if (parsed === undefined) context.addIssue(`must be milliseconds, or ${duration.expected}`);
  return parsed ?? z.NEVER;
});

/** An object whose unknown keys are refused, by naming the nearest. */
export function fields<Shape extends z.ZodRawShape>(shape: Shape, hint?: string): z.ZodObject<Shape, z.core.$strict> {
  const unknownField = (key = ''): string =>
    `there is no field ${quoted(key)}${hint ? `; ${hint}` : suggestion(key, Object.keys(shape))}`;
  return z.strictObject(shape, {
    error: (issue) => (issue.code === 'unrecognized_keys' ? unknownField(issue.keys[0]) : undefined),
  });
}

export function command<Shape extends z.ZodRawShape>(
  shape: Shape,
  run: (control: Control, given: z.output<z.ZodObject<Shape>>) => Promise<object | undefined>,
): Command {
  const schema = fields(shape);
  return async (control, given) => {
    const { data, error } = schema.safeParse(given);
    if (!error) return (await run(control, data)) ?? {};
    // A misspelt field is also a missing one, and the misspelling says more.
    const issue = error.issues.find(({ code }) => code === 'unrecognized_keys') ?? error.issues[0];
    throw invalid([z.core.toDotPath(issue?.path ?? []), issue?.message].filter(Boolean).join(': '));
  };
}
