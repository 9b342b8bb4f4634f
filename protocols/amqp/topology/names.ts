import { randomBytes } from 'node:crypto';
import { AmqpError } from '../wire/errors.ts';

export const RESERVED_PREFIX = 'amq.';

type Kind = 'queue' | 'exchange';

/** How reply texts name a queue or an exchange. */
export function describe(kind: Kind, name: string, virtualHost: string): string {
  return `${kind} '${name}' in vhost '${virtualHost}'`;
}

export function notFound(description: string): AmqpError {
  return new AmqpError('NOT_FOUND', `no ${description}`);
}

export function generateName(prefix: 'amq.gen' | 'amq.ctag'): string {
  return `${prefix}-${randomBytes(16).toString('base64url')}`;
}

/** RabbitMQ drops line breaks from the names in every method that manages queues and exchanges. */
export function withoutLineBreaks(name: string): string {
  return name.replace(/[\r\n]/g, '');
}

export function checkNotReserved(kind: Kind, name: string): void {
  if (name.startsWith(RESERVED_PREFIX)) {
    throw new AmqpError('ACCESS_REFUSED', `${kind} name '${name}' contains reserved prefix 'amq.*'`);
  }
}

/** The name of an exchange that a client wants to manage, which cannot be the default one. */
export function managedExchangeName(name: string): string {
  const stripped = withoutLineBreaks(name);
  if (stripped === '') throw new AmqpError('ACCESS_REFUSED', 'operation not permitted on the default exchange');
  return stripped;
}
