import { InvalidArgumentError } from 'commander';
import * as types from '../../config/value-types.ts';
import { CommandFailure, ExitCode } from '../command-line.ts';

function parserOf<Value>({ expected, parse }: types.ValueType<Value>): (text: string) => Value {
  return (text) => {
    const value = parse(text);
    if (value === undefined) throw new InvalidArgumentError(`It must be ${expected}`);
    return value;
  };
}

export const count = parserOf({ ...types.integer(0, Number.MAX_SAFE_INTEGER), expected: 'a whole number' });
export const positiveCount = parserOf({
  ...types.integer(1, Number.MAX_SAFE_INTEGER),
  expected: 'a whole number from 1',
});
export const durationMs = parserOf(types.duration);
export const signedCount = parserOf({
  expected: 'a whole number, such as 1 or -10',
  parse: (text) => (/^[+-]?\d{1,15}$/.test(String(text)) ? Number(text) : undefined),
});

/** A bare number could be an offset or a time in either unit, and a time with no zone is easily hours out. */
export const timeMs = parserOf({
  expected: 'a time with its zone, such as 2026-03-01T09:30Z, or an age such as 15m',
  parse(value) {
    const text = String(value);
    const ageMs = /[a-z]$/i.test(text) ? types.duration.parse(text) : undefined;
    if (ageMs !== undefined) return Math.max(0, Date.now() - ageMs);
    const parsed = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:?\d\d)$/.test(text) ? Date.parse(text) : Number.NaN;
    return parsed >= 0 ? parsed : undefined;
  },
});

export type Pair = readonly [name: string, value: string];

/** Collects the `NAME=VALUE`s of a repeated flag or argument. */
export function pairs(text: string, earlier: readonly Pair[] = []): Pair[] {
  const split = text.indexOf('=');
  if (split < 1) throw new InvalidArgumentError('It must be NAME=VALUE');
  return [...earlier, [text.slice(0, split), text.slice(split + 1)]];
}

export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

/** A value that reads as JSON is that, and any other is text. */
export function typed(given: readonly Pair[] = []): Record<string, unknown> {
  const read = (text: string): unknown => {
    try {
      return JSON.parse(text);
    } catch {
      return text;
    }
  };
  return Object.fromEntries(given.map(([name, text]) => [name, read(text)]));
}

export function usageFailure(message: string): CommandFailure {
  return new CommandFailure(message, ExitCode.usage);
}
