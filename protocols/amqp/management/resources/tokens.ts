import type { Token } from '../../../../broker/tokens/tokens.ts';
import type { JsonObject } from '../../../json.ts';
import type { Call } from '../call.ts';
import { badRequest, found, objectNotFound } from '../errors.ts';
import { listing } from '../listing.ts';
import { json, NO_CONTENT, type Route, route } from '../route.ts';

const KEYS = ['description', 'expires_in'];
/** A hundred years. */
const MAX_LIFETIME_SECONDS = 3_153_600_000;

function tokenJson({ id, user, description, issuedAtMs, expiresAtMs }: Token): JsonObject {
  const expiresAt = expiresAtMs === undefined ? null : new Date(expiresAtMs).toISOString();
  return { id, user, description, issued_at: new Date(issuedAtMs).toISOString(), expires_at: expiresAt };
}

const userOf = (call: Call): string => found(call.broker.users.get(call.parameter('user'))).name;

const issue: Route['handle'] = async (call) => {
  const fields = await call.body();
  // A misspelt `expires_in` would give a token that never expires.
  if (Object.keys(fields.json).some((key) => !KEYS.includes(key))) {
    throw badRequest(`a token takes only ${KEYS.join(' and ')}`);
  }
  const { token, secret } = await call.broker.tokens.issue({
    user: userOf(call),
    description: fields.name('description', ''),
    lifetimeMs: fields.has('expires_in')
      ? fields.integer('expires_in', { min: 1, max: MAX_LIFETIME_SECONDS }) * 1000
      : undefined,
  });
  call.request.logger.info({ user: call.caller.principal.name, holder: token.user, id: token.id }, 'issued a token');
  return json({ ...tokenJson(token), token: secret }, 201);
};

export const tokenRoutes: readonly Route[] = [
  route('GET /users/{user}/tokens', 'administrator', "The user's tokens, without their secrets", (call) =>
    listing(
      call,
      call.broker.tokens.list(userOf(call)).map((token) => ({ name: token.id, describe: () => tokenJson(token) })),
    ),
  ),
  route('POST /users/{user}/tokens', 'administrator', 'Issues one; takes `description` and `expires_in`', issue),
  route('DELETE /users/{user}/tokens/{id}', 'administrator', 'Revokes it, and closes its connections', async (call) => {
    if (!(await call.broker.tokens.revoke(userOf(call), call.parameter('id')))) throw objectNotFound();
    return NO_CONTENT;
  }),
];
