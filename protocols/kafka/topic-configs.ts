import { DEFAULT_TIMESTAMP_LEAD_MS, DEFAULT_TOPIC_CONFIG, TIMESTAMP_LEAD } from '../../broker/topics/topic-settings.ts';
import type { Topic, Topics } from '../../broker/topics/topics.ts';
import { ErrorCode } from './error-codes.ts';
import { MAX_CONFIG_VALUE_BYTES } from './limits.ts';
import { Refusal } from './refusal.ts';
import type { RequestContext } from './request-handler.ts';

export const ConfigType = { boolean: 1, string: 2, int: 3, long: 5, double: 6, list: 7 } as const;
export const ConfigSource = { topic: 1, brokerSetting: 4, default: 5 } as const;

interface Rule {
  readonly type: number;
  /** Completes "it must be". */
  readonly expected: string;
  accepts(value: string): boolean;
}

export interface ConfigValue {
  readonly name: string;
  readonly value: string;
  readonly source: number;
}

export interface DescribedConfig {
  readonly name: string;
  readonly value: string;
  readonly configSource: number;
  readonly configType: number;
  /** Each place that gives the config a value, the one that counts first. */
  readonly synonyms: readonly ConfigValue[];
  readonly documentation: string | null;
}

const MAX_INT32 = 2n ** 31n - 1n;
const MAX_INT64 = 2n ** 63n - 1n;
const UNLIMITED = String(MAX_INT64);
const NO_EFFECT = 'Headrace stores this config, and it has no effect.';

function integer(min: bigint, max = MAX_INT64): Rule {
  return {
    type: max > MAX_INT32 ? ConfigType.long : ConfigType.int,
    expected: `a whole number from ${min} to ${max}`,
    accepts: (value) => /^[+-]?\d{1,19}$/.test(value) && BigInt(value) >= min && BigInt(value) <= max,
  };
}

function matching(type: number, pattern: RegExp, expected: string): Rule {
  return { type, expected, accepts: (value) => pattern.test(value) };
}

/** The broker parses into doubles, which cannot tell the ends of a long from what Java's tools fail to read back. */
const ANY_LONG: Rule = { ...integer(-MAX_INT64 - 1n), expected: 'a whole number that fits in 64 bits' };
const BOOLEAN = matching(ConfigType.boolean, /^(true|false)$/i, 'true or false');
const REPLICAS = matching(ConfigType.list, /^(\*|(\d+:\d+\s*(,\s*|$))*)$/, '* or a list of partition:broker');

/** The topic configs that take effect, with their types and the names of the broker configs that are their defaults. */
const EFFECTIVE_CONFIGS = new Map<string, readonly [type: number, brokerName: string]>([
  ['cleanup.policy', [ConfigType.list, 'log.cleanup.policy']],
  ['compression.type', [ConfigType.string, 'compression.type']],
  ['delete.retention.ms', [ConfigType.long, 'log.cleaner.delete.retention.ms']],
  ['max.compaction.lag.ms', [ConfigType.long, 'log.cleaner.max.compaction.lag.ms']],
  ['max.message.bytes', [ConfigType.int, 'message.max.bytes']],
  [TIMESTAMP_LEAD, [ConfigType.long, 'log.message.timestamp.after.max.ms']],
  ['message.timestamp.type', [ConfigType.string, 'log.message.timestamp.type']],
  ['min.cleanable.dirty.ratio', [ConfigType.double, 'log.cleaner.min.cleanable.ratio']],
  ['min.compaction.lag.ms', [ConfigType.long, 'log.cleaner.min.compaction.lag.ms']],
  ['retention.bytes', [ConfigType.long, 'log.retention.bytes']],
  ['retention.ms', [ConfigType.long, 'log.retention.ms']],
  ['segment.bytes', [ConfigType.int, 'log.segment.bytes']],
  ['segment.ms', [ConfigType.long, 'log.roll.ms']],
]);

/**
 * Kafka 4.2's topic configs, with their defaults, other than those that the broker parses into `TopicSettings`. Except
 * for `TIMESTAMP_LEAD` they are checked, stored and echoed so that applications run unchanged, and have no effect.
 */
const OTHER_CONFIGS = new Map<string, readonly [defaultValue: string, rule: Rule]>([
  ['compression.gzip.level', ['-1', matching(ConfigType.int, /^(-1|[1-9])$/, '-1 or from 1 to 9')]],
  ['compression.lz4.level', ['9', integer(1n, 17n)]],
  ['compression.zstd.level', ['3', integer(-131072n, 22n)]],
  ['file.delete.delay.ms', ['60000', integer(0n)]],
  ['flush.messages', [UNLIMITED, integer(1n)]],
  ['flush.ms', [UNLIMITED, integer(0n)]],
  ['follower.replication.throttled.replicas', ['', REPLICAS]],
  ['index.interval.bytes', ['4096', integer(0n, MAX_INT32)]],
  ['leader.replication.throttled.replicas', ['', REPLICAS]],
  ['local.retention.bytes', ['-2', integer(-2n)]],
  ['local.retention.ms', ['-2', integer(-2n)]],
  [TIMESTAMP_LEAD, [String(DEFAULT_TIMESTAMP_LEAD_MS), integer(0n)]],
  ['message.timestamp.before.max.ms', [UNLIMITED, integer(0n)]],
  ['min.insync.replicas', ['1', integer(1n, MAX_INT32)]],
  ['preallocate', ['false', BOOLEAN]],
  ['remote.log.copy.disable', ['false', BOOLEAN]],
  ['remote.log.delete.on.disable', ['false', BOOLEAN]],
  [
    'remote.storage.enable',
    ['false', matching(ConfigType.boolean, /^false$/i, 'false, since there is no tiered storage')],
  ],
  ['segment.index.bytes', ['10485760', integer(4n, MAX_INT32)]],
  ['segment.jitter.ms', ['0', integer(0n)]],
  ['unclean.leader.election.enable', ['false', BOOLEAN]],
]);

const CONFIG_NAMES = [...new Set([...EFFECTIVE_CONFIGS.keys(), ...OTHER_CONFIGS.keys()])].sort();

/** Undefined for a name that is no topic config. */
export function configTypeOf(name: string): number | undefined {
  return EFFECTIVE_CONFIGS.get(name)?.[0] ?? OTHER_CONFIGS.get(name)?.[1].type;
}

export function defaultValueOf(topics: Topics, name: string): string {
  return topics.defaultConfig.get(name) ?? OTHER_CONFIGS.get(name)?.[0] ?? '';
}

/** The items of a config whose type is a list. */
export function itemsOf(list: string): string[] {
  return list.trim() === '' ? [] : list.split(',').map((item) => item.trim());
}

function problemWith(topics: Topics, name: string, value: string): string | undefined {
  if (Buffer.byteLength(value) > MAX_CONFIG_VALUE_BYTES) return `${name} is over ${MAX_CONFIG_VALUE_BYTES} bytes`;
  const isParsedByBroker = topics.defaultConfig.has(name);
  if (isParsedByBroker && configTypeOf(name) !== ConfigType.long) return undefined;
  const rule = isParsedByBroker ? ANY_LONG : OTHER_CONFIGS.get(name)?.[1];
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

/** A value as Kafka shows it, which is after parsing it. Tools compare what they read with what they expect. */
function canonical(value: string, type: number): string {
  if (type === ConfigType.list) return itemsOf(value).join(',');
  if (type === ConfigType.int || type === ConfigType.long) return String(BigInt(value));
  return type === ConfigType.boolean ? value.trim().toLowerCase() : value.trim();
}

function inherited(topics: Topics, name: string): ConfigValue {
  const value = defaultValueOf(topics, name);
  const source =
    value === (DEFAULT_TOPIC_CONFIG.get(name) ?? value) ? ConfigSource.default : ConfigSource.brokerSetting;
  return { name: EFFECTIVE_CONFIGS.get(name)?.[1] ?? name, value, source };
}

/** Every config of the topic, defaults included, by name. */
export function describeConfigs(topics: Topics, topic: Topic): DescribedConfig[] {
  return CONFIG_NAMES.map((name) => {
    const configType = configTypeOf(name) ?? ConfigType.string;
    const given = topic.config.get(name);
    const own = given === undefined ? [] : [{ name, value: canonical(given, configType), source: ConfigSource.topic }];
    const fallback = inherited(topics, name);
    const { value, source } = own[0] ?? fallback;
    const documentation = EFFECTIVE_CONFIGS.has(name) ? null : NO_EFFECT;
    return { name, value, configSource: source, configType, synonyms: [...own, fallback], documentation };
  });
}

/** The defaults of the topic configs that take effect, under their names as broker configs. */
export function topicDefaultsOf(topics: Topics): (ConfigValue & { readonly type: number })[] {
  return [...EFFECTIVE_CONFIGS].map(([name, [type]]) => ({ ...inherited(topics, name), type }));
}

/** Tells the operator of those among `names` that are accepted only so that applications run unchanged. */
export function logConfigsWithoutEffect(context: RequestContext, topic: Topic, names: readonly string[]): void {
  const configs = names.filter((name) => topic.config.has(name) && !EFFECTIVE_CONFIGS.has(name));
  if (configs.length === 0) return;
  const fields = { clientId: context.clientId, topic: topic.name, configs };
  context.connection.logger.info(fields, 'these topic configs are stored and have no effect');
}
