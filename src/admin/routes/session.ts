import { z } from 'zod';
import { checkPassword } from '../../../protocols/http-login.ts';
import { endedCookie, sessionCookie, sessionNamedBy } from '../cookie.ts';
import { MAX_LOGIN_BYTES, PEER_TIMEOUT_MS } from '../limits.ts';
import { checkRole, identify, sessionOf, wrongPassword } from '../login.ts';
import { END_SESSION } from '../peer-methods.ts';
import { openRoute, type Route } from '../route.ts';
import { Login, Session } from '../schemas/broker.ts';
import { stampOf } from '../sessions.ts';

export const sessionRoutes: readonly Route[] = [
  openRoute(
    'POST /session',
    {
      id: 'logIn',
      summary: 'Logs a browser in, with a cookie',
      body: Login,
      maxBodyBytes: MAX_LOGIN_BYTES,
      answer: Session,
    },
    async ({ broker, request, body, sessions, headers }) => {
      const stamp = stampOf(broker.users, body.username);
      const caller = await checkPassword(broker, request, body);
      if (!caller) throw wrongPassword(request);
      checkRole(caller, 'management');
      const user = caller.principal.name;
      headers['set-cookie'] = sessionCookie(request, broker.ownership.self, sessions.start(user, stamp));
      request.logger.info({ user }, 'started a session');
      return sessionOf(caller);
    },
  ),
  openRoute(
    'GET /session',
    { id: 'session', summary: 'Who the caller is, if anyone', answer: z.object({ session: Session.nullable() }) },
    async ({ broker, request }) => {
      const caller = await identify(broker, request);
      return { session: caller ? sessionOf(caller) : null };
    },
  ),
  openRoute(
    'DELETE /session',
    { id: 'logOut', summary: "Ends the cookie's session" },
    async ({ broker, request, headers }) => {
      const session = sessionNamedBy(broker, request);
      if (session) await broker.peers.call(session.keeper, END_SESSION, session.digest, { timeoutMs: PEER_TIMEOUT_MS });
      headers['set-cookie'] = endedCookie(request);
    },
  ),
];
