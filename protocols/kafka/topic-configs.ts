import type { Topic, Topics } from '../../broker/topics/topics.ts';
import { ErrorCode } from './error-codes.ts';
import { Refusal } from './refusal.ts';

interface Rule {
  /** Completes "it must be". */
  readonly expected: string;
  accepts(value: string): boolean;
}

const MAX_INT32 = 2n ** 31n - 1n;
const MAX_INT64 = 2n ** 63n - 1n;
const UNLIMITED = String(MAX_INT64);
const TIMESTAMP_LEAD = 'message.timestamp.after.max.ms';
const DEFAULT_TIMESTAMP_LEAD_MS = 3_600_000;

function integer(min: bigint, max = MAX_INT64): Rule {
  return {
    expected: `a whole number from ${min} to ${max}`,
    accepts: (value) => /^[+-]?\d{1,19}$/.test(value) && BigInt(value) >= min && BigInt(value) <= max,
  };
}

function matching(pattern: RegExp, expected: string): Rule {
  return { expected, accepts: (value) => pattern.test(value) };
}

const BOOLEAN = matching(/^(true|false)$/i, 'true or false');
const REPLICAS = matching(/^(\*|(\d+:\d+\s*(,\s*|$))*)$/, '* or a list of partition:broker');
const CODEC = matching(
  /^(producer|uncompressed|gzip|snappy|lz4|zstd)$/,
  'producer, uncompressed, gzip, snappy, lz4 or zstd',
);
const RATIO: Rule = {
  expected: 'a number from 0 to 1',
  accepts: (value) => value !== '' && Number(value) >= 0 && Number(value) <= 1,
};

/**
 * Kafka 4.2's topic configs, with their defaults, other than those that the broker parses into `TopicSettings`. Except
 * for `TIMESTAMP_LEAD` they are checked, stored and echoed so that applications run unchanged, and have no effect.
 */
const OTHER_CONFIGS = new Map<string, readonly [defaultValue: string, rule: Rule]>([
  ['compression.gzip.level', ['-1', matching(/^(-1|[1-9])$/, '-1 or from 1 to 9')]],
  ['compression.lz4.level', ['9', integer(1n, 17n)]],
  ['compression.type', ['producer', CODEC]],
  ['compression.zstd.level', ['3', integer(-131072n, 22n)]],
  ['delete.retention.ms', ['86400000', integer(0n)]],
  ['file.delete.delay.ms', ['60000', integer(0n)]],
  ['flush.messages', [UNLIMITED, integer(1n)]],
  ['flush.ms', [UNLIMITED, integer(0n)]],
  ['follower.replication.throttled.replicas', ['', REPLICAS]],
  ['index.interval.bytes', ['4096', integer(0n, MAX_INT32)]],
  ['leader.replication.throttled.replicas', ['', REPLICAS]],
  ['local.retention.bytes', ['-2', integer(-2n)]],
  ['local.retention.ms', ['-2', integer(-2n)]],
  ['max.compaction.lag.ms', [UNLIMITED, integer(1n)]],
  [TIMESTAMP_LEAD, [String(DEFAULT_TIMESTAMP_LEAD_MS), integer(0n)]],
  ['message.timestamp.before.max.ms', [UNLIMITED, integer(0n)]],
  ['min.cleanable.dirty.ratio', ['0.5', RATIO]],
  ['min.compaction.lag.ms', ['0', integer(0n)]],
  ['min.insync.replicas', ['1', integer(1n, MAX_INT32)]],
  ['preallocate', ['false', BOOLEAN]],
  ['remote.log.copy.disable', ['false', BOOLEAN]],
  ['remote.log.delete.on.disable', ['false', BOOLEAN]],
  ['remote.storage.enable', ['false', matching(/^false$/i, 'false, since there is no tiered storage')]],
  ['segment.index.bytes', ['10485760', integer(4n, MAX_INT32)]],
  ['segment.jitter.ms', ['0', integer(0n)]],
  ['unclean.leader.election.enable', ['false', BOOLEAN]],
]);

export const ConfigSource = { topic: 1, default: 5 } as const;

export interface DescribedConfig {
  readonly name: string;
  readonly value: string;
  readonly configSource: number;
}

function problemWith(topics: Topics, name: string, value: string): string | undefined {
  if (topics.defaultConfig.has(name)) return undefined;
  const rule = OTHER_CONFIGS.get(name)?.[1];
  if (!rule) return `Unknown topic config name: ${name}`;
  return rule.accepts(value.trim()) ? undefined : `${name} must be ${rule.expected}, not ${value}`;
}

/** Checks every name, and the values that the broker does not check itself. */
export function checkConfigs(
  topics: Topics,
  entries: readonly { name: string; value: string | null }[],
): Map<string, string> | Refusal {
  const config = new Map<string, string>();
  for (const { name, value } of entries) {
    if (value === null) return new Refusal(ErrorCode.InvalidConfig, `a topic config cannot be null: ${name}`);
    const problem = problemWith(topics, name, value);
    if (problem) return new Refusal(ErrorCode.InvalidConfig, problem);
    config.set(name, value);
  }
  return config;
}

/** Every config of the topic, defaults included, by name. */
export function describeConfigs(topics: Topics, topic: Topic): DescribedConfig[] {
  const defaults = new Map([...OTHER_CONFIGS].map(([name, [value]]) => [name, value]));
  for (const [name, value] of topics.defaultConfig) defaults.set(name, value);
  const described = [...defaults].map(([name, defaultValue]) => {
    const value = topic.config.get(name);
    return {
      name,
      value: value ?? defaultValue,
      configSource: value === undefined ? ConfigSource.default : ConfigSource.topic,
    };
  });
  return described.sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function configsWithoutEffect(topic: Topic): string[] {
  return [...topic.config.keys()].filter((name) => OTHER_CONFIGS.has(name) && name !== TIMESTAMP_LEAD);
}

/** How far ahead of the broker's clock a record's timestamp may be. One from the far future would hold off retention. */
export function maxTimestampLeadMs(topic: Topic): number {
  return Number(topic.config.get(TIMESTAMP_LEAD) ?? DEFAULT_TIMESTAMP_LEAD_MS);
}
