import type { Channel } from '../channel/channel.ts';
import type { Publish } from '../channel/command.ts';
import type { Session } from '../connection/session.ts';
import type { Destination } from '../queues/destination.ts';
import { ttlProblem } from '../topology/arguments.ts';
import { AmqpError, preconditionFailed } from '../wire/errors.ts';
import { TYPE_NAMES, textOf } from '../wire/field-value.ts';
import { readHeaders, withoutHeader } from '../wire/properties.ts';

const COPY_HEADERS = ['CC', 'BCC'];

function checkUserId(session: Session, userId: string): void {
  if (userId === session.user.name) return;
  throw preconditionFailed(`user_id property set to '${userId}' but authenticated user was '${session.user.name}'`);
}

function expirationProblem(expiration: string): string | undefined {
  const [digits] = /^[+-]?\d+/.exec(expiration) ?? [];
  if (digits === undefined) return 'no_integer';
  if (digits.length < expiration.length) return `{leftover_string,"${expiration.slice(digits.length)}"}`;
  return ttlProblem(Number(digits));
}

function checkExpiration(session: Session, expiration: string, exchange: string): void {
  const problem = expirationProblem(expiration);
  if (problem) throw preconditionFailed(`invalid expiration '${expiration}': ${problem}`);
  session.virtualHost.warnNoEffect('expiration', { exchange });
}

/** The routing keys that the `CC` and `BCC` headers add. Items that are not strings are passed over. */
function copyKeys(properties: Buffer): string[] {
  const headers = readHeaders(properties);
  return COPY_HEADERS.flatMap((name) => {
    const field = headers.get(name);
    if (!field) return [];
    if (field.type === 'A') return field.value.flatMap((item) => textOf(item) ?? []);
    throw preconditionFailed(`invalid message: {unacceptable_type_in_header,"${name}",${TYPE_NAMES[field.type]}}`);
  });
}

function route({ virtualHost }: Session, message: Publish): Destination[] {
  const { method, summary, properties } = message;
  if (!summary.hasCopyHeader) return virtualHost.route(method.exchange, message);
  return virtualHost.route(method.exchange, { ...message, copyKeys: copyKeys(properties) });
}

export function publish(channel: Channel, message: Publish): void {
  const { session } = channel;
  const { method, summary, properties, body } = message;
  if (method.immediate) throw new AmqpError('NOT_IMPLEMENTED', 'immediate=true');
  const queues = route(session, message);
  if (summary.userId !== undefined) checkUserId(session, summary.userId);
  if (summary.expiration !== undefined) checkExpiration(session, summary.expiration, method.exchange);
  if (queues.length === 0 && method.mandatory) {
    const content = { address: method.address, properties, body: Array.isArray(body) ? Buffer.concat(body) : body };
    session.output.frames().returnUnroutable(channel.number, content);
  }
  const stored = summary.hasCopyHeader ? { ...message, properties: withoutHeader(properties, 'BCC') } : message;
  channel.publishes.add(stored, queues);
}
