import type { ClientOrigin, Credentials, Principal } from '../broker/access.ts';
import { TooManyLoginsError } from '../broker/users/hashing-queue.ts';
import { GUEST } from '../broker/users/users.ts';
import { checkNotFromBrowser, hasBrowserAgent, namesThisBroker } from './browsers.ts';
import type { BrokerView } from './handler.ts';
import { HttpError, type HttpRequest } from './http.ts';

export const ROLES = ['management', 'policymaker', 'monitoring', 'administrator'] as const;

/** The user tag that a route needs. `administrator` includes all, and each of the others includes `management`. */
export type Role = (typeof ROLES)[number];

export interface Caller {
  readonly principal: Principal;
  /** As they are now. */
  readonly tags: readonly string[];
}

const PROXY_HEADERS = ['forwarded', 'x-forwarded-for', 'x-real-ip'];

export function hasRole({ tags }: Caller, role: Role): boolean {
  const enough: readonly string[] = role === 'management' ? ROLES : [role, 'administrator'];
  return enough.some((tag) => tags.includes(tag));
}

export function basicCredentialsOf(request: HttpRequest): Credentials | undefined {
  const encoded = /^Basic +(\S+)$/i.exec(request.header('authorization') ?? '')?.[1];
  const [username = '', ...password] = Buffer.from(encoded ?? '', 'base64')
    .toString()
    .split(':');
  return password.length > 0 ? { username, password: password.join(':') } : undefined;
}

export function callerNamed({ users }: BrokerView, principal: Principal): Caller {
  const userId = users.idOf(principal.name);
  return {
    principal,
    get tags(): readonly string[] {
      return (users.idOf(principal.name) === userId && users.get(principal.name)?.tags) || [];
    },
  };
}

/** A proxy on this machine makes its clients look local. One that says what it is can be told from them. */
export function originOf(request: HttpRequest): ClientOrigin {
  const isProxied = PROXY_HEADERS.some((name) => request.header(name) !== undefined);
  return { isLoopback: request.isLoopback && !isProxied, remote: request.remote, logger: request.logger };
}

/** Refuses a browser under a host name that may be another site's. */
export function checkHostName(broker: BrokerView, request: HttpRequest): void {
  if (!namesThisBroker(request, broker.httpHostNames)) checkNotFromBrowser(request);
}

/** Undefined if the login is refused, which is logged. */
export async function checkPassword(
  broker: BrokerView,
  request: HttpRequest,
  credentials: Credentials,
): Promise<Caller | undefined> {
  const isOwnName = namesThisBroker(request, broker.httpHostNames);
  // Every page knows guest's password.
  if (!isOwnName && credentials.username === GUEST && (!broker.access.isOpenToAll || hasBrowserAgent(request))) {
    request.logger.warn({}, 'guest may use this host name only if --http-allowed-hosts lists it');
    return undefined;
  }
  const principal = await broker.access.authenticate(originOf(request), credentials).catch((error: unknown) => {
    if (!(error instanceof TooManyLoginsError)) throw error;
    throw new HttpError(503, 'service_unavailable', error.message, { 'retry-after': '1' });
  });
  if (principal) return callerNamed(broker, principal);
  // The name is logged only if it is a user's, since a token or a password is easily sent in its place.
  request.logger.warn({ user: broker.users.get(credentials.username)?.name }, 'login refused');
  return undefined;
}
