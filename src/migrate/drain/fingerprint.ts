import { createHash } from 'node:crypto';
import type { FieldTable } from '../../../protocols/amqp/wire/field-value.ts';
import type { Content } from '../../../protocols/amqp/wire/frames.ts';
import { withHeaders } from '../../../protocols/amqp/wire/property-edits.ts';

/** A quorum queue sets these when it delivers a message again. */
const WITHOUT_COUNTS: FieldTable = new Map(
  ['x-delivery-count', 'x-acquired-count'].map((name) => [name, { type: 'V', value: null }]),
);

/** The same for messages that are delivered again. The address and the properties each show where they end. */
export function fingerprintOf(messages: readonly Content[]): string {
  const hash = createHash('sha256');
  for (const { address, properties, body } of messages) {
    hash.update(address).update(withHeaders(properties, WITHOUT_COUNTS)).update(`${body.length}:`).update(body);
  }
  return hash.digest('hex');
}
