import type { Channel } from '../channel/channel.ts';
import type { Publish } from '../channel/command.ts';
import type { Session } from '../connection/session.ts';
import { ttlProblem } from '../topology/arguments.ts';
import { AmqpError, preconditionFailed } from '../wire/errors.ts';
import { TYPE_NAMES } from '../wire/field-value.ts';
import { readHeaders } from '../wire/properties.ts';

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

function checkCopyHeaders(session: Session, { properties, method }: Publish): void {
  const headers = readHeaders(properties);
  for (const name of COPY_HEADERS) {
    const type = headers.get(name)?.type;
    if (type === undefined) continue;
    if (type !== 'A')
      throw preconditionFailed(`invalid message: {unacceptable_type_in_header,"${name}",${TYPE_NAMES[type]}}`);
    session.virtualHost.warnNoEffect(name, { exchange: method.exchange });
  }
}

export function publish(channel: Channel, message: Publish): void {
  const { session } = channel;
  const { method, summary, properties, body } = message;
  if (method.immediate) throw new AmqpError('NOT_IMPLEMENTED', 'immediate=true');
  const queues = session.virtualHost.route(method.exchange, message);
  if (summary.userId !== undefined) checkUserId(session, summary.userId);
  if (summary.expiration !== undefined) checkExpiration(session, summary.expiration, method.exchange);
  if (summary.hasCopyHeader) checkCopyHeaders(session, message);
  if (queues.length === 0 && method.mandatory) {
    const content = { address: method.address, properties, body: Array.isArray(body) ? Buffer.concat(body) : body };
    session.output.frames().returnUnroutable(channel.number, content);
  }
  channel.publishes.add(message, queues);
}
