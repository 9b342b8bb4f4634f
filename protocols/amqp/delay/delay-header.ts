import { MAX_TTL_MS } from '../limits.ts';
import { type FieldValue, integerOf } from '../wire/field-value.ts';
import { readHeaders, withoutHeader, withProperties } from '../wire/properties.ts';

const DELAY_HEADER = 'x-delay';
const MAX_INT32 = 2 ** 31 - 1;

function numberOf(field: FieldValue): number | undefined {
  if (field.type === 'S') return /^\+?\d+$/.test(field.value.toString()) ? Number(field.value.toString()) : undefined;
  if (field.type === 'D') return field.value.digits / 10 ** field.value.scale;
  return field.type === 'f' || field.type === 'd' ? field.value : integerOf(field);
}

/** Undefined for a message that is to be routed at once, as one is whose `x-delay` makes no sense. */
export function delayMsOf(properties: Buffer): number | undefined {
  const field = readHeaders(properties).get(DELAY_HEADER);
  const delayMs = Math.trunc((field && numberOf(field)) ?? 0);
  return delayMs > 0 && delayMs <= MAX_TTL_MS ? delayMs : undefined;
}

/** The negative tells a consumer that the message was delayed, and keeps exchanges from delaying it again. */
export function withDelayNegated(properties: Buffer): Buffer {
  const delayMs = delayMsOf(properties);
  if (delayMs === undefined) return properties;
  const negated: FieldValue =
    delayMs <= MAX_INT32 ? { type: 'I', value: -delayMs } : { type: 'l', value: BigInt(-delayMs) };
  try {
    return withProperties(properties, { headers: new Map(readHeaders(properties)).set(DELAY_HEADER, negated) });
  } catch {
    // A long header name that is not UTF-8 cannot be written again, and must not hold up the messages behind it.
    return withoutHeader(properties, DELAY_HEADER);
  }
}
