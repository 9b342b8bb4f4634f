import { createRequire } from 'node:module';
import { type Admin, type Broker, type Cluster, Kafka, type KafkaConfig, logLevel } from 'kafkajs';

const require = createRequire(import.meta.url);
const KafkajsCluster = require('kafkajs/src/cluster');
const defaultSocketFactory = require('kafkajs/src/network/socketFactory');

/** The loads do their own retrying, once the broker is back. */
const SETTINGS = { clientId: 'crash-test', connectionTimeout: 30_000, retry: { retries: 0, initialRetryTime: 1 } };

export function kafkaClient(address: string, more: Partial<KafkaConfig> = {}): Kafka {
  return new Kafka({ ...SETTINGS, brokers: address.split(','), logLevel: logLevel.NOTHING, ...more });
}

export async function withAdmin<T>(address: string, use: (admin: Admin) => Promise<T>): Promise<T> {
  const admin = kafkaClient(address).admin();
  await admin.connect();
  return use(admin).finally(() => admin.disconnect());
}

/** kafkajs's request layer, which can fetch and commit without first waiting out a group's rebalance. */
export async function withCluster<T>(address: string, use: (cluster: Cluster) => Promise<T>): Promise<T> {
  const [brokers, logger] = [address.split(','), kafkaClient(address).logger()];
  const cluster = new KafkajsCluster({ ...SETTINGS, brokers, logger, socketFactory: defaultSocketFactory() });
  await cluster.connect();
  return use(cluster).finally(() => cluster.disconnect());
}

/** For where there is only one. */
export function withBroker<T>(address: string, use: (broker: Broker) => Promise<T>): Promise<T> {
  return withCluster(address, (cluster) => use(cluster.brokerPool.seedBroker));
}
