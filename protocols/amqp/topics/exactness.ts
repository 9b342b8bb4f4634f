import { AmqpError } from '../wire/errors.ts';
import type { FieldTable } from '../wire/field-value.ts';
import { encodeProperties, type Properties } from '../wire/properties.ts';
import { isHarmless } from './field-text.ts';
import { MAX_PROPERTIES_BYTES, setProperty } from './record-to-content.ts';

/** The properties of which a reader does not take every value. */
const RESTRICTED = ['userId', 'deliveryMode', 'expiration', 'timestamp'] as const;

function keepsItsTypes(table: FieldTable): boolean {
  // The text of a negative zero has no sign.
  for (const field of table.values()) if (!isHarmless(field) || Object.is(field.value, -0)) return false;
  return true;
}

/** Decoding replaces bytes that are not UTF-8, drops a repeated name, and reads any byte but 0 as true. */
function decodesWithoutLoss(encoded: Buffer, decoded: Properties): boolean {
  try {
    return encodeProperties(decoded).equals(encoded);
  } catch (error) {
    // The replacements have made a text too long.
    if (error instanceof RangeError || error instanceof AmqpError) return false;
    throw error;
  }
}

/**
 * Whether `contentFromHeaders` gives these very bytes back from the headers that describe them. Asking it would double
 * the cost of a publish, so the property tests keep the two in step.
 */
export function survivesAsHeaders(encoded: Buffer, decoded: Properties): boolean {
  if (encoded.length > MAX_PROPERTIES_BYTES) return false;
  if (RESTRICTED.some((name) => decoded[name] !== undefined && !setProperty({}, name, String(decoded[name]))))
    return false;
  return (!decoded.headers || keepsItsTypes(decoded.headers)) && decodesWithoutLoss(encoded, decoded);
}
