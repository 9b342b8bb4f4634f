import type { Durability } from '../../storage/ledger/ledger-store.ts';
import type { ProtocolEntry } from './protocol-entries.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** A number of bytes, or text with a unit such as `512MiB`. */
export type Size = number | string;
/** A number of milliseconds, or text with a unit such as `30s`. */
export type Duration = number | string;

/** docs/configuration.md describes each option, with its default. */
export interface BrokerOptions {
  /** Without it everything is kept in memory. */
  readonly dataDir?: string;
  /** Puts the journal on a disk of its own. */
  readonly journalDir?: string;
  readonly durability?: Durability;
  readonly host?: string;
  readonly advertisedHost?: string;
  readonly allowAnonymous?: boolean;
  /** Shuts out anonymous clients and `guest`, even on loopback. */
  readonly requireLogin?: boolean;
  /** Made an administrator at each start, with the password that one of the next two options gives. */
  readonly adminUser?: string;
  readonly adminPassword?: string;
  readonly adminPasswordFile?: string;
  /** Further host names by which browsers and `guest` may reach the HTTP port. */
  readonly httpAllowedHosts?: readonly string[];
  /** A PEM file. With it and `tlsKey`, every port speaks TLS; see docs/security.md. */
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsKeyPassphraseFile?: string;
  readonly tlsClientCa?: string;
  /** With `tlsClientCa`, `required` by default. */
  readonly tlsClientAuth?: 'required' | 'optional';
  /** 0, the default, picks a free port. So it does for the other ports. */
  readonly kafkaPort?: number;
  readonly amqpPort?: number;
  readonly httpPort?: number;
  readonly nativePort?: number;
  /** `test` makes a broker for tests, which clients can reset and make fail; see docs/testing.md. */
  readonly profile?: 'default' | 'test';
  readonly logLevel?: LogLevel;
  readonly memoryBudget?: Size;
  readonly inMemoryLimit?: Size;
  /** With less free space than this, AMQP publishers are blocked. */
  readonly diskFreeLimit?: Size;
  readonly maxConnections?: number;
  readonly autoCreateTopics?: boolean;
  readonly defaultPartitions?: number;
  /** -1 keeps records for ever. */
  readonly retention?: Duration;
  readonly retentionCheckInterval?: Duration;
  /** How far a durable subscription may fall behind in one partition. No limit by default. */
  readonly backlogLimit?: Size;
  readonly backlogLimitAction?: 'refuse' | 'drop';
  /** For topics that set no `max.message.bytes`. */
  readonly kafkaMaxMessageSize?: Size;
  /** How long a new consumer group waits for more members. */
  readonly kafkaInitialRebalanceDelay?: Duration;
  readonly amqpMaxMessageSize?: Size;
  /** On each connection. */
  readonly amqpMaxChannels?: number;
  /** Created beside `/` if they do not exist. */
  readonly amqpVirtualHosts?: readonly string[];
  /** -1 is no limit. */
  readonly amqpConsumerTimeout?: Duration;
  readonly amqpProduct?: string;
  /** Whether native producers are deduplicated by their sequence ids, unless they ask not to be. */
  readonly nativeDeduplication?: boolean;
  /** How a Key_Shared subscription divides keys among its consumers. */
  readonly nativeKeySplit?: 'consistent-hashing' | 'ranges';
  /** Makes the broker one of a cluster, with no data of its own: `HOST:PORT` of each server, joined by commas. */
  readonly zookeeper?: string;
  /** This and the options down to `bundles` need `zookeeper`; see docs/cluster.md. */
  readonly zookeeperRoot?: string;
  readonly zookeeperTimeout?: Duration;
  readonly ledgersRoot?: string;
  readonly ensembleSize?: number;
  readonly writeQuorum?: number;
  readonly ackQuorum?: number;
  readonly peerHost?: string;
  readonly peerPort?: number;
  readonly bundles?: number;
  /** Third-party protocols; see docs/plugins.md. */
  readonly protocols?: readonly ProtocolEntry[];
}
