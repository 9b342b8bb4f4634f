import type { Permission } from '../../../../broker/users/users.ts';
import type { HttpResponse } from '../../../http.ts';
import type { JsonObject } from '../../../json.ts';
import type { Call } from '../call.ts';
import { badRequest, found, objectNotFound } from '../errors.ts';
import type { Fields } from '../fields.ts';
import { listing, single } from '../listing.ts';
import { NO_CONTENT, type Route, route, stored, withOptions } from '../route.ts';

export function permissionJson({ user, virtualHost, configure, write, read }: Permission): JsonObject {
  return { user, vhost: virtualHost, configure, write, read };
}

export function permissionFromJson(user: string, virtualHost: string, fields: Fields): Permission {
  fields.require('configure', 'write', 'read');
  return {
    user,
    virtualHost,
    configure: fields.text('configure'),
    write: fields.text('write'),
    read: fields.text('read'),
  };
}

export function allPermissions({ broker, server }: Call): Permission[] {
  return broker.users.listPermissions(server.virtualHosts.catalog.list().map(({ name }) => name));
}

/** Resolves to whether the user had none in that virtual host. */
export async function putPermission({ broker: { users }, server }: Call, permission: Permission): Promise<boolean> {
  const { user, virtualHost } = permission;
  if (!server.virtualHosts.catalog.has(virtualHost) || !users.get(user)) throw badRequest('vhost_or_user_not_found');
  const isNew = !users.permission(user, virtualHost);
  await users.putPermission(permission);
  return isNew;
}

function list(call: Call, permissions: readonly Permission[]): Promise<HttpResponse> {
  const rows = permissions.map((each) => ({
    vhost: each.virtualHost,
    name: each.user,
    describe: () => permissionJson(each),
  }));
  return listing(call, rows);
}

export const permissionRoutes: readonly Route[] = withOptions(
  { needsNoOwner: true },
  route('GET /permissions', 'administrator', 'Every permission', (call) => list(call, allPermissions(call))),
  route('GET /vhosts/{vhost}/permissions', 'administrator', 'Those in one virtual host', (call) =>
    list(call, call.broker.users.listPermissions([call.anyHostName()])),
  ),
  route('GET /users/{user}/permissions', 'administrator', 'Those of one user', (call) => {
    const { name } = found(call.broker.users.get(call.parameter('user')));
    return list(
      call,
      allPermissions(call).filter(({ user }) => user === name),
    );
  }),
  route('GET /permissions/{vhost}/{user}', 'administrator', 'One permission', (call) =>
    single(call, permissionJson(found(call.broker.users.permission(call.parameter('user'), call.anyHostName())))),
  ),
  route('PUT /permissions/{vhost}/{user}', 'administrator', 'Sets `configure`, `write` and `read`', async (call) => {
    const permission = permissionFromJson(call.parameter('user'), call.parameter('vhost'), await call.body());
    return stored(await putPermission(call, permission));
  }),
  route('DELETE /permissions/{vhost}/{user}', 'administrator', 'Deletes it', async (call) => {
    if (!(await call.broker.users.deletePermission(call.parameter('user'), call.anyHostName()))) throw objectNotFound();
    return NO_CONTENT;
  }),
);
