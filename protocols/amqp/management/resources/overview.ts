import type { HttpResponse } from '../../../http.ts';
import { hasRole } from '../../../http-login.ts';
import type { JsonObject } from '../../../json.ts';
import { Churn } from '../../churn.ts';
import { serverProperties } from '../../connection/server-properties.ts';
import { EXCHANGE_TYPE_NAMES } from '../../exchanges/exchange-types.ts';
import { MessageCounters } from '../../message-counters.ts';
import { textOf } from '../../wire/field-value.ts';
import { type Call, nodeNameOf } from '../call.ts';
import { single } from '../listing.ts';
import { depthOf, hostDepthJson } from '../queue-depth.ts';
import { clientTraffic, sum, sumWithRates, type Totals } from '../rates.ts';
import { json, NO_CONTENT, type Route, route } from '../route.ts';
import { merged } from '../spread.ts';
import { visibleSessions } from './connections.ts';

/** rabbitmqadmin refuses an overview without these. There is no Erlang, and no figure waits in a queue to be counted. */
const ERLANG_FIELDS = { erlang_version: 'none', erlang_full_version: 'none', statistics_db_event_queue: 0 };
const NO_TRAFFIC = clientTraffic(new MessageCounters());
const NO_OBJECTS = { connections: 0, channels: 0, consumers: 0, exchanges: 0, queues: 0 };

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
export function rabbitMqVersion({ broker }: Pick<Call, 'broker'>): string | undefined {
  return textOf(serverProperties('RabbitMQ', broker).get('version'));
}

export function versionsJson({ broker }: Pick<Call, 'broker'>): JsonObject {
  return { rabbitmq_version: rabbitMqVersion({ broker }), product_name: 'Headrace', product_version: broker.version };
}

/** What one broker counts. */
interface Figures {
  readonly node: string;
  readonly churn: JsonObject;
  readonly traffic: JsonObject;
  readonly depth: JsonObject;
  readonly objects: Totals;
}

async function figuresOf(call: Call): Promise<Figures> {
  const { rates } = call;
  const hosts = call.hosts('monitoring');
  const queues = hosts.flatMap((host) => host.queues());
  const sessions = visibleSessions(call);
  // Rates are kept by virtual host, since users differ in which ones they see.
  const traffic = hosts.map(({ counters }) => rates.recent(counters, clientTraffic));
  const depths: JsonObject[] = [];
  for (const host of hosts) depths.push(await hostDepthJson(call, host));
  return {
    node: call.nodeName,
    churn: rates.recent(call.server.virtualHosts.churn, churnTotals),
    traffic: sumWithRates(traffic, NO_TRAFFIC),
    depth: sumWithRates(depths, depthOf(undefined)),
    objects: {
      connections: sessions.length,
      channels: sessions.reduce((total, session) => total + session.channels().length, 0),
      consumers: queues.reduce((total, queue) => total + queue.consumers.size, 0),
      exchanges: hosts.reduce((total, host) => total + host.exchanges().length, 0),
      queues: queues.length,
    },
  };
}

/** Of the other brokers, only the addresses that they advertise are known. */
function listenersJson({ broker: { ownership, listeners } }: Call): JsonObject[] {
  return ownership.brokers().flatMap((node) =>
    listeners.flatMap(({ protocol, isEncrypted = false, ...own }) => {
      const address = node.id === ownership.self.id ? own : node.addresses?.[protocol];
      return address
        ? { node: nodeNameOf(node), protocol, ip_address: address.host, port: address.port, tls: isEncrypted }
        : [];
    }),
  );
}

function overview(call: Call, parts: readonly Figures[]): HttpResponse {
  const all = <Key extends keyof Figures>(key: Key): Figures[Key][] => parts.map((part) => part[key]);
  // A broker that gains a virtual host during the request is asked twice.
  const churnByNode = new Map(parts.map(({ node, churn }) => [node, churn]));
  return single(call, {
    ...versionsJson(call),
    ...ERLANG_FIELDS,
    churn_rates: sumWithRates([...churnByNode.values()], churnTotals(new Churn())),
    management_version: rabbitMqVersion(call),
    cluster_name: call.management.clusterName.get(),
    node: call.nodeName,
    rates_mode: 'basic',
    exchange_types: EXCHANGE_TYPE_NAMES.map((name) => ({ name, description: `${name} exchange`, enabled: true })),
    message_stats: sumWithRates(all('traffic'), NO_TRAFFIC),
    queue_totals: sumWithRates(all('depth'), depthOf(undefined)),
    object_totals: sum(all('objects'), NO_OBJECTS),
    listeners: hasRole(call.caller, 'monitoring') ? listenersJson(call) : undefined,
  });
}

export const overviewRoutes: readonly Route[] = [
  route(
    'GET /overview',
    'management',
    'Versions, listeners, and totals of what the caller may see',
    merged(figuresOf, overview),
  ),
  route('GET /cluster-name', 'management', "The broker's name", (call) =>
    json({ name: call.management.clusterName.get() }),
  ),
  route('PUT /cluster-name', 'administrator', 'Sets it', async (call) => {
    await call.management.clusterName.set((await call.body()).name('name'));
    return NO_CONTENT;
  }),
];
