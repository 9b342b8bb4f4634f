import { EVERY_NAME } from '../../../../broker/users/name-pattern.ts';
import { checkPatterns, checkUser } from '../../../../broker/users/user-store.ts';
import { compilePolicy } from '../../policies/compile-policy.ts';
import type { BindingDefinition } from '../../topology/definitions.ts';
import { RESERVED_PREFIX } from '../../topology/names.ts';
import { AmqpError } from '../../wire/errors.ts';
import type { Call } from '../call.ts';
import { badRequest } from '../errors.ts';
import { Fields } from '../fields.ts';
import { exchangeFromJson } from '../resources/exchanges.ts';
import { FORWARDER_COMPONENT, forwarderFromJson } from '../resources/forwarders.ts';
import { permissionFromJson, putPermission } from '../resources/permissions.ts';
import { policyFromJson } from '../resources/policies.ts';
import { queueFromJson } from '../resources/queues.ts';
import { algorithmOf, userFromJson } from '../resources/users.ts';
import { detailsFromJson } from '../resources/vhosts.ts';
import type { PlannedHost } from './planned-host.ts';

export interface Context {
  readonly call: Call;
  /** Notes that the entry, or a part of it, is not imported. */
  skip(reason: string): void;
  /** Has a change made after those of all sections. */
  last(change: Change): void;
  /** The entry's virtual host, which must exist or be in the file. */
  host(): PlannedHost;
  /** Plans a virtual host that need not exist. */
  addHost(name: string): PlannedHost;
  /** Those that exist, and those of the entries read so far. */
  readonly userNames: Set<string>;
}

/** Reads and checks an entry, and changes nothing. Returns the change, unless there is none. */
export type EntryReader = (entry: Fields, context: Context) => Change | undefined;
export type Change = () => Promise<unknown>;

const RESERVED = `names that start with ${RESERVED_PREFIX} are the broker's`;

function skipping(reason: string): EntryReader {
  return (_entry, { skip }) => void skip(reason);
}

function skipLimits(entry: Fields, { skip }: Context): void {
  const { limits } = entry.json;
  if (limits && Object.keys(limits).length > 0) skip('its limits are not supported');
}

/** As in RabbitMQ, what exists is left as it is. That is worth a word only if it differs from the file. */
async function declare(exists: boolean, { skip }: Context, declaration: Promise<unknown>): Promise<void> {
  try {
    await declaration;
  } catch (error) {
    if (!exists || !(error instanceof AmqpError) || !error.endsOnlyChannel) throw error;
    skip(`it exists already, and differs: ${error.message}`);
  }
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
  context.userNames.add(parsed.name);
  const { users } = context.call.broker;
  return async () =>
    users.put(isUsable ? await hashed() : { ...parsed, password: users.get(parsed.name)?.password ?? parsed.password });
};

const virtualHost: EntryReader = (entry, context) => {
  const [name, details] = [entry.name('name'), detailsFromJson(entry)];
  context.addHost(name).changeDetails(details);
  skipLimits(entry, context);
  if (entry.object('metadata').protected_from_deletion) context.skip('its protection from deletion is not supported');
  return () => context.call.server.virtualHosts.create(name, details);
};

const permission: EntryReader = (entry, { call, host, userNames }) => {
  const parsed = permissionFromJson(entry.name('user'), host().name, entry);
  if (!userNames.has(parsed.user)) throw badRequest('there is no such user');
  checkPatterns(parsed);
  return () => putPermission(call, parsed);
};

/** Leaving out one that restricts would let its user do more than before. */
const topicPermission: EntryReader = (entry, { skip }) => {
  if (!['write', 'read'].every((operation) => EVERY_NAME.has(entry.text(operation)))) {
    throw badRequest(
      'topic permissions are not supported, and without this one its user could use every routing key; to accept that, take it out of the file',
    );
  }
  return void skip('topic permissions are not supported, and this one restricts nothing');
};

const globalParameter: EntryReader = (entry, { call, skip }) => {
  const name = entry.name('name');
  if (name === 'cluster_name') {
    const clusterName = entry.name('value');
    return () => call.management.clusterName.set(clusterName);
  }
  // RabbitMQ exports these of its own accord.
  const isBookkeeping =
    name === 'internal_cluster_id' || (name === 'cluster_tags' && !Object.keys(entry.json.value ?? {}).length);
  if (!isBookkeeping) skip('global parameters are not supported');
  return undefined;
};

/** It comes last, because it would pass over the records whose bindings are still to be made. */
const forwarder: EntryReader = (entry, { call, host, last }) => {
  const [planned, name, settings] = [host(), entry.name('name'), forwarderFromJson(call, entry)];
  return void last(() => call.server.forwarders.put(planned.real, name, settings));
};

const parameter: EntryReader = (entry, context) => {
  const component = entry.text('component');
  if (component === FORWARDER_COMPONENT) return forwarder(entry, context);
  if (component !== 'operator_policy') return skipping(`${component} parameters are not supported`)(entry, context);
  const [host, request] = [context.host(), policyFromJson(entry.name('name'), new Fields(entry.object('value')))];
  compilePolicy('operator-policies', request);
  return () => host.real.operatorPolicies.put(request);
};

const policy: EntryReader = (entry, context) => {
  const [host, request] = [context.host(), policyFromJson(entry.name('name'), entry)];
  compilePolicy('policies', request);
  return () => host.real.policies.put(request);
};

const exchange: EntryReader = (entry, context) => {
  const name = entry.name('name');
  if (name === '' || name.startsWith(RESERVED_PREFIX)) return skipping(RESERVED)(entry, context);
  const [host, definition] = [context.host(), exchangeFromJson(name, entry)];
  const isNew = host.addExchange(definition);
  return () => declare(!isNew, context, host.real.declareExchange(definition));
};

const queue: EntryReader = (entry, context) => {
  // Some exports give the type beside the arguments, and not among them.
  const type = entry.has('type') ? { 'x-queue-type': entry.text('type') } : {};
  const typed = new Fields({ ...entry.json, arguments: { ...type, ...entry.object('arguments') } });
  const declaration = queueFromJson(entry.name('name'), typed);
  if (declaration.name.startsWith(RESERVED_PREFIX)) return skipping(RESERVED)(entry, context);
  const host = context.host();
  const isNew = host.addQueue(declaration);
  return () => declare(!isNew, context, host.real.declareQueue(declaration));
};

const binding: EntryReader = (entry, context) => {
  const destinationType = entry.text('destination_type');
  if (destinationType !== 'queue' && destinationType !== 'exchange')
    throw badRequest('destination_type must be queue or exchange');
  const [source, destination] = [entry.name('source'), entry.name('destination')];
  if (source === '') return skipping('the default exchange takes no bindings')(entry, context);
  if (destinationType === 'queue' && destination.startsWith(RESERVED_PREFIX)) return skipping(RESERVED)(entry, context);
  const [host, routingKey, table] = [context.host(), entry.name('routing_key', ''), entry.table('arguments')];
  const definition: BindingDefinition = { source, destinationType, destination, routingKey, arguments: table };
  host.checkBinding(definition);
  return () => host.real.bind(definition);
};

/** Each in the order in which it is applied. */
export const BROKER_SECTIONS: Readonly<Record<string, EntryReader>> = {
  users: user,
  vhosts: virtualHost,
  permissions: permission,
  topic_permissions: topicPermission,
  global_parameters: globalParameter,
};

export const HOST_SECTIONS: Readonly<Record<string, EntryReader>> = {
  parameters: parameter,
  policies: policy,
  exchanges: exchange,
  queues: queue,
  bindings: binding,
};

export const skipBrokerEntry = skipping('it is no part of one virtual host');
