import { createHash } from 'node:crypto';
import type { HttpResponse } from '../../../http.ts';
import type { JsonObject } from '../../../json.ts';
import { needsToBind, needsToUnbind } from '../../requests/permissions.ts';
import type { BindingDefinition } from '../../topology/definitions.ts';
import { managedExchangeName } from '../../topology/names.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import { encodeTable } from '../../wire/field-table.ts';
import { EMPTY_TABLE, sortedTable } from '../../wire/field-value.ts';
import type { Call } from '../call.ts';
import { found } from '../errors.ts';
import { tableToJson } from '../field-json.ts';
import { type Row, single } from '../listing.ts';
import { type Handling, NO_CONTENT, type Route, route } from '../route.ts';
import { listOf } from '../spread.ts';
import { exchangeName } from './exchanges.ts';

type DestinationType = BindingDefinition['destinationType'];

const DIGEST_LENGTH = 12;
/** An exclusive queue is refused to whoever is not its connection. */
const OUTSIDER = { exclusiveQueues: new Set<never>() };

/** The routing key, quoted as RabbitMQ does it, and after a `~` a digest of the arguments if there are any. */
function propertiesKey({ routingKey, arguments: table }: BindingDefinition): string {
  const quoted = encodeURIComponent(routingKey)
    .replace(/[!'()*~]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll('%20', '+');
  if (table.size === 0) return quoted || '~';
  const digest = createHash('sha256')
    .update(encodeTable(sortedTable(table)))
    .digest('base64url');
  return `${quoted}~${digest.slice(0, DIGEST_LENGTH)}`;
}

export function bindingDefinitionJson(binding: BindingDefinition): JsonObject {
  return {
    source: binding.source,
    destination: binding.destination,
    destination_type: binding.destinationType,
    routing_key: binding.routingKey,
    arguments: tableToJson(binding.arguments),
  };
}

function bindingJson(host: VirtualHost, binding: BindingDefinition): JsonObject {
  return { vhost: host.name, ...bindingDefinitionJson(binding), properties_key: propertiesKey(binding) };
}

/** The binding to the default exchange that every queue is taken to have. */
function implicitBinding({ name }: { name: string }): BindingDefinition {
  return { source: '', destinationType: 'queue', destination: name, routingKey: name, arguments: EMPTY_TABLE };
}

function rowsOf(host: VirtualHost, bindings: readonly BindingDefinition[]): Row[] {
  return bindings.map((binding) => ({
    vhost: host.name,
    name: binding.source,
    describe: () => bindingJson(host, binding),
  }));
}

function bindingsTo(host: VirtualHost, type: DestinationType, name: string): BindingDefinition[] {
  if (type === 'exchange') return [...(host.findExchange(exchangeName(name))?.incoming ?? [])];
  const queue = host.findQueue(name);
  return queue ? [implicitBinding(queue), ...queue.bindings] : [];
}

function bindingsFrom(host: VirtualHost, name: string): BindingDefinition[] {
  if (exchangeName(name) === '') return host.queues().map(implicitBinding);
  return [...(host.findExchange(name)?.bindings.values() ?? [])];
}

function listBy(select: (host: VirtualHost, call: Call) => readonly BindingDefinition[]): Handling {
  return listOf((call) => call.hosts().flatMap((host) => rowsOf(host, select(host, call))));
}

async function bind(call: Call, destinationType: DestinationType): Promise<HttpResponse> {
  const fields = await call.body();
  const host = call.host();
  const inPath = call.parameter('destination');
  const binding = {
    source: exchangeName(call.parameter('source')),
    destinationType,
    destination: destinationType === 'queue' ? inPath : managedExchangeName(exchangeName(inPath)),
    routingKey: fields.name('routing_key', ''),
    arguments: fields.table('arguments'),
  };
  const source = managedExchangeName(binding.source);
  call.authoriseAll(host, needsToBind(call.actorIn(host), source, destinationType, binding.destination));
  await host.bind({ ...binding, author: call.author }, OUTSIDER);
  return { status: 201, headers: { location: [inPath, propertiesKey(binding)].map(encodeURIComponent).join('/') } };
}

function routesTo(letter: 'q' | 'e', type: DestinationType): Route[] {
  const path = `/bindings/{vhost}/e/{source}/${letter}/{destination}` as const;
  const between = (host: VirtualHost, call: Call): BindingDefinition[] => {
    const source = exchangeName(call.parameter('source'));
    return bindingsTo(host, type, call.parameter('destination')).filter((binding) => binding.source === source);
  };
  const named = (host: VirtualHost, call: Call): BindingDefinition =>
    found(between(host, call).find((binding) => propertiesKey(binding) === call.parameter('properties_key')));
  return [
    route(`GET ${path}`, 'management', `The bindings from an exchange to one ${type}`, listBy(between)),
    route(`POST ${path}`, 'management', 'Adds one', (call) => bind(call, type)),
    route(`GET ${path}/{properties_key}`, 'management', 'One of them', (call) => {
      const host = call.host();
      return single(call, bindingJson(host, named(host, call)));
    }),
    route(`DELETE ${path}/{properties_key}`, 'management', 'Removes it', async (call) => {
      const host = call.host();
      const binding = named(host, call);
      call.authoriseAll(host, needsToUnbind(managedExchangeName(binding.source), type, binding.destination));
      await host.unbind(binding, OUTSIDER);
      return NO_CONTENT;
    }),
  ];
}

const all = listBy((host) => [...bindingsFrom(host, ''), ...host.bindings()]);
const from = listBy((host, call) => bindingsFrom(host, call.parameter('name')));
const to = (type: DestinationType): Handling => listBy((host, call) => bindingsTo(host, type, call.parameter('name')));

export const bindingRoutes: readonly Route[] = [
  route('GET /bindings', 'management', 'Every binding', all),
  route('GET /bindings/{vhost}', 'management', 'Those of one virtual host', all),
  route('GET /queues/{vhost}/{name}/bindings', 'management', 'Those to a queue', to('queue')),
  route('GET /exchanges/{vhost}/{name}/bindings/source', 'management', 'Those from an exchange', from),
  route('GET /exchanges/{vhost}/{name}/bindings/destination', 'management', 'Those to an exchange', to('exchange')),
  ...routesTo('q', 'queue'),
  ...routesTo('e', 'exchange'),
];
