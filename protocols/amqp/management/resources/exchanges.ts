import type { JsonObject } from '../../../json.ts';
import { exchangeType } from '../../exchanges/exchange-types.ts';
import { deleteExchange } from '../../requests/exchange.ts';
import { DEFAULT_EXCHANGE, needsToDeclareExchange } from '../../requests/permissions.ts';
import type { ExchangeDefinition } from '../../topology/definitions.ts';
import type { Exchange } from '../../topology/exchange.ts';
import { checkNotReserved, managedExchangeName } from '../../topology/names.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import type { Call } from '../call.ts';
import { found } from '../errors.ts';
import { tableToJson } from '../field-json.ts';
import { checkName, type Fields } from '../fields.ts';
import { single } from '../listing.ts';
import { exchangeTraffic } from '../rates.ts';
import { NO_CONTENT, type Route, route, stored } from '../route.ts';
import { listOf } from '../spread.ts';

export function exchangeName(inPath: string): string {
  return inPath === DEFAULT_EXCHANGE ? '' : inPath;
}

export function exchangeDefinitionJson(definition: ExchangeDefinition): JsonObject {
  const { name, type, durable, autoDelete, internal } = definition;
  return { name, type, durable, auto_delete: autoDelete, internal, arguments: tableToJson(definition.arguments) };
}

/** As in RabbitMQ, what does not say that it is durable is not. */
export function exchangeFromJson(name: string, fields: Fields): ExchangeDefinition {
  const [type, table] = [fields.name('type', 'direct'), fields.table('arguments')];
  exchangeType(type, table);
  return {
    name: managedExchangeName(checkName('name', name)),
    type,
    durable: fields.boolean('durable', false),
    autoDelete: fields.boolean('auto_delete', false),
    internal: fields.boolean('internal', false),
    arguments: table,
  };
}

async function exchangeJson(call: Call, host: VirtualHost, exchange: Exchange): Promise<JsonObject> {
  const delayedCount = await exchange.delayedCount().catch((err: unknown) => {
    call.request.logger.warn({ err, exchange: exchange.name }, 'could not count delayed messages');
  });
  return {
    vhost: host.name,
    ...exchangeDefinitionJson(exchange.definition),
    policy: exchange.policy.name,
    messages_delayed: delayedCount,
    message_stats: call.rates.messageStats(exchange.counters, exchangeTraffic),
  };
}

function named(call: Call): { host: VirtualHost; exchange: Exchange } {
  const host = call.host();
  return { host, exchange: found(host.findExchange(exchangeName(call.parameter('name')))) };
}

const list = listOf((call) =>
  call.hosts().flatMap((host) =>
    host.exchanges().map((exchange) => ({
      vhost: host.name,
      name: exchange.name,
      describe: () => exchangeJson(call, host, exchange),
    })),
  ),
);

export const exchangeRoutes: readonly Route[] = [
  route('GET /exchanges', 'management', 'Every exchange', list),
  route('GET /exchanges/{vhost}', 'management', 'Those of one virtual host', list),
  route(
    'GET /exchanges/{vhost}/{name}',
    'management',
    'One exchange; the default one is `amq.default`',
    async (call) => {
      const { host, exchange } = named(call);
      return single(call, await exchangeJson(call, host, exchange));
    },
  ),

  route('PUT /exchanges/{vhost}/{name}', 'management', 'Declares it', async (call) => {
    const fields = await call.body();
    const host = call.host();
    const definition = exchangeFromJson(exchangeName(call.parameter('name')), fields);
    call.authoriseAll(host, needsToDeclareExchange(call.actorIn(host), definition.name, definition.arguments));
    const isNew = !host.findExchange(definition.name);
    if (isNew) checkNotReserved('exchange', definition.name);
    await host.declareExchange({ ...definition, author: call.author });
    return stored(isNew);
  }),

  route('DELETE /exchanges/{vhost}/{name}', 'management', 'Deletes it; takes `if-unused`', async (call) => {
    const { host, exchange } = named(call);
    call.authorise(host, 'configure', 'exchange', exchange.name);
    await deleteExchange(host, exchange.name, call.flag('if-unused'));
    return NO_CONTENT;
  }),
];
