import { OperationError } from '../../../broker/operations/operation-error.ts';
import { NO_PASSWORD, newPassword, type PasswordHash } from '../../../broker/users/passwords.ts';
import type { User as StoredUser } from '../../../broker/users/users.ts';
import { invalid, notFound } from '../errors.ts';
import { quoted } from '../input.ts';
import { paged } from '../paging.ts';
import { type Call, type Route, route } from '../route.ts';
import { PageQuery, pageOf } from '../schemas/common.ts';
import { NewUser, Patterns, User, UserChange } from '../schemas/users.ts';
import type * as Json from '../types.ts';
import { virtualHostsOf } from './overview.ts';

const role = 'administrator';
const noSuchUser = (name: string): OperationError => notFound(`there is no user ${quoted(name)}`);

export function userOf({ broker, parameter }: Call, name = parameter('user')): StoredUser {
  const user = broker.users.get(name);
  if (!user) throw noSuchUser(name);
  return user;
}

async function usersJson(call: Call, users: readonly StoredUser[]): Promise<Json.User[]> {
  const virtualHosts = await virtualHostsOf(call);
  return users.map(({ name, tags, password }) => ({
    name,
    tags,
    hasPassword: password.hash !== '' || Boolean(password.scram?.length),
    permissions: virtualHosts.flatMap((virtualHost) => call.broker.users.permission(name, virtualHost) ?? []),
  }));
}

async function userJson(call: Call, name?: string): Promise<Json.User> {
  return (await usersJson(call, [userOf(call, name)]))[0] as Json.User;
}

/** Undefined if the request leaves the password alone. */
async function passwordOf({ password, hashing }: Json.UserChange): Promise<PasswordHash | undefined> {
  if (password) return newPassword(password, hashing);
  if (hashing) throw invalid('hashing needs a password');
  return password === null ? NO_PASSWORD : undefined;
}

export const userRoutes: readonly Route[] = [
  route(
    'GET /users',
    { id: 'users', role, summary: 'The users, with their permissions', query: PageQuery, answer: pageOf(User) },
    async (call) => {
      const { items, total } = paged(call.broker.users.list(), call.query, ['name']).page;
      return { items: await usersJson(call, items), total };
    },
  ),
  route(
    'POST /users',
    { id: 'createUser', role, summary: 'Creates one', body: NewUser, answer: User, creates: true },
    async (call) => {
      const { name, tags = [] } = call.body;
      const password = (await passwordOf(call.body)) ?? NO_PASSWORD;
      await call.broker.users.update(name, (existing) => {
        if (existing) throw new OperationError('exists', `the user ${quoted(name)} exists already`);
        return { tags, password };
      });
      call.note({ name, tags });
      return userJson(call, name);
    },
  ),
  route('GET /users/{user}', { id: 'user', role, summary: 'One user', answer: User }, (call) => userJson(call)),
  route(
    'PATCH /users/{user}',
    { id: 'updateUser', role, summary: 'Changes its password or its tags', body: UserChange, answer: User },
    async (call) => {
      const { name } = userOf(call);
      const { tags } = call.body;
      const password = await passwordOf(call.body);
      await call.broker.users.update(name, (existing) => {
        if (!existing) throw noSuchUser(name);
        return { tags: tags ?? existing.tags, password: password ?? existing.password };
      });
      call.note({ tags, isPasswordChanged: password !== undefined });
      return userJson(call);
    },
  ),
  route('DELETE /users/{user}', { id: 'deleteUser', role, summary: 'Deletes it, and closes its connections' }, (call) =>
    call.broker.users.delete(userOf(call).name),
  ),
  route(
    'PUT /users/{user}/permissions/{virtualHost}',
    { id: 'setPermission', role, summary: 'Sets what it may do in a virtual host', body: Patterns },
    async (call) => {
      const virtualHost = call.parameter('virtualHost');
      const exists = (await virtualHostsOf(call)).includes(virtualHost);
      if (!exists) throw notFound(`there is no virtual host ${quoted(virtualHost)}`);
      await call.broker.users.putPermission({ user: userOf(call).name, virtualHost, ...call.body });
      call.note(call.body);
    },
  ),
  route(
    'DELETE /users/{user}/permissions/{virtualHost}',
    { id: 'deletePermission', role, summary: 'Shuts it out of a virtual host' },
    async (call) => {
      const [{ name }, virtualHost] = [userOf(call), call.parameter('virtualHost')];
      const exists = (await virtualHostsOf(call)).includes(virtualHost);
      if (exists && (await call.broker.users.deletePermission(name, virtualHost))) return;
      throw notFound(`the user ${quoted(name)} has no permission in ${quoted(virtualHost)}`);
    },
  ),
];
