import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BrokerSlot } from '../../compat-tests/cluster/faults/broker-slot.ts';
import { Inspector } from '../../compat-tests/cluster/test-support/inspector.ts';
import { uniqueRoot } from '../../compat-tests/cluster/test-support/storage.ts';
import type { BookKeeperPeer } from '../../compat-tests/peers/bookkeeper.ts';
import { startKafkaCluster } from '../../compat-tests/peers/kafka.ts';
import { spawnHeadrace } from '../../compat-tests/support/headrace-process.ts';
import { KAFKA_PROPERTIES } from '../brokers.ts';

export const BROKER_COUNT = 3;
const BUNDLE_COUNT = 32;
const KAFKA_HEAP_MB = 512;

/** Something whose speed is measured. */
export interface Subject {
  kafka: readonly string[];
  replicationFactor: number;
  /** A broker that serves the virtual host itself, and one that relays to it. */
  amqp?: Record<'direct' | 'relayed', string>;
  brokerPids: readonly number[];
  /** Bookies and ZooKeeper. */
  storagePids: readonly number[];
}

export interface ClusterOptions {
  storage: BookKeeperPeer;
  entry: string;
  sessionTimeoutMs: number;
}

export interface Cluster {
  brokers: readonly BrokerSlot[];
  inspector: Inspector;
  amqpOwner(): Promise<BrokerSlot>;
}

/** Runs `use` on new brokers that share nothing with earlier ones but the storage servers. */
export async function withCluster<T>(options: ClusterOptions, use: (cluster: Cluster) => Promise<T>): Promise<T> {
  const { storage, entry, sessionTimeoutMs } = options;
  const [hosts, root] = [storage.zooKeeper.address, uniqueRoot()];
  const zooKeeper = ['--zookeeper', hosts, '--zookeeper-root', root, '--zookeeper-timeout', `${sessionTimeoutMs}ms`];
  const args = [...zooKeeper, '--bundles', `${BUNDLE_COUNT}`];
  const names = Array.from({ length: BROKER_COUNT }, (_, index) => `broker-${index + 1}`);
  const brokers = await BrokerSlot.create(Object.fromEntries(names.map((name) => [name, { entry, args }])));
  const inspector = await Inspector.open(hosts, root);
  const amqpOwner = async (): Promise<BrokerSlot> => {
    const port = await inspector.amqpOwnerPort(BUNDLE_COUNT);
    return brokers.find(({ ports }) => ports.amqp === port) as BrokerSlot;
  };
  try {
    // One at a time, so that no bundle is still on its way when the last is ready.
    for (const broker of brokers) await broker.start();
    return await Promise.race([use({ brokers, inspector, amqpOwner }), ...brokers.map(({ crashed }) => crashed)]);
  } finally {
    await Promise.all([inspector.close(), ...brokers.map((broker) => broker.kill())]);
  }
}

export function withClusterSubject<T>(options: ClusterOptions, use: (subject: Subject) => Promise<T>): Promise<T> {
  const { bookies, zooKeeper } = options.storage;
  return withCluster(options, async ({ brokers, amqpOwner }) => {
    const owner = await amqpOwner();
    return use({
      kafka: brokers.map(({ kafka }) => kafka),
      replicationFactor: 3,
      amqp: { direct: owner.amqp, relayed: (brokers.find((broker) => broker !== owner) as BrokerSlot).amqp },
      brokerPids: brokers.map(({ process }) => process.pid),
      storagePids: [zooKeeper, ...bookies].map(({ pid }) => pid),
    });
  });
}

export async function withSingleNode<T>(entry: string, use: (subject: Subject) => Promise<T>): Promise<T> {
  const dataDir = await mkdtemp(join(tmpdir(), 'headrace-bench-'));
  try {
    const { endpoints, pid, kill } = await spawnHeadrace({ dataDir, entry, args: ['--durability', 'fsync'] });
    const amqp = { direct: endpoints.amqp, relayed: endpoints.amqp };
    const subject = { kafka: [endpoints.kafka], replicationFactor: 1, amqp, brokerPids: [pid], storagePids: [] };
    return await use(subject).finally(kill);
  } finally {
    await rm(dataDir, { recursive: true, force: true });
  }
}

export async function withKafka<T>(use: (subject: Subject) => Promise<T>): Promise<T> {
  const properties = { ...KAFKA_PROPERTIES, 'min.insync.replicas': 2 };
  const nodes = await startKafkaCluster(BROKER_COUNT, { properties, heapMb: KAFKA_HEAP_MB });
  const [kafka, brokerPids] = [nodes.map(({ endpoint }) => endpoint), nodes.map(({ pid }) => pid)];
  const subject = { kafka, replicationFactor: 3, brokerPids, storagePids: [] };
  return use(subject).finally(() => Promise.all(nodes.map((node) => node.stop())));
}
