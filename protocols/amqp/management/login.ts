import { isIP } from 'node:net';
import { hostname } from 'node:os';
import type { Credentials, Principal } from '../../../broker/access.ts';
import type { BrokerView } from '../../handler.ts';
import { HttpError, type HttpRequest } from '../../http.ts';
import { notAuthorised } from './errors.ts';
import type { Role } from './route.ts';

export interface Caller {
  readonly principal: Principal;
  /** As they are now. */
  readonly tags: readonly string[];
}

const CHALLENGE = { 'www-authenticate': 'Basic realm="RabbitMQ Management"' };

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

function urlOf(text: string): URL | undefined {
  return URL.canParse(text) ? new URL(text) : undefined;
}

/** A browser adds its cached credentials to whatever a page asks for, but it also says where the page is from. */
export function checkSameSite(request: HttpRequest): void {
  const site = request.header('sec-fetch-site');
  const page = request.header('origin') ?? request.header('referer');
  const isOwn = site
    ? site === 'same-origin' || site === 'none'
    : page === undefined || urlOf(page)?.host === request.header('host')?.toLowerCase();
  if (!isOwn) throw new HttpError(403, 'forbidden', 'requests from the pages of other sites are refused');
}

/** A site can point its own name at 127.0.0.1. Its pages must not pass for local programs, which may log in as `guest`. */
function namesThisMachine(request: HttpRequest): boolean {
  const name = urlOf(`http://${request.header('host') ?? 'localhost'}`)?.hostname ?? '';
  return isIP(name) !== 0 || !name.includes('.') || name.endsWith('.localhost') || name === hostname().toLowerCase();
}

function credentialsOf(request: HttpRequest): Credentials | undefined {
  const encoded = /^Basic +(\S+)$/i.exec(request.header('authorization') ?? '')?.[1];
  const [username = '', ...password] = Buffer.from(encoded ?? '', 'base64')
    .toString()
    .split(':');
  return password.length > 0 ? { username, password: password.join(':') } : undefined;
}

export function callerNamed({ users }: BrokerView, principal: Principal): Caller {
  return {
    principal,
    get tags(): readonly string[] {
      return users.get(principal.name)?.tags ?? [];
    },
  };
}

export async function logIn(broker: BrokerView, request: HttpRequest): Promise<Caller> {
  const credentials = credentialsOf(request);
  const origin = { isLoopback: request.isLoopback && namesThisMachine(request) };
  const principal = credentials && (await broker.access.authenticate(origin, credentials));
  if (!principal) throw new HttpError(401, 'not_authorized', 'Not_Authorized', CHALLENGE);
  return callerNamed(broker, principal);
}
