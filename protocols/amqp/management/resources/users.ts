import {
  type HashAlgorithm,
  hashPassword,
  NO_PASSWORD,
  type PasswordHash,
} from '../../../../broker/users/passwords.ts';
import type { User } from '../../../../broker/users/users.ts';
import type { HttpResponse } from '../../../http.ts';
import type { Call } from '../call.ts';
import { badRequest, found, objectNotFound } from '../errors.ts';
import type { Fields } from '../fields.ts';
import type { JsonObject } from '../json.ts';
import { listing, single } from '../listing.ts';
import { json, NO_CONTENT, type Route, route, stored } from '../route.ts';
import { allPermissions } from './permissions.ts';

const HASHING = 'rabbit_password_hashing_';

export function userJson({ name, password, tags }: User): JsonObject {
  return { name, password_hash: password.hash, hashing_algorithm: HASHING + password.algorithm, tags, limits: {} };
}

/** Undefined for one that is not supported, such as MD5. */
export function algorithmOf(fields: Fields): HashAlgorithm | undefined {
  const name = fields.text('hashing_algorithm', 'sha256').toLowerCase().replace(HASHING, '').replace('-', '');
  return name === 'sha256' || name === 'sha512' ? name : undefined;
}

function passwordFromJson(fields: Fields): PasswordHash {
  const algorithm = algorithmOf(fields);
  if (!algorithm) throw badRequest(`hashing_algorithm must be ${HASHING}sha256 or ${HASHING}sha512`);
  const [password, hash] = [fields.text('password', ''), fields.text('password_hash', '')];
  if (password && hash) throw badRequest('both_password_and_password_hash_are_provided');
  if (password) return hashPassword(password, algorithm);
  return hash ? { algorithm, hash } : NO_PASSWORD;
}

/** As in RabbitMQ, a user who is put without a password no longer has one. */
export function userFromJson(name: string, fields: Fields): User {
  if (!fields.has('tags')) throw badRequest('tags_not_present');
  return { name, tags: fields.tags('tags'), password: passwordFromJson(fields) };
}

function list(call: Call, users: readonly User[]): Promise<HttpResponse> {
  return listing(
    call,
    users.map((user) => ({ name: user.name, describe: () => userJson(user) })),
  );
}

export const userRoutes: readonly Route[] = [
  route('GET /whoami', 'management', 'The caller', ({ caller }) =>
    json({ name: caller.principal.name, tags: caller.tags, is_internal_user: true }),
  ),
  route('GET /users', 'administrator', 'The users', (call) => list(call, call.broker.users.list())),
  route('GET /users/without-permissions', 'administrator', 'Those who may use no virtual host', (call) => {
    const permitted = new Set(allPermissions(call).map(({ user }) => user));
    return list(
      call,
      call.broker.users.list().filter(({ name }) => !permitted.has(name)),
    );
  }),
  route('POST /users/bulk-delete', 'administrator', 'Deletes those in `users`', async (call) => {
    const names = (await call.body()).require('users').list('users');
    if (!names.every((name) => typeof name === 'string')) throw badRequest('users must be a list of names');
    for (const name of names) await call.broker.users.delete(name);
    return NO_CONTENT;
  }),
  route('GET /users/{user}', 'administrator', 'One user', (call) =>
    single(call, userJson(found(call.broker.users.get(call.parameter('user'))))),
  ),
  route('PUT /users/{user}', 'administrator', 'Sets `tags`, and `password` or `password_hash`', async (call) => {
    const user = userFromJson(call.parameter('user'), await call.body());
    const isNew = !call.broker.users.get(user.name);
    await call.broker.users.put(user);
    return stored(isNew);
  }),
  route('DELETE /users/{user}', 'administrator', 'Deletes the user', async (call) => {
    if (!(await call.broker.users.delete(call.parameter('user')))) throw objectNotFound();
    return NO_CONTENT;
  }),
];
