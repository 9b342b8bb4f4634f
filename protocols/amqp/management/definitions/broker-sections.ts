import { EVERY_NAME } from '../../../../broker/users/name-pattern.ts';
import { checkPatterns, checkUser } from '../../../../broker/users/user-checks.ts';
import type { VirtualHostDetails } from '../../topology/virtual-host-details.ts';
import type { Call } from '../call.ts';
import { badRequest } from '../errors.ts';
import { Fields } from '../fields.ts';
import { permissionFromJson, putPermission } from '../resources/permissions.ts';
import { algorithmOf, userFromJson } from '../resources/users.ts';
import { detailsFromJson } from '../resources/vhosts.ts';
import { type Change, type Context, type EntryReader, passOver } from './entry-reader.ts';

function skipLimits(entry: Fields, { skip }: Context): void {
  const { limits } = entry.json;
  if (limits && Object.keys(limits).length > 0) skip('its limits are not supported');
}

const user: EntryReader = (entry, context) => {
  const isUsable = algorithmOf(entry) !== undefined;
  if (!isUsable) context.skip('its password has a hashing algorithm that is not supported; set a new password');
  skipLimits(entry, context);
  const { user: parsed, hashed } = userFromJson(
    entry.name('name'),
    isUsable ? entry : new Fields({ tags: entry.json.tags }),
  );
  checkUser(parsed);
  const { name } = parsed;
  context.userNames.add(name);
  const { users } = context.call.broker;
  const change: Change = async (onFailure) => {
    const before = users.get(name);
    onFailure(() => (before ? users.update(name, () => before) : users.delete(name)));
    await users.put(isUsable ? await hashed() : { ...parsed, password: before?.password ?? parsed.password });
  };
  if (name !== context.call.caller.principal.name) return change;
  context.remark("this is the login in use, which gets the file's password and tags");
  // The owners of virtual hosts check the caller's tags again.
  return void context.later(change, true);
};

export function hostChange({ server }: Call, name: string, details: Partial<VirtualHostDetails>): Change {
  const hosts = server.virtualHosts;
  const remove = async (): Promise<unknown> => {
    if (!hosts.catalog.has(name)) return;
    const host = hosts.get(name);
    if (!host) throw new Error('another broker serves it, and clients may have used it');
    if (host.queues().length > 0) throw new Error('it has queues');
    return hosts.delete(name);
  };
  return (onFailure) => {
    const before = hosts.catalog.details(name);
    onFailure(before ? () => hosts.create(name, before) : remove);
    return hosts.create(name, details);
  };
}

const virtualHost: EntryReader = (entry, context) => {
  const [name, details] = [entry.name('name'), detailsFromJson(entry)];
  context.addHost(name).changeDetails(details);
  skipLimits(entry, context);
  if (entry.object('metadata').protected_from_deletion) context.skip('its protection from deletion is not supported');
  return hostChange(context.call, name, details);
};

const permission: EntryReader = (entry, { call, host, userNames }) => {
  const parsed = permissionFromJson(entry.name('user'), host().name, entry);
  if (!userNames.has(parsed.user)) throw badRequest('there is no such user');
  checkPatterns(parsed);
  const { users } = call.broker;
  return (onFailure) => {
    const before = users.permission(parsed.user, parsed.virtualHost);
    onFailure(() => (before ? users.putPermission(before) : users.deletePermission(parsed.user, parsed.virtualHost)));
    return putPermission(call, parsed);
  };
};

/** Leaving out one that restricts would let its user do more than before. */
const topicPermission: EntryReader = (entry, context) => {
  if (!['write', 'read'].every((operation) => EVERY_NAME.has(entry.text(operation)))) {
    throw badRequest(
      'topic permissions are not supported, and without this one its user could use every routing key; to accept that, take it out of the file',
    );
  }
  return passOver(context, 'topic permissions are not supported, and this one restricts nothing');
};

const globalParameter: EntryReader = (entry, { call, skip, ignore }) => {
  const name = entry.name('name');
  if (name === 'cluster_name') {
    const [{ clusterName }, value] = [call.management, entry.name('value')];
    return (onFailure) => {
      const before = clusterName.get();
      onFailure(() => clusterName.set(before));
      return clusterName.set(value);
    };
  }
  const isBookkeeping =
    name === 'internal_cluster_id' || (name === 'cluster_tags' && !Object.keys(entry.json.value ?? {}).length);
  if (isBookkeeping) ignore('RabbitMQ exports it of its own accord');
  else skip('global parameters are not supported');
  return undefined;
};

/** In the order in which they are applied. */
export const BROKER_SECTIONS: Readonly<Record<string, EntryReader>> = {
  users: user,
  vhosts: virtualHost,
  permissions: permission,
  topic_permissions: topicPermission,
  global_parameters: globalParameter,
};
