import type { BrokerView, ClientConnection, ProtocolHandler, RunningProtocol } from '../handler.ts';
import { Connection } from './connection/connection.ts';
import { evictClients } from './connection/evictions.ts';
import { serverProperties } from './connection/server-properties.ts';
import type { Server } from './connection/session.ts';
import { CounterHistory } from './counter-history.ts';
import { Forwarders } from './forwarders/forwarders.ts';
import { CONSUMER_TIMEOUT_MS, MAX_BODY_BYTES, MAX_CHANNELS, MAX_UNACKNOWLEDGED } from './limits.ts';
import { ClusterName } from './management/cluster-name.ts';
import { startManagement } from './management/index.ts';
import { offerOperations } from './operations/index.ts';
import { reviewConsumers } from './reach/consumer-review.ts';
import { guardAgainstLeaks } from './reach/leak-guard.ts';
import type { RelayedRequest } from './relay/relayed-clients.ts';
import { VirtualHosts } from './topology/virtual-hosts.ts';

export interface AmqpOptions {
  /** Added to the stored virtual hosts. `/` always exists. */
  readonly virtualHosts: readonly string[];
  /** The product name that clients are told. */
  readonly product: string;
  readonly maxBodyBytes?: number;
  /** On each connection. */
  readonly maxChannels?: number;
  /** On each channel. */
  readonly maxUnacknowledged?: number;
  /** Negative is no limit. */
  readonly consumerTimeoutMs?: number;
}

function* countersOf({ virtualHosts, connections }: Server): Generator<object> {
  yield virtualHosts.churn;
  for (const host of virtualHosts.list()) {
    yield host.counters;
    for (const queue of host.queues()) yield queue.counters;
    for (const exchange of host.exchanges()) yield exchange.counters;
  }
  for (const session of connections) for (const channel of session.channels()) yield channel.counters;
}

async function start(broker: BrokerView, options: AmqpOptions): Promise<RunningProtocol> {
  const clusterName = await ClusterName.load(broker, serverProperties(options.product, broker));
  const virtualHosts = new VirtualHosts(broker);
  const relaying = broker.ownership.isCluster ? await import('./relay/index.ts') : undefined;
  const { interceptor } = broker;
  const testProfile = interceptor && (await import('./test-profile/index.ts'));
  const server: Server = {
    broker,
    properties: clusterName.serverProperties,
    virtualHosts,
    forwarders: new Forwarders(broker, virtualHosts),
    relays: relaying && new relaying.Relays(broker),
    maxBodyBytes: options.maxBodyBytes ?? MAX_BODY_BYTES,
    maxChannels: options.maxChannels ?? MAX_CHANNELS,
    maxUnacknowledged: options.maxUnacknowledged ?? MAX_UNACKNOWLEDGED,
    consumerTimeoutMs: options.consumerTimeoutMs ?? CONSUMER_TIMEOUT_MS,
    connections: new Set(),
    alarms: broker.alarms,
    history: new CounterHistory(broker.livenessClock, () => countersOf(server)),
    traffic: broker.operations.trafficOf('amqp'),
    faultsOn: testProfile && ((line) => new testProfile.ConnectionFaults(interceptor, line)),
    uncommittedBytes: 0,
    isStopping: false,
  };
  const stopEvicting = evictClients(server);
  const stopReviewing = reviewConsumers(server);
  guardAgainstLeaks(server);
  await virtualHosts.start(options.virtualHosts);
  const connections = new Set<Connection>();
  const accept = (client: ClientConnection, relayed?: RelayedRequest): Connection | undefined => {
    if (server.isStopping) {
      client.socket.destroy();
      return undefined;
    }
    const connection: Connection = new Connection(server, client, () => connections.delete(connection), relayed);
    connections.add(connection);
    return connection;
  };
  const relayedClients = relaying && new relaying.RelayedClients(broker, accept);
  const management = startManagement(server, clusterName);
  offerOperations(server);
  const controls = testProfile?.startControls(server, clusterName, options.virtualHosts);
  return {
    http: management,

    accept: (client) => void accept(client),
    testControls: controls && (async () => controls),

    async stop(): Promise<void> {
      server.isStopping = true;
      stopEvicting();
      stopReviewing();
      server.history.stop();
      relayedClients?.stop();
      await Promise.all([server.relays?.stop(), ...[...connections].map((connection) => connection.stop())]);
      server.forwarders.stop();
      await management.stop();
      await server.virtualHosts.stop();
    },
  };
}

/** AMQP 0-9-1, as RabbitMQ 4.2 speaks it. */
export function amqpProtocol(options: AmqpOptions): ProtocolHandler {
  return {
    name: 'amqp',
    endpoint: (authority, isEncrypted) => `${isEncrypted ? 'amqps' : 'amqp'}://${authority}`,
    start: (broker) => start(broker, options),
  };
}
