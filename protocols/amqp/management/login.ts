import type { ClientOrigin, Credentials, Principal } from '../../../broker/access.ts';
import { TooManyLoginsError } from '../../../broker/users/hashing-queue.ts';
import { GUEST } from '../../../broker/users/users.ts';
import { checkNotFromBrowser, hasBrowserAgent, namesThisBroker } from '../../browsers.ts';
import type { BrokerView } from '../../handler.ts';
import { HttpError, type HttpRequest } from '../../http.ts';
import { notAuthorised, unavailable } from './errors.ts';
import type { Role } from './route.ts';

export interface Caller {
  readonly principal: Principal;
  /** As they are now. */
  readonly tags: readonly string[];
}

const CHALLENGE = { 'www-authenticate': 'Basic realm="RabbitMQ Management"' };
const PROXY_HEADERS = ['forwarded', 'x-forwarded-for', 'x-real-ip'];

const ROLES: Record<Role, { tags: readonly string[]; refusal: string }> = {
  management: { tags: ['management', 'policymaker', 'monitoring', 'administrator'], refusal: 'Not management user' },
  policymaker: { tags: ['policymaker', 'administrator'], refusal: 'User not authorised to access object' },
  monitoring: { tags: ['monitoring', 'administrator'], refusal: 'Not monitor user' },
  administrator: { tags: ['administrator'], refusal: 'Not administrator user' },
};

export function hasRole({ tags }: Caller, role: Role): boolean {
  return ROLES[role].tags.some((tag) => tags.includes(tag));
}

export function checkRole(caller: Caller, role: Role): void {
  const lacking = (['management', role] as const).find((each) => !hasRole(caller, each));
  if (lacking) throw notAuthorised(ROLES[lacking].refusal);
}

function credentialsOf(request: HttpRequest): Credentials | undefined {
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

export function loginRefused(): HttpError {
  return new HttpError(401, 'not_authorized', 'Not_Authorized', CHALLENGE);
}

export async function logIn(broker: BrokerView, request: HttpRequest): Promise<Caller> {
  const isOwnName = namesThisBroker(request, broker.httpHostNames);
  if (!isOwnName) checkNotFromBrowser(request);
  const credentials = credentialsOf(request);
  if (!credentials) throw loginRefused();
  // Every page knows guest's password.
  if (!isOwnName && credentials.username === GUEST && (!broker.access.isOpenToAll || hasBrowserAgent(request))) {
    request.logger.warn({}, 'guest may use this host name only if --http-allowed-hosts lists it');
    throw loginRefused();
  }
  const principal = await broker.access.authenticate(originOf(request), credentials).catch((error: unknown) => {
    throw error instanceof TooManyLoginsError ? unavailable(error.message) : error;
  });
  if (principal) return callerNamed(broker, principal);
  // The name is logged only if it is a user's, since a token or a password is easily sent in its place.
  request.logger.warn({ user: broker.users.get(credentials.username)?.name }, 'login refused');
  throw loginRefused();
}
