import { isForHttp } from '../../broker/tokens/tokens.ts';
import { hasBrowserAgent } from '../../protocols/browsers.ts';
import type { BrokerView } from '../../protocols/handler.ts';
import { HttpError, type HttpRequest } from '../../protocols/http.ts';
import {
  basicCredentialsOf,
  type Caller,
  callerNamed,
  checkPassword,
  hasRole,
  originOf,
  ROLES,
  type Role,
} from '../../protocols/http-login.ts';
import { sessionNamedBy } from './cookie.ts';
import { forbidden } from './errors.ts';
import { PEER_TIMEOUT_MS } from './limits.ts';
import { RESUME_SESSION } from './peer-methods.ts';
import type { Session } from './types.ts';

/** A browser answers a Basic challenge with a dialog of its own, which would cover the console's login. */
export function unauthorized(request: HttpRequest, reason: string): HttpError {
  const scheme = request.header('x-requested-with') === undefined ? 'Basic' : 'Bearer';
  return new HttpError(401, 'unauthorized', reason, { 'www-authenticate': `${scheme} realm="Headrace"` });
}

export function wrongPassword(request: HttpRequest): HttpError {
  return unauthorized(request, 'the user name or the password is wrong, or the user may not log in from here');
}

/** For a user who has been proved by a token or a session. `guest` is still held to where it may log in from. */
function admit(broker: BrokerView, request: HttpRequest, user: string | null | undefined): Caller | undefined {
  const principal = user ? broker.access.admit(originOf(request), user) : undefined;
  return principal && callerNamed(broker, principal);
}

async function byAuthorization(broker: BrokerView, request: HttpRequest, header: string): Promise<Caller> {
  const secret = /^Bearer +(\S+)$/i.exec(header)?.[1];
  if (secret) {
    const token = broker.tokens.verify(secret);
    if (token && !isForHttp(token)) {
      throw unauthorized(
        request,
        'the token is for native clients only; headrace users issue-token --http makes one for here',
      );
    }
    const holder = admit(broker, request, token?.user);
    if (holder) return holder;
    throw unauthorized(request, 'the token is unknown, expired or revoked');
  }
  const credentials = basicCredentialsOf(request);
  const caller = credentials && (await checkPassword(broker, request, credentials));
  if (!caller) throw wrongPassword(request);
  return caller;
}

/** Undefined for a client with no credentials and no live session. Wrong credentials are refused. */
export async function identify(broker: BrokerView, request: HttpRequest): Promise<Caller | undefined> {
  // A browser adds the Basic login that it has cached for this port to the console's requests, which must not outlive a logout.
  const isFromPage = request.header('x-requested-with') !== undefined && hasBrowserAgent(request);
  const header = request.header('authorization');
  if (header !== undefined && !(isFromPage && basicCredentialsOf(request)))
    return byAuthorization(broker, request, header);
  const session = sessionNamedBy(broker, request);
  if (!session) return undefined;
  const user = await broker.peers.call(session.keeper, RESUME_SESSION, session.digest, { timeoutMs: PEER_TIMEOUT_MS });
  return admit(broker, request, user);
}

export async function logIn(broker: BrokerView, request: HttpRequest): Promise<Caller> {
  const caller = await identify(broker, request);
  if (!caller) throw unauthorized(request, 'log in with a password or a token, or again if a session has ended');
  return caller;
}

export function checkRole(caller: Caller, role: Role): void {
  if (!hasRole(caller, role)) throw forbidden(`the user ${caller.principal.name} lacks the tag ${role}`);
}

export function sessionOf(caller: Caller): Session {
  return { user: caller.principal.name, tags: caller.tags, roles: ROLES.filter((role) => hasRole(caller, role)) };
}
