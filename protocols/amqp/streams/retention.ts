import type { AppliedPolicy } from '../topology/applied-policy.ts';
import { type FieldTable, integerOf, textOf } from '../wire/field-value.ts';

const KIB = 1024;
const MIB = 1024 * KIB;
const DAY_MS = 86_400_000;
const UNIT_MS: Readonly<Record<string, number>> = {
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  D: DAY_MS,
  M: 30 * DAY_MS,
  Y: 365 * DAY_MS,
};

/** What a topic's `segment.bytes` can be. */
const MIN_SEGMENT_BYTES = KIB;
const MAX_SEGMENT_BYTES = 2 ** 31 - 1;
/** A stream outgrows its size limit by up to a segment, so one that names no segment size gets a small share of it. */
const SEGMENTS_PER_LIMIT = 8;
const MIN_DEFAULT_SEGMENT_BYTES = 64 * KIB;
const MAX_DEFAULT_SEGMENT_BYTES = 256 * MIB;
const NO_LIMIT = -1;

const within = (value: number, min: number, max: number): number => Math.min(Math.max(Math.floor(value), min), max);

/** The length of an interval such as `7D`. Undefined if it is not one, or is zero. */
export function intervalMs(text: string): number | undefined {
  const [, count, unit = ''] = /^(\d+)([YMDhms])$/.exec(text) ?? [];
  const ms = Number(count) * (UNIT_MS[unit] ?? 0);
  return ms > 0 ? Math.min(ms, Number.MAX_SAFE_INTEGER) : undefined;
}

/** The topic configs that enforce a stream's limits. For streams RabbitMQ lets a policy overrule an argument. */
export function retentionConfig(queueArguments: FieldTable, { definition }: AppliedPolicy): Map<string, string> {
  const size = (key: string): number | undefined => {
    const argument = queueArguments.get(`x-${key}`);
    const bytes = definition.get(key) ?? (argument && integerOf(argument));
    return typeof bytes === 'number' ? bytes : undefined;
  };
  const maxAgeMs = intervalMs(String(definition.get('max-age') ?? textOf(queueArguments.get('x-max-age'))));
  const maxBytes = size('max-length-bytes');
  const share = (maxBytes ?? Number.POSITIVE_INFINITY) / SEGMENTS_PER_LIMIT;
  const segmentBytes =
    size('stream-max-segment-size-bytes') ?? within(share, MIN_DEFAULT_SEGMENT_BYTES, MAX_DEFAULT_SEGMENT_BYTES);
  const config = {
    'retention.ms': maxAgeMs ?? NO_LIMIT,
    // At least 1, so that the newest segment stays.
    'retention.bytes': maxBytes === undefined ? NO_LIMIT : within(maxBytes, 1, Number.MAX_SAFE_INTEGER),
    'segment.bytes': within(segmentBytes, MIN_SEGMENT_BYTES, MAX_SEGMENT_BYTES),
    // Otherwise a trickle of new messages would keep old ones in the open segment for ever.
    'segment.ms': maxAgeMs ?? Number.MAX_SAFE_INTEGER,
  };
  return new Map(Object.entries(config).map(([name, value]) => [name, String(value)]));
}
