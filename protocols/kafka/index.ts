import type { BrokerView, ProtocolHandler, RunningProtocol } from '../handler.ts';
import { adminHandlers } from './admin/index.ts';
import { Connection } from './connection/connection.ts';
import { Router } from './connection/router.ts';
import { startGroups } from './groups/index.ts';
import { offerGroups } from './groups/operations/index.ts';
import { oneBrokerPerAddress } from './one-broker-per-address.ts';
import { forgetPartitionsOf } from './partitions.ts';
import { ProducerIds } from './produce/producer-ids.ts';
import { createTopicsHandler } from './requests/create-topics.ts';
import { deleteTopicsHandler } from './requests/delete-topics.ts';
import { fetchHandler } from './requests/fetch.ts';
import { initProducerIdHandler } from './requests/init-producer-id.ts';
import { listOffsetsHandler } from './requests/list-offsets.ts';
import { metadataHandler } from './requests/metadata.ts';
import { offsetForLeaderEpochHandler } from './requests/offset-for-leader-epoch.ts';
import { produceHandler } from './requests/produce.ts';
import { saslAuthenticateHandler } from './sasl/sasl-authenticate.ts';
import { saslHandshakeHandler } from './sasl/sasl-handshake.ts';
import { TransactionCoordinator } from './transactions/coordinator.ts';
import { transactionHandlers } from './transactions/index.ts';

export interface KafkaOptions {
  /** Whether Metadata may create a topic that it is asked about, as Kafka's `auto.create.topics.enable`. */
  readonly autoCreateTopics: boolean;
  /** How long an empty group waits for more members, as Kafka's `group.initial.rebalance.delay.ms`. */
  readonly initialRebalanceDelayMs: number;
}

async function start(view: BrokerView, options: KafkaOptions): Promise<RunningProtocol> {
  const cluster = view.ownership.isCluster ? oneBrokerPerAddress(view.ownership) : undefined;
  const broker = cluster ? { ...view, ownership: cluster.ownership } : view;
  const transactions = new TransactionCoordinator(broker);
  const participants = broker.ownership.isCluster
    ? new (await import('./transactions/cluster/participants.ts')).Participants(broker, transactions)
    : undefined;
  const gate = participants ?? transactions;
  const groups = await startGroups(broker, {
    initialRebalanceDelayMs: options.initialRebalanceDelayMs,
    transactions: gate,
  });
  transactions.start(groups.transactionalOffsets, participants?.exchangeMarkers(groups.transactionalOffsets));
  offerGroups(broker, groups.coordinator);
  const testProfile =
    broker.interceptor &&
    new (await import('./test-profile/index.ts')).TestProfile(
      broker,
      broker.interceptor,
      groups.coordinator,
      transactions,
    );
  const handlers = [
    produceHandler(gate),
    fetchHandler,
    listOffsetsHandler,
    metadataHandler(options.autoCreateTopics),
    offsetForLeaderEpochHandler,
    initProducerIdHandler(new ProducerIds(broker.metadata), transactions),
    createTopicsHandler,
    deleteTopicsHandler,
    saslHandshakeHandler,
    saslAuthenticateHandler,
    ...adminHandlers,
    ...groups.handlers,
    ...transactionHandlers(transactions),
  ];
  const router = new Router(handlers, testProfile?.wrap);
  const connections = new Set<Connection>();
  const removeTenant = broker.ownership.addTenant({ release: async (bundle) => forgetPartitionsOf(broker, bundle) });
  const stopEvicting = broker.users.onDeleted((name) => {
    for (const connection of connections) connection.closeIfUser(name);
  });
  return {
    accept(client) {
      const connection: Connection = new Connection(client, broker, router, () => connections.delete(connection));
      connections.add(connection);
    },
    ...(testProfile && { testControls: async () => testProfile }),
    async stop() {
      removeTenant();
      stopEvicting();
      const answered = [...connections].map((connection) => connection.stop());
      await transactions.stop();
      // Stopping the groups is what answers their parked requests.
      await Promise.all([groups.stop(), ...answered]);
      cluster?.stop();
    },
  };
}

export function kafkaProtocol(options: KafkaOptions): ProtocolHandler {
  return {
    name: 'kafka',
    borrowsInput: true,
    endpoint: (authority) => authority,
    start: (broker) => start(broker, options),
  };
}
