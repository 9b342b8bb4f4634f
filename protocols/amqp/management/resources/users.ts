import { NO_PASSWORD, newPassword } from '../../../../broker/users/passwords.ts';
import type { ScramAlgorithm, ScramCredential } from '../../../../broker/users/scram.ts';
import type { User } from '../../../../broker/users/users.ts';
import type { HttpResponse } from '../../../http.ts';
import { isObject, type JsonObject } from '../../../json.ts';
import type { Call } from '../call.ts';
import { badRequest, found, objectNotFound } from '../errors.ts';
import { Fields } from '../fields.ts';
import { listing, single } from '../listing.ts';
import { json, NO_CONTENT, type Route, route, stored } from '../route.ts';
import { allPermissions } from './permissions.ts';

const HASHING = 'rabbit_password_hashing_';
const ALGORITHMS = ['sha256', 'sha512', 'md5', 'scram'] as const;

/** A password that is given as text takes time to hash, so that is left until the user is stored. */
export interface UserRequest {
  /** With no password yet, if it was given as text. */
  readonly user: User;
  hashed(): Promise<User>;
}

function scramJson({ algorithm, iterations, salt, storedKey, serverKey, isSetAlone }: ScramCredential): JsonObject {
  return { algorithm, iterations, salt, stored_key: storedKey, server_key: serverKey, set_alone: isSetAlone };
}

function scramFromJson(entry: unknown): ScramCredential {
  if (!isObject(entry)) throw badRequest('scram_credentials must be a list of objects');
  const fields = new Fields(entry);
  return {
    // The store checks it, with the rest.
    algorithm: fields.text('algorithm') as ScramAlgorithm,
    iterations: fields.integer('iterations', { min: 1 }),
    salt: fields.text('salt'),
    storedKey: fields.text('stored_key'),
    serverKey: fields.text('server_key'),
    ...(fields.boolean('set_alone', false) && { isSetAlone: true }),
  };
}

/** With all that another broker needs to let the user in. */
export function userDefinitionJson({ name, password, tags }: User): JsonObject {
  return {
    name,
    password_hash: password.hash,
    hashing_algorithm: HASHING + password.algorithm,
    scram_credentials: password.scram?.map(scramJson),
    tags,
    limits: {},
  };
}

/** A user who is put back with the same hash keeps the SCRAM credentials, so only one without a hash needs to show them. */
function userJson(user: User): JsonObject {
  return { ...userDefinitionJson(user), ...(user.password.hash !== '' && { scram_credentials: undefined }) };
}

/** Undefined for one that is not supported. */
export function algorithmOf(fields: Fields): (typeof ALGORITHMS)[number] | undefined {
  const name = fields.text('hashing_algorithm', 'sha256').toLowerCase().replace(HASHING, '').replace('-', '');
  return ALGORITHMS.find((each) => each === name);
}

/** As in RabbitMQ, a user who is put without a password no longer has one. */
export function userFromJson(name: string, fields: Fields): UserRequest {
  if (!fields.has('tags')) throw badRequest('tags_not_present');
  const algorithm = algorithmOf(fields);
  if (!algorithm) throw badRequest(`hashing_algorithm must be ${HASHING}sha256, sha512 or md5, or scram`);
  const [text, hash] = [fields.text('password', ''), fields.text('password_hash', '')];
  if (text && hash) throw badRequest('both_password_and_password_hash_are_provided');
  if (hash && algorithm === 'scram') throw badRequest('hashing_algorithm scram takes a password, and no password_hash');
  const fast = hash && algorithm !== 'scram' ? { algorithm, hash } : NO_PASSWORD;
  const scram = fields.list('scram_credentials').map(scramFromJson);
  const user = { name, tags: fields.tags('tags'), password: scram.length > 0 ? { ...fast, scram } : fast };
  return { user, hashed: async () => (text ? { ...user, password: await newPassword(text, algorithm) } : user) };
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
    const user = await userFromJson(call.parameter('user'), await call.body()).hashed();
    const isNew = !call.broker.users.get(user.name);
    await call.broker.users.put(user);
    return stored(isNew);
  }),
  route('DELETE /users/{user}', 'administrator', 'Deletes the user', async (call) => {
    if (!(await call.broker.users.delete(call.parameter('user')))) throw objectNotFound();
    return NO_CONTENT;
  }),
];
