import { MAX_BUNDLE_COUNT } from '../../broker/ownership.ts';
import { MAX_PARTITIONS_PER_TOPIC } from '../../broker/topics/topics.ts';
import { StartupError } from '../startup-error.ts';
import { type BrokerOptions, LOG_LEVELS } from './broker-options.ts';
import { protocolEntries } from './protocol-entries.ts';
import * as types from './value-types.ts';

export interface Setting<T = unknown> {
  readonly type: types.ValueType<T>;
  /** As a user would write it. */
  readonly default?: string;
  /** Names the flag's value in the help. A setting without one is a switch. */
  readonly argument?: string;
  /** Too structured for the command line, or not to be seen there. */
  readonly hasNoFlag?: true;
  /** A refusal does not repeat it. */
  readonly isSecret?: true;
  readonly help: string;
}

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

/** All but the first mean nothing without it. */
export const CLUSTER_SETTINGS = {
  zookeeper: {
    type: zooKeeperHosts,
    argument: 'hosts',
    help: 'join the cluster on these ZooKeeper servers, and keep all data in BookKeeper',
  },
  zookeeperRoot: { type: zooKeeperPath, default: '/headrace', argument: 'path', help: "holds the cluster's metadata" },
  zookeeperTimeout: {
    type: types.duration,
    default: '10s',
    argument: 'duration',
    help: 'how long a broker may be silent before others take its place',
  },
  ledgersRoot: { type: zooKeeperPath, default: '/ledgers', argument: 'path', help: "BookKeeper's path in ZooKeeper" },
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
    help: 'the copies that an acknowledgement waits for',
  },
  peerHost: {
    type: hostName,
    argument: 'name',
    help: 'the host that other brokers connect to, if not the advertised one',
  },
  peerPort: { type: port, default: '0', argument: 'port', help: 'the port for other brokers; 0 picks a free one' },
  bundles: {
    type: types.integer(1, MAX_BUNDLE_COUNT),
    argument: 'count',
    help: 'the parts into which a new cluster divides its work; 32 by default',
  },
} as const satisfies Record<string, Setting>;

/** The one table behind `startBroker`'s options, the flags of `headrace serve` and the config file. */
export const SETTINGS = {
  dataDir: { type: types.path, argument: 'dir', help: 'where the data is kept' },
  journalDir: { type: types.path, argument: 'dir', help: 'where the journal is kept, if not with the data' },
  durability: {
    type: types.oneOf(['fsync', 'os']),
    default: 'fsync',
    argument: 'mode',
    help: 'fsync: acknowledged means on disk; os: written to the operating system',
  },
  adminUser: {
    type: types.text('a name of 1 to 255 ASCII characters without a colon', /^(?!.*:)[ -~]{1,255}$/),
    argument: 'name',
    help: 'make this user an administrator at each start',
  },
  adminPasswordFile: { type: types.path, argument: 'file', help: "holds that user's password" },
  adminPassword: { type: types.text('text'), hasNoFlag: true, isSecret: true, help: "that user's password" },
  httpAllowedHosts: {
    type: types.listOf(types.text('a host name, without a port', /^[\w.-]+$/)),
    argument: 'names...',
    help: 'further names by which browsers and guest may reach the HTTP port',
  },
  host: { type: hostName, default: '127.0.0.1', argument: 'address', help: 'the address to listen on' },
  advertisedHost: { type: hostName, argument: 'name', help: 'the host that clients are told to connect to' },
  allowAnonymous: { type: types.boolean, default: 'false', help: 'let anyone in, also from beyond loopback' },
  requireLogin: {
    type: types.boolean,
    default: 'false',
    help: 'shut out anonymous clients and guest, even on loopback',
  },
  tlsCert: { type: types.path, argument: 'file', help: 'serve TLS on every port, with this PEM certificate chain' },
  tlsKey: { type: types.path, argument: 'file', help: "the certificate's private key, in PEM" },
  tlsKeyPassphraseFile: { type: types.path, argument: 'file', help: 'its first line decrypts the key' },
  tlsClientCa: { type: types.path, argument: 'file', help: 'the PEM certificates of those who vouch for clients' },
  tlsClientAuth: {
    type: types.oneOf(['required', 'optional']),
    argument: 'mode',
    help: 'required or optional: whether clients must show a certificate; required by default, with --tls-client-ca',
  },
  kafkaPort: { type: port, default: '0', argument: 'port', help: 'the Kafka port; 0 picks a free one' },
  amqpPort: { type: port, default: '0', argument: 'port', help: 'the AMQP 0-9-1 port; 0 picks a free one' },
  httpPort: {
    type: port,
    default: '0',
    argument: 'port',
    help: 'the port of the probes and the management API; 0 picks a free one',
  },
  nativePort: { type: port, default: '0', argument: 'port', help: 'the native (Pulsar) port; 0 picks a free one' },
  profile: {
    type: types.oneOf(['default', 'test']),
    default: 'default',
    argument: 'name',
    help: 'test: a new consumer group starts without waiting for more members',
  },
  logLevel: { type: types.oneOf(LOG_LEVELS), default: 'warn', argument: 'level', help: LOG_LEVELS.join(', ') },
  memoryBudget: { type: types.size(16), default: '256MiB', argument: 'size', help: 'for caches and data in flight' },
  inMemoryLimit: { type: types.size(1), default: '2GiB', argument: 'size', help: 'what an in-memory broker may store' },
  diskFreeLimit: {
    type: types.size(0),
    default: '256MiB',
    argument: 'size',
    help: 'with less free space than this, producers are held back or refused',
  },
  maxConnections: {
    type: types.integer(1, 10_000_000),
    default: '50000',
    argument: 'count',
    help: 'on each port; further ones are refused',
  },
  autoCreateTopics: {
    type: types.boolean,
    default: 'true',
    help: 'create a topic that a Kafka or native client asks for',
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
    help: 'how often retention runs',
  },
  backlogLimit: {
    type: types.size(1),
    argument: 'size',
    help: 'how far a durable subscription may fall behind in a partition; no limit by default',
  },
  backlogLimitAction: {
    type: types.oneOf(['refuse', 'drop']),
    default: 'refuse',
    argument: 'action',
    help: "at the backlog limit, refuse producers or drop the subscription's oldest records",
  },
  kafkaMaxMessageSize: {
    type: types.messageSize(64),
    default: '1048588',
    argument: 'size',
    help: "a Kafka producer's largest batch, for topics that set no max.message.bytes",
  },
  amqpMaxMessageSize: {
    type: types.messageSize(128),
    default: '16MiB',
    argument: 'size',
    help: 'the largest body of an AMQP message',
  },
  amqpMaxChannels: {
    type: types.integer(1, 65_535),
    default: '2047',
    argument: 'count',
    help: 'on each AMQP connection',
  },
  amqpVirtualHosts: { type: types.listOf(virtualHost), argument: 'names...', help: 'virtual hosts to create beside /' },
  amqpConsumerTimeout: {
    type: types.durationOrForever,
    default: '30m',
    argument: 'duration',
    help: 'how long an AMQP delivery may stay unacknowledged; -1 is no limit',
  },
  amqpProduct: {
    type: types.text('1 to 255 characters', /^.{1,255}$/),
    default: 'RabbitMQ',
    argument: 'name',
    help: 'the product announced to AMQP clients',
  },
  nativeDeduplication: {
    type: types.boolean,
    default: 'false',
    help: "drop a native producer's message whose sequence id is not above its last",
  },
  nativeKeySplit: {
    type: types.oneOf(['consistent-hashing', 'ranges']),
    default: 'consistent-hashing',
    argument: 'method',
    help: 'how a Key_Shared subscription divides keys among its consumers',
  },
  ...CLUSTER_SETTINGS,
  protocols: { type: protocolEntries, hasNoFlag: true, help: 'third-party protocols' },
} as const satisfies Record<keyof BrokerOptions, Setting>;

/** The parsed values of a table. Only a setting without a default can be undefined. */
export type ValuesOf<Table extends Record<string, Setting>> = {
  readonly [Name in keyof Table]: Table[Name] extends Setting<infer T>
    ? T | (Table[Name] extends { default: string } ? never : undefined)
    : never;
};

export type BrokerSettings = ValuesOf<typeof SETTINGS>;

export function flagOf(name: string): string {
  return `--${name.replaceAll(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

function shown(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // A bigint, or an object that refers to itself.
    return String(value);
  }
}

/** `label` is the setting as the user wrote it. */
export function parseValue<T>(setting: Setting<T>, value: unknown, label: string): T {
  const parsed = setting.type.parse(value);
  if (parsed !== undefined) return parsed;
  throw new StartupError(`${label} must be ${setting.type.expected}${setting.isSecret ? '' : `, not ${shown(value)}`}`);
}

export function parseSettings<Table extends Record<string, Setting>>(table: Table, given: object): ValuesOf<Table> {
  const values = new Map<string, unknown>(Object.entries(given));
  const unknown = [...values.keys()].find((name) => !Object.hasOwn(table, name));
  if (unknown !== undefined) {
    throw new StartupError(
      `there is no option ${JSON.stringify(unknown)}; use one of ${Object.keys(table).join(', ')}`,
    );
  }
  const parsed = Object.entries(table).map(([name, setting]) => {
    const value = values.get(name) ?? setting.default;
    return [name, value === undefined ? undefined : parseValue(setting, value, name)];
  });
  return Object.fromEntries(parsed) as ValuesOf<Table>;
}
