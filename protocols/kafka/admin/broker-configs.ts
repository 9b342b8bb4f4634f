import { randomUUID } from 'node:crypto';
import { DEFAULT_GROUP_LIMITS } from '../groups/limits.ts';
import {
  IDLE_TIMEOUT_MS,
  MAX_FETCH_BYTES,
  MAX_FETCH_SESSIONS,
  MAX_PARTITIONS_PER_PAGE,
  MAX_REQUEST_BYTES,
} from '../limits.ts';
import type { RequestContext } from '../request-handler.ts';
import { ConfigSource, ConfigType, type ConfigValue, type DescribedConfig, topicDefaultsOf } from '../topic-configs.ts';

/** The release whose requests and versions are served. Consoles choose their features by it. */
const KAFKA_RELEASE = '4.2';
const MINUTE_MS = 60_000;

type Fact = readonly [name: string, type: number, value: string | number | boolean];

/** What no setting changes. Kafka's other broker configs are left out, since no value of theirs would be true. */
const FIXED: readonly Fact[] = [
  ['connections.max.idle.ms', ConfigType.long, IDLE_TIMEOUT_MS],
  ['default.replication.factor', ConfigType.int, 1],
  ['delete.topic.enable', ConfigType.boolean, true],
  ['fetch.max.bytes', ConfigType.int, MAX_FETCH_BYTES],
  ['group.max.session.timeout.ms', ConfigType.int, DEFAULT_GROUP_LIMITS.maxSessionTimeoutMs],
  ['group.max.size', ConfigType.int, DEFAULT_GROUP_LIMITS.maxMembers],
  ['group.min.session.timeout.ms', ConfigType.int, DEFAULT_GROUP_LIMITS.minSessionTimeoutMs],
  ['inter.broker.protocol.version', ConfigType.string, KAFKA_RELEASE],
  ['max.incremental.fetch.session.cache.slots', ConfigType.int, MAX_FETCH_SESSIONS],
  ['max.request.partition.size.limit', ConfigType.int, MAX_PARTITIONS_PER_PAGE],
  ['min.insync.replicas', ConfigType.int, 1],
  ['offset.metadata.max.bytes', ConfigType.int, DEFAULT_GROUP_LIMITS.maxOffsetMetadataLength],
  ['offsets.retention.check.interval.ms', ConfigType.long, DEFAULT_GROUP_LIMITS.retentionCheckIntervalMs],
  ['offsets.retention.minutes', ConfigType.int, DEFAULT_GROUP_LIMITS.offsetRetentionMs / MINUTE_MS],
  ['socket.request.max.bytes', ConfigType.int, MAX_REQUEST_BYTES],
];

function factsOf({ broker, connection }: RequestContext): Fact[] {
  const { self } = broker.ownership;
  const { host, port } = connection.advertisedAddress(self);
  const scheme = connection.encryption ? 'SSL' : 'PLAINTEXT';
  return [
    ['advertised.listeners', ConfigType.list, `${scheme}://${host.includes(':') ? `[${host}]` : host}:${port}`],
    ['broker.id', ConfigType.int, self.id],
    ['headrace.version', ConfigType.string, broker.version],
    ['node.id', ConfigType.int, self.id],
    ['num.partitions', ConfigType.int, broker.topics.validate({ name: randomUUID() }).partitionCount],
  ];
}

function describe({ type, ...own }: ConfigValue & { type: number }): DescribedConfig {
  const { name, value, source } = own;
  return { name, value, configSource: source, configType: type, synonyms: [own], documentation: null };
}

/** This broker's configs, by name. */
export function describeBrokerConfigs(context: RequestContext): DescribedConfig[] {
  const from = (source: number, facts: readonly Fact[]): (ConfigValue & { type: number })[] =>
    facts.map(([name, type, value]) => ({ name, type, value: String(value), source }));
  const configs = [
    ...from(ConfigSource.default, FIXED),
    ...from(ConfigSource.brokerSetting, factsOf(context)),
    ...topicDefaultsOf(context.broker.topics),
  ];
  return configs.map(describe).sort((a, b) => (a.name < b.name ? -1 : 1));
}
