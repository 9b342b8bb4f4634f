import { MAX_BUNDLE_COUNT } from '../../broker/ownership.ts';
import { MAX_PARTITIONS_PER_TOPIC } from '../../broker/topics/topics.ts';
import { LOG_LEVELS } from './broker-options.ts';
import { protocolEntries } from './protocol-entries.ts';
import type { Setting } from './settings.ts';
import * as types from './value-types.ts';

type Section = Record<string, Setting>;

const port = types.integer(0, 65535);
const hostName = types.text(
  'a host name or an IP address, without a port',
  /^([\w.-]+|[\da-f.]*:[\da-f.]*:[\da-f:.]*)$/i,
);
/** A comma is far likelier to be meant as a separator than as part of a name. */
const virtualHost = types.text('a name of 1 to 255 ASCII characters without a comma', /^(?!.*,)[ -~]{1,255}$/);
const zooKeeperHosts = types.text(
  'HOST:PORT, or several joined by commas',
  /^[\w.-]+(:\d{1,5})?(\s*,\s*[\w.-]+(:\d{1,5})?)*$/,
);
const zooKeeperPath = types.text('a ZooKeeper path such as /headrace', /^(\/(?!\.\.?(\/|$))[\w.-]+)+$/);
const bookieCount = types.integer(1, 32);

export const STORAGE_SETTINGS = {
  dataDir: {
    type: types.path,
    argument: 'dir',
    help: 'where the data is kept',
    more: 'One broker at a time may use it.',
  },
  journalDir: {
    type: types.path,
    argument: 'dir',
    help: 'where the journal is kept, if not with the data',
    more: 'Give it at every start; to move it, stop the broker and move its files.',
  },
  durability: {
    type: types.oneOf(['fsync', 'os']),
    default: 'fsync',
    argument: 'mode',
    help: 'fsync: acknowledged means on disk; os: written to the operating system',
    more: '`os` survives `kill -9` but not a power cut.',
  },
  diskFreeLimit: {
    type: types.size(0),
    default: '256MiB',
    argument: 'size',
    help: 'with less free space than this, producers are held back or refused',
    more: 'It [applies](reliability.md#a-full-disk) to the data and the journal directory. An in-memory broker keeps this much of its limit free, or an eighth if that is less.',
  },
  memoryBudget: {
    type: types.size(16),
    default: '256MiB',
    argument: 'size',
    help: 'for caches and data in flight',
    more: 'See [Memory](architecture.md#memory).',
  },
  inMemoryLimit: {
    type: types.size(1),
    default: '2GiB',
    argument: 'size',
    help: 'what an in-memory broker may store before it refuses messages',
  },
} as const satisfies Section;

export const NETWORK_SETTINGS = {
  host: { type: hostName, default: '127.0.0.1', argument: 'address', help: 'the address to listen on' },
  advertisedHost: {
    type: hostName,
    argument: 'name',
    help: 'the host that Kafka and native clients are told to connect to, if not that one',
    more: 'With `--host 0.0.0.0` and no name, a single node tells each the address that it reached, and a broker of a cluster does not start.',
  },
  kafkaPort: { type: port, default: '0', argument: 'port', help: 'the Kafka port; 0 picks a free one' },
  amqpPort: { type: port, default: '0', argument: 'port', help: 'the AMQP 0-9-1 port; 0 picks a free one' },
  nativePort: { type: port, default: '0', argument: 'port', help: 'the native (Pulsar) port; 0 picks a free one' },
  httpPort: {
    type: port,
    default: '0',
    argument: 'port',
    help: 'the port of the console, the HTTP APIs, the metrics and the probes; 0 picks a free one',
  },
  maxConnections: {
    type: types.integer(1, 10_000_000),
    default: '50000',
    argument: 'count',
    help: 'on each port; further ones are closed and logged',
  },
} as const satisfies Section;

export const SECURITY_SETTINGS = {
  allowAnonymous: {
    type: types.boolean,
    default: 'false',
    help: 'let anyone in, also from beyond loopback',
    more: 'They can read and write every topic, and log in as `guest`. Without it, a broker that listens beyond loopback [makes every client log in](security.md).',
  },
  requireLogin: {
    type: types.boolean,
    default: 'false',
    help: 'shut out anonymous clients and guest, even on loopback',
  },
  adminUser: {
    type: types.text('a name of 1 to 255 ASCII characters without a colon', /^(?!.*:)[ -~]{1,255}$/),
    argument: 'name',
    help: 'make this user an administrator at each start',
  },
  adminPasswordFile: { type: types.path, argument: 'file', help: "holds that user's password" },
  adminPassword: { type: types.text('text'), hasNoFlag: true, isSecret: true, help: 'that password itself' },
  httpAllowedHosts: {
    type: types.listOf(types.text('a host name, without a port', /^[\w.-]+$/)),
    argument: 'names...',
    help: 'further names by which browsers and guest may reach the HTTP port',
    more: 'See [Browsers](security.md#browsers).',
  },
  tlsCert: {
    type: types.path,
    argument: 'file',
    help: 'serve TLS on every port, with this PEM certificate followed by its issuers',
    more: 'See [TLS](security.md#tls).',
  },
  tlsKey: {
    type: types.path,
    argument: 'file',
    help: "the certificate's private key, in PEM",
    more: 'It may be the same file.',
  },
  tlsKeyPassphraseFile: { type: types.path, argument: 'file', help: 'its first line decrypts the key' },
  tlsClientCa: { type: types.path, argument: 'file', help: 'the PEM certificates of those who vouch for clients' },
  tlsClientAuth: {
    type: types.oneOf(['required', 'optional']),
    argument: 'mode',
    help: 'required or optional: whether clients must show a certificate; required by default, with --tls-client-ca',
  },
} as const satisfies Section;

export const TOPIC_SETTINGS = {
  autoCreateTopics: {
    type: types.boolean,
    default: 'true',
    help: 'create a topic that a Kafka or native client asks for',
    more: '`--no-auto-create-topics` turns it off.',
  },
  defaultPartitions: {
    type: types.integer(1, MAX_PARTITIONS_PER_TOPIC),
    default: '1',
    argument: 'count',
    help: 'for a topic that is created without a count',
  },
  retention: {
    type: types.durationOrForever,
    default: '7d',
    argument: 'duration',
    help: 'for topics that set no retention.ms; -1 keeps records for ever',
  },
  retentionCheckInterval: {
    type: types.duration,
    default: '30s',
    argument: 'duration',
    help: 'how often retention runs and compaction is looked for',
  },
  backlogLimit: {
    type: types.size(1),
    argument: 'size',
    help: 'how far a durable subscription may fall behind in a partition, in stored bytes; no limit by default',
  },
  backlogLimitAction: {
    type: types.oneOf(['refuse', 'drop']),
    default: 'refuse',
    argument: 'action',
    help: "at the backlog limit, refuse the partition's producers, or drop the subscription's oldest records",
    more: 'They are dropped when retention runs.',
  },
} as const satisfies Section;

export const PROTOCOL_SETTINGS = {
  kafkaMaxMessageSize: {
    type: types.messageSize(64),
    default: '1048588',
    argument: 'size',
    help: "a Kafka producer's largest batch, for topics that set no max.message.bytes",
    more: "As Kafka's `message.max.bytes`. Up to `64MiB`.",
  },
  kafkaInitialRebalanceDelay: {
    type: types.durationOrNone,
    argument: 'duration',
    help: 'how long a new consumer group waits for more members; 3s by default, and 0 in the test profile',
    more: "As Kafka's `group.initial.rebalance.delay.ms`.",
  },
  amqpMaxMessageSize: {
    type: types.messageSize(128),
    default: '16MiB',
    argument: 'size',
    help: 'the largest body of an AMQP message',
    more: "As RabbitMQ's `max_message_size`. Up to `128MiB`.",
  },
  amqpMaxChannels: {
    type: types.integer(1, 65_535),
    default: '2047',
    argument: 'count',
    help: 'on each AMQP connection',
    more: "As RabbitMQ's `channel_max`. Up to 65,535.",
  },
  amqpVirtualHosts: {
    type: types.listOf(virtualHost),
    argument: 'names...',
    help: 'virtual hosts to create beside /',
    more: 'They are stored, so they outlive the flag.',
  },
  amqpConsumerTimeout: {
    type: types.durationOrForever,
    default: '30m',
    argument: 'duration',
    help: 'how long an AMQP delivery may stay unacknowledged; -1 is no limit',
    more: 'Its channel is then closed. A queue can set its own limit.',
  },
  amqpProduct: {
    type: types.text('1 to 255 characters', /^.{1,255}$/),
    default: 'RabbitMQ',
    argument: 'name',
    help: 'the product announced to AMQP clients',
    more: 'Celery and others choose their behaviour by it.',
  },
  nativeDeduplication: {
    type: types.boolean,
    default: 'false',
    help: "drop a native producer's message whose sequence id is not above its last",
    more: "As Pulsar's `brokerDeduplicationEnabled`; see [Deduplication](native.md#deduplication).",
  },
  nativeKeySplit: {
    type: types.oneOf(['consistent-hashing', 'ranges']),
    default: 'consistent-hashing',
    argument: 'method',
    help: 'how a Key_Shared subscription divides keys among its consumers',
    more: '`ranges` halves the widest hash range for each that joins.',
  },
  protocols: {
    type: protocolEntries,
    hasNoFlag: true,
    hasNoVariable: true,
    help: 'third-party protocols',
    more: 'See [Plug-ins](plugins.md).',
  },
} as const satisfies Section;

export const PROCESS_SETTINGS = {
  profile: {
    type: types.oneOf(['default', 'test']),
    default: 'default',
    argument: 'name',
    help: 'test: a broker for tests, which clients can reset and make fail',
    more: 'See [Testing](testing.md). Never use it for data that matters.',
  },
  logLevel: {
    type: types.oneOf(LOG_LEVELS),
    default: 'warn',
    argument: 'level',
    help: `one of ${LOG_LEVELS.join(', ')}`,
  },
} as const satisfies Section;

/** All but the first mean nothing without it. */
export const CLUSTER_SETTINGS = {
  zookeeper: {
    type: zooKeeperHosts,
    argument: 'hosts',
    help: 'join the cluster on these ZooKeeper servers, and keep all data in BookKeeper',
    more: '`HOST:PORT` of each, joined by commas.',
  },
  zookeeperRoot: {
    type: zooKeeperPath,
    default: '/headrace',
    argument: 'path',
    help: "holds the cluster's metadata",
    more: 'Brokers with different roots are different clusters, and may share bookies.',
  },
  zookeeperTimeout: {
    type: types.duration,
    default: '10s',
    argument: 'duration',
    help: 'how long a broker may be silent before others take its place',
    more: 'ZooKeeper holds it within its own bounds.',
  },
  ledgersRoot: {
    type: zooKeeperPath,
    default: '/ledgers',
    argument: 'path',
    help: "BookKeeper's path in ZooKeeper",
    more: "As in the bookies' `metadataServiceUri`. The first broker binds the cluster to the BookKeeper instance there, and a broker that finds another refuses to start.",
  },
  ensembleSize: {
    type: bookieCount,
    default: '3',
    argument: 'count',
    help: 'the bookies that a ledger is spread over',
  },
  writeQuorum: { type: bookieCount, default: '3', argument: 'count', help: 'the copies of each write' },
  ackQuorum: {
    type: bookieCount,
    default: '2',
    argument: 'count',
    help: 'the copies on disk that an acknowledgement waits for',
  },
  peerHost: {
    type: hostName,
    argument: 'name',
    help: 'the host that other brokers connect to, if not the advertised one',
    more: 'Set it if clients come through a NAT or a load balancer.',
  },
  peerPort: {
    type: port,
    default: '0',
    argument: 'port',
    help: 'the port for other brokers; 0 picks a free one',
    more: 'They find it in ZooKeeper. Fix it for a firewall.',
  },
  bundles: {
    type: types.integer(1, MAX_BUNDLE_COUNT),
    argument: 'count',
    help: 'the parts into which a new cluster divides its work; 32 by default',
    more: 'Up to 2,048. The first broker fixes it for good, so allow about ten for each broker that the cluster may have.',
  },
} as const satisfies Section;
