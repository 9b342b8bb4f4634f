import type { HttpResponse } from '../../../http.ts';
import type { Churn } from '../../churn.ts';
import { serverProperties } from '../../connection/server-properties.ts';
import { EXCHANGE_TYPE_NAMES } from '../../exchanges/exchange-types.ts';
import { MessageCounters } from '../../message-counters.ts';
import { textOf } from '../../wire/field-value.ts';
import type { Call } from '../call.ts';
import type { JsonObject } from '../json.ts';
import { single } from '../listing.ts';
import { hasRole } from '../login.ts';
import { depthOf, hostDepthJson } from '../queue-depth.ts';
import { clientTraffic, sumWithRates, type Totals } from '../rates.ts';
import { json, NO_CONTENT, type Route, route } from '../route.ts';
import { visibleSessions } from './connections.ts';

/** rabbitmqadmin refuses an overview without these. There is no Erlang, and no figure waits in a queue to be counted. */
const ERLANG_FIELDS = { erlang_version: 'none', erlang_full_version: 'none', statistics_db_event_queue: 0 };

function churnTotals(churn: Churn): Totals {
  return {
    connection_created: churn.connectionsOpened,
    connection_closed: churn.connectionsClosed,
    channel_created: churn.channelsOpened,
    channel_closed: churn.channelsClosed,
    queue_declared: churn.queuesDeclared,
    queue_created: churn.queuesCreated,
    queue_deleted: churn.queuesDeleted,
  };
}

/** The release of RabbitMQ that the handshake names. */
export function rabbitMqVersion({ broker }: Call): string | undefined {
  return textOf(serverProperties('RabbitMQ', broker).get('version'));
}

export function versionsJson(call: Call): JsonObject {
  return { rabbitmq_version: rabbitMqVersion(call), product_name: 'Headrace', product_version: call.broker.version };
}

async function overview(call: Call): Promise<HttpResponse> {
  const { broker, nodeName: node, rates } = call;
  const hosts = call.hosts('monitoring');
  const queues = hosts.flatMap((host) => host.queues());
  const sessions = visibleSessions(call);
  const noTraffic = clientTraffic(new MessageCounters());
  // Rates are kept by virtual host, since users differ in which ones they see.
  const traffic = hosts.map(({ counters }) => rates.recent(counters, clientTraffic));
  const depths: JsonObject[] = [];
  for (const host of hosts) depths.push(await hostDepthJson(call, host));
  const listeners = broker.listeners.map(({ protocol, host, port }) => ({
    node,
    protocol,
    ip_address: host,
    port,
    tls: false,
  }));
  return single(call, {
    ...versionsJson(call),
    ...ERLANG_FIELDS,
    churn_rates: rates.recent(call.server.virtualHosts.churn, churnTotals),
    management_version: rabbitMqVersion(call),
    cluster_name: call.management.clusterName.get(),
    node,
    rates_mode: 'basic',
    exchange_types: EXCHANGE_TYPE_NAMES.map((name) => ({ name, description: `${name} exchange`, enabled: true })),
    message_stats: sumWithRates(traffic, noTraffic),
    queue_totals: sumWithRates(depths, depthOf(undefined)),
    object_totals: {
      connections: sessions.length,
      channels: sessions.reduce((total, session) => total + session.channels().length, 0),
      consumers: queues.reduce((total, queue) => total + queue.consumers.size, 0),
      exchanges: hosts.reduce((total, host) => total + host.exchanges().length, 0),
      queues: queues.length,
    },
    listeners: hasRole(call.caller, 'monitoring') ? listeners : undefined,
  });
}

export const overviewRoutes: readonly Route[] = [
  route('GET /overview', 'management', 'Versions, listeners, and totals of what the caller may see', overview),
  route('GET /cluster-name', 'management', "The broker's name", (call) =>
    json({ name: call.management.clusterName.get() }),
  ),
  route('PUT /cluster-name', 'administrator', 'Sets it', async (call) => {
    await call.management.clusterName.set((await call.body()).name('name'));
    return NO_CONTENT;
  }),
];
