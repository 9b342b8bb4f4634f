import { createRequire } from 'node:module';
import { type Admin, type Broker, Kafka, type KafkaConfig, logLevel } from 'kafkajs';

const require = createRequire(import.meta.url);
const Cluster = require('kafkajs/src/cluster');
const defaultSocketFactory = require('kafkajs/src/network/socketFactory');

/** The loads do their own retrying, once the broker is back. */
const SETTINGS = { clientId: 'crash-test', connectionTimeout: 30_000, retry: { retries: 0, initialRetryTime: 1 } };

export function kafkaClient(address: string, more: Partial<KafkaConfig> = {}): Kafka {
  return new Kafka({ ...SETTINGS, brokers: [address], logLevel: logLevel.NOTHING, ...more });
}

export async function withAdmin<T>(address: string, use: (admin: Admin) => Promise<T>): Promise<T> {
  const admin = kafkaClient(address).admin();
  await admin.connect();
  return use(admin).finally(() => admin.disconnect());
}

/** kafkajs's request layer, which can fetch and commit without first waiting out a group's rebalance. */
export async function withBroker<T>(address: string, use: (broker: Broker) => Promise<T>): Promise<T> {
  const logger = kafkaClient(address).logger();
  const cluster = new Cluster({ ...SETTINGS, brokers: [address], logger, socketFactory: defaultSocketFactory() });
  await cluster.connect();
  return use(cluster.brokerPool.seedBroker).finally(() => cluster.disconnect());
}
