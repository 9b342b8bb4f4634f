import { isForHttp, type Token as StoredToken } from '../../../broker/tokens/tokens.ts';
import { notFound } from '../errors.ts';
import { paged } from '../paging.ts';
import { type Route, route } from '../route.ts';
import { PageQuery, pageOf } from '../schemas/common.ts';
import { IssuedToken, NewToken, Token } from '../schemas/users.ts';
import type * as Json from '../types.ts';
import { userOf } from './users.ts';

const role = 'administrator';

function tokenJson(token: StoredToken): Json.Token {
  const { id, user, description, issuedAtMs, expiresAtMs } = token;
  return { id, user, description, issuedAtMs, expiresAtMs: expiresAtMs ?? null, isForHttp: isForHttp(token) };
}

export const tokenRoutes: readonly Route[] = [
  route(
    'GET /users/{user}/tokens',
    { id: 'tokens', role, summary: 'Its tokens, without their secrets', query: PageQuery, answer: pageOf(Token) },
    (call) => {
      const tokens = call.broker.tokens.list(userOf(call).name).map(tokenJson);
      return paged(tokens, { ...call.query, sort: 'issuedAtMs' }, ['description', 'id']).page;
    },
  ),
  route(
    'POST /users/{user}/tokens',
    { id: 'issueToken', role, summary: 'Issues one', body: NewToken, answer: IssuedToken, creates: true },
    async (call) => {
      const { token, secret } = await call.broker.tokens.issue({ user: userOf(call).name, ...call.body });
      call.note({ id: token.id });
      return { ...tokenJson(token), secret };
    },
  ),
  route(
    'DELETE /users/{user}/tokens/{id}',
    { id: 'revokeToken', role, summary: 'Revokes it, and closes its connections' },
    async (call) => {
      const existed = await call.broker.tokens.revoke(userOf(call).name, call.parameter('id'));
      if (!existed) throw notFound('the user has no token with that id');
    },
  ),
];
