import { createHash } from 'node:crypto';
import { DEFAULT_NAMESPACE } from './topics.ts';

const TENANT = 'amqp';
/** The longest that a native client can name. */
const MAX_LENGTH = 128;
/** A leading dot is escaped too, since `.` and `..` do not survive in the URLs that Pulsar's tools build. */
const UNSAFE = /^\.|[^\w.-]/gu;

const escaped = (character: string): string =>
  Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '=$&');

/**
 * Where a virtual host's topics live: `/` shares Kafka's, and the host `shop` has `amqp/shop`. A byte that Pulsar does not
 * allow becomes `=XX`. A name that is then too long is cut and ends in `:` and its SHA-256; no other has a colon.
 */
export function namespaceOf(virtualHost: string): string {
  if (virtualHost === '/') return DEFAULT_NAMESPACE;
  const name = virtualHost.replace(UNSAFE, escaped);
  if (name.length <= MAX_LENGTH) return `${TENANT}/${name}`;
  const ending = `:${createHash('sha256').update(virtualHost).digest('hex')}`;
  return `${TENANT}/${name.slice(0, MAX_LENGTH - ending.length)}${ending}`;
}

/**
 * The virtual host whose permissions cover a namespace: the one whose topics live there, or else the one of its name. A
 * name that was cut cannot be read back, so it is looked for among `candidates`.
 */
export function virtualHostOf(namespace: string, candidates: () => readonly string[] = () => []): string {
  if (namespace === DEFAULT_NAMESPACE) return '/';
  if (namespace.includes(':')) return candidates().find((each) => namespaceOf(each) === namespace) ?? namespace;
  const unescaped = (run: string): string => Buffer.from(run.replaceAll('=', ''), 'hex').toString();
  const virtualHost = namespace.slice(TENANT.length + 1).replace(/(=[\dA-F]{2})+/g, unescaped);
  return namespaceOf(virtualHost) === namespace ? virtualHost : namespace;
}
