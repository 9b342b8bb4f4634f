import { homedir } from 'node:os';

/** Reads one kind of setting, alike from a flag's text, a config file or a program. */
export interface ValueType<T> {
  /** Completes the sentence "… must be". */
  readonly expected: string;
  /** Undefined if the value is not of this kind. */
  parse(value: unknown): T | undefined;
  /** Why a value that looks right was refused. */
  hint?(value: unknown): string | undefined;
}

const lowered = (value: unknown): string => (typeof value === 'object' ? '' : String(value).trim().toLowerCase());

export function text(expected: string, pattern: RegExp = /^[^\0]+$/): ValueType<string> {
  const isText = (value: unknown): boolean => typeof value === 'string' || typeof value === 'number';
  return { expected, parse: (value) => (isText(value) && pattern.test(String(value)) ? String(value) : undefined) };
}

const plainPath = text('a path');

/** No shell expands the `~` in a config file or in `--data-dir=~/data`. */
export const path: ValueType<string> = {
  expected: plainPath.expected,
  parse: (value) => plainPath.parse(value)?.replace(/^~(?=$|\/)/, () => homedir()),
};

export function listOf<T>(item: ValueType<T>): ValueType<T[]> {
  return {
    expected: `${item.expected}, or a list of them`,
    parse(value) {
      const items = (Array.isArray(value) ? value : [value]).map((each) => item.parse(each));
      return items.every((each) => each !== undefined) ? items : undefined;
    },
  };
}

export function oneOf<const T extends string>(choices: readonly T[]): ValueType<T> {
  return {
    expected: `one of ${choices.join(', ')}`,
    parse: (value) => choices.find((each) => each === lowered(value)),
  };
}

const BOOLEANS = new Map([
  ...['true', 'yes', 'on', '1'].map((word) => [word, true] as const),
  ...['false', 'no', 'off', '0'].map((word) => [word, false] as const),
]);

export const boolean: ValueType<boolean> = {
  expected: 'true or false',
  parse: (value) => BOOLEANS.get(lowered(value)),
};

export function integer(min: number, max: number): ValueType<number> {
  return {
    expected: `a whole number from ${min} to ${max}`,
    parse(value) {
      const parsed = /^\d+$/.test(lowered(value)) ? Number(value) : Number.NaN;
      return parsed >= min && parsed <= max ? parsed : undefined;
    },
  };
}

/** A fraction needs a unit, since `1.024` alone may be someone's way to write 1024. */
function quantity(expected: string, units: Record<string, number>, min: number): ValueType<number> {
  const factors = new Map(Object.entries(units));
  return {
    expected,
    parse(value) {
      const [, amount, unit] = /^(\d+|\d+\.\d+(?=\s*[a-z]))\s*([a-z]*)$/.exec(lowered(value)) ?? [];
      const parsed = Math.round(Number(amount) * (unit ? (factors.get(unit) ?? Number.NaN) : 1));
      return parsed >= min && Number.isSafeInteger(parsed) ? parsed : undefined;
    },
  };
}

const BYTE_UNITS = {
  b: 1,
  kb: 1e3,
  mb: 1e6,
  gb: 1e9,
  tb: 1e12,
  kib: 2 ** 10,
  mib: 2 ** 20,
  gib: 2 ** 30,
  tib: 2 ** 40,
  // As Kubernetes writes them.
  ki: 2 ** 10,
  mi: 2 ** 20,
  gi: 2 ** 30,
  ti: 2 ** 40,
};
const TIME_UNITS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

function sizeHint(value: unknown): string | undefined {
  const letter = /\d\s*([kmgt])$/.exec(lowered(value))?.[1]?.toUpperCase();
  return letter && `${letter} may count in 1,000s or in 1,024s, so write ${letter}B or ${letter}iB`;
}

export function size(minMebibytes: number): ValueType<number> {
  const expected = `a size of at least ${minMebibytes}MiB, such as 512MiB or 2GB`;
  return { ...quantity(expected, BYTE_UNITS, minMebibytes * 2 ** 20), hint: sizeHint };
}

/** From 1 KiB. */
export function messageSize(maxMebibytes: number): ValueType<number> {
  const { expected, parse } = quantity(`a size from 1KiB to ${maxMebibytes}MiB`, BYTE_UNITS, 1024);
  return {
    expected,
    hint: sizeHint,
    parse(value) {
      const bytes = parse(value);
      return bytes !== undefined && bytes <= maxMebibytes * 2 ** 20 ? bytes : undefined;
    },
  };
}

const anyCaseDuration = quantity('a duration such as 500ms, 30s, 5m, 12h or 7d', TIME_UNITS, 1);

/** `6M` is six months to RabbitMQ. Read as minutes, it would have retention delete what was meant to be kept. */
const mayBeMonths = (value: unknown): boolean => typeof value === 'string' && /M\s*$/.test(value);

export const duration: ValueType<number> = {
  expected: anyCaseDuration.expected,
  hint: (value) => (mayBeMonths(value) ? 'M may mean months, so write m for minutes, or count days' : undefined),
  parse: (value) => (mayBeMonths(value) ? undefined : anyCaseDuration.parse(value)),
};

export const durationOrForever: ValueType<number> = {
  expected: `${duration.expected}, or -1 for no limit`,
  hint: duration.hint,
  parse: (value) => (lowered(value) === '-1' ? -1 : duration.parse(value)),
};

export const durationOrNone: ValueType<number> = {
  expected: `${duration.expected}, or 0`,
  hint: duration.hint,
  parse: (value) => (/^0(ms|s)?$/.test(lowered(value)) ? 0 : duration.parse(value)),
};
