import type { PolicyKind, PolicyRequest } from '../../policies/policy.ts';
import { bindingId } from '../../topology/binding.ts';
import type { BindingDefinition } from '../../topology/definitions.ts';
import { RESERVED_PREFIX } from '../../topology/names.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import { AmqpError } from '../../wire/errors.ts';
import { badRequest } from '../errors.ts';
import { Fields } from '../fields.ts';
import { exchangeFromJson } from '../resources/exchanges.ts';
import { FORWARDER_COMPONENT, forwarderFromJson } from '../resources/forwarders.ts';
import { policyFromJson } from '../resources/policies.ts';
import { queueFromJson } from '../resources/queues.ts';
import { type Change, type Context, type EntryReader, passOver } from './entry-reader.ts';

const RESERVED = `names that start with ${RESERVED_PREFIX} are the broker's`;

/** As in RabbitMQ, what exists is left as it is. That is worth a word only if it differs from the file. */
async function declare(exists: boolean, { skip }: Context, declaration: Promise<unknown>): Promise<void> {
  try {
    await declaration;
  } catch (error) {
    if (!exists || !(error instanceof AmqpError) || !error.endsOnlyChannel) throw error;
    skip(`it exists already, and differs: ${error.message}`);
  }
}

/** Clients can use a queue from the moment it is declared, and what it has confirmed to them must stay. */
async function removeQueue(host: VirtualHost, name: string): Promise<void> {
  const queue = host.findQueue(name);
  if (!queue) return;
  const contents = await queue.openCaughtUp();
  const isUnused = (): boolean =>
    queue.consumers.size + contents.readyCount + contents.unacknowledgedCount === 0 && !queue.isReceiving;
  await host.deleteQueue(queue, isUnused);
  if (!queue.isDeleted) throw new Error('it has messages or consumers');
}

async function removeExchange(host: VirtualHost, name: string): Promise<void> {
  const exchange = host.findExchange(name);
  if (exchange?.delay && exchange.counters.published > 0) throw new Error('it may hold delayed messages');
  await host.deleteExchange(name, true);
}

/** It comes last, because it would pass over the records whose bindings are still to be made. */
const forwarder: EntryReader = (entry, { call, host, later }) => {
  const [planned, name, settings] = [host(), entry.name('name'), forwarderFromJson(call, entry)];
  const { forwarders } = call.server;
  planned.addForwarder(name);
  return void later((onFailure) => {
    const { real } = planned;
    const before = forwarders.get(real, name)?.definition;
    onFailure(() => (before ? forwarders.put(real, name, before) : forwarders.delete(real, name)));
    return forwarders.put(real, name, settings);
  });
};

function policyChange(kind: PolicyKind, request: PolicyRequest, context: Context): Change {
  const host = context.host();
  host.joins.addPolicy(kind, request);
  return (onFailure) => {
    const set = kind === 'policies' ? host.real.policies : host.real.operatorPolicies;
    const before = set.get(request.name);
    onFailure(() => (before ? set.put(before) : set.delete(request.name)));
    return set.put(request);
  };
}

const parameter: EntryReader = (entry, context) => {
  const component = entry.text('component');
  if (component === FORWARDER_COMPONENT) return forwarder(entry, context);
  if (component !== 'operator_policy') return void context.skip(`${component} parameters are not supported`);
  const request = policyFromJson(entry.name('name'), new Fields(entry.object('value')));
  return policyChange('operator-policies', request, context);
};

const policy: EntryReader = (entry, context) =>
  policyChange('policies', policyFromJson(entry.name('name'), entry), context);

const exchange: EntryReader = (entry, context) => {
  const name = entry.name('name');
  if (name === '' || name.startsWith(RESERVED_PREFIX)) return passOver(context, RESERVED);
  const [host, definition] = [context.host(), exchangeFromJson(name, entry)];
  const existence = host.addExchange(definition);
  if (existence) context.ignore(existence);
  return (onFailure) => {
    const { real } = host;
    if (!real.findExchange(name)) onFailure(() => removeExchange(real, name));
    return declare(existence !== undefined, context, real.declareExchange(definition));
  };
};

const queue: EntryReader = (entry, context) => {
  // Some exports give the type beside the arguments, and not among them.
  const type = entry.has('type') ? { 'x-queue-type': entry.text('type') } : {};
  const typed = new Fields({ ...entry.json, arguments: { ...type, ...entry.object('arguments') } });
  const declaration = queueFromJson(entry.name('name'), typed);
  const { name } = declaration;
  if (name.startsWith(RESERVED_PREFIX)) return passOver(context, RESERVED);
  const host = context.host();
  const existence = host.addQueue(declaration);
  if (existence) context.ignore(existence);
  return (onFailure) => {
    const { real } = host;
    if (!real.findQueue(name)) onFailure(() => removeQueue(real, name));
    return declare(existence !== undefined, context, real.declareQueue(declaration));
  };
};

const binding: EntryReader = (entry, context) => {
  const destinationType = entry.text('destination_type');
  if (destinationType !== 'queue' && destinationType !== 'exchange')
    throw badRequest('destination_type must be queue or exchange');
  const [source, destination] = [entry.name('source'), entry.name('destination')];
  if (source === '') return passOver(context, 'the default exchange takes no bindings');
  if (destinationType === 'queue' && destination.startsWith(RESERVED_PREFIX)) return passOver(context, RESERVED);
  const [host, routingKey, table] = [context.host(), entry.name('routing_key', ''), entry.table('arguments')];
  const definition: BindingDefinition = { source, destinationType, destination, routingKey, arguments: table };
  const exists = (): boolean => host.existing?.findExchange(source)?.bindings.has(bindingId(definition)) === true;
  host.addBinding(definition);
  if (exists()) context.ignore('it exists already');
  // A new queue takes its bindings with it, and keeps them if it has to stay.
  const isOfNewQueue = destinationType === 'queue' && !host.existing?.findQueue(destination);
  return (onFailure) => {
    if (!isOfNewQueue && !exists()) onFailure(() => host.real.unbind(definition));
    return host.real.bind(definition);
  };
};

/** In the order in which they are applied. */
export const HOST_SECTIONS: Readonly<Record<string, EntryReader>> = {
  parameters: parameter,
  policies: policy,
  exchanges: exchange,
  queues: queue,
  bindings: binding,
};
