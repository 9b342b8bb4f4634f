import { createHash } from 'node:crypto';
import type { FieldTable } from '../../../protocols/amqp/wire/field-value.ts';
import type { Content } from '../../../protocols/amqp/wire/frames.ts';
import { priorityOf, withHeaders } from '../../../protocols/amqp/wire/property-edits.ts';

/** A quorum queue sets these when it delivers a message again. */
const WITHOUT_COUNTS: FieldTable = new Map(
  ['x-delivery-count', 'x-acquired-count'].map((name) => [name, { type: 'V', value: null }]),
);

/** The address and the properties each show where they end. */
function digestOf({ address, properties, body }: Content): Buffer {
  return createHash('sha256').update(address).update(withHeaders(properties, WITHOUT_COUNTS)).update(body).digest();
}

/**
 * Names the first `count` messages together with the one that follows them. If a later drain finds just that at the head of
 * the queue, the source never heard that those were stored.
 *
 * Messages have no identity but their bytes. So there is no fingerprint where the head could look the same after the
 * acknowledgement: if no message follows, if that one is a twin of the first, or if new twins could overtake it. Such a
 * batch is stored again, which is better than to drop another for it.
 */
export function fingerprintOf(
  origin: string,
  messages: readonly Content[],
  count: number,
  hasPriorities: boolean,
): string | undefined {
  const [first, next] = [messages[0], messages[count]];
  if (!first || !next || digestOf(first).equals(digestOf(next))) return undefined;
  if (hasPriorities && priorityOf(next.properties) < priorityOf(first.properties)) return undefined;
  const hash = createHash('sha256').update(origin);
  for (const message of messages.slice(0, count + 1)) hash.update(digestOf(message));
  return hash.digest('hex');
}
