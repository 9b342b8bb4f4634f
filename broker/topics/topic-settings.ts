import { Codec } from '../../storage/records/batch.ts';
import { type Topic, TopicError, type TopicSettings } from './topics.ts';

/** Kafka's defaults, except that ledgers are smaller than its segments, so that space comes back in smaller steps. */
export const DEFAULT_TOPIC_CONFIG: ReadonlyMap<string, string> = new Map([
  ['cleanup.policy', 'delete'],
  ['compression.type', 'producer'],
  ['delete.retention.ms', '86400000'],
  ['max.compaction.lag.ms', '9223372036854775807'],
  ['max.message.bytes', '1048588'],
  ['message.timestamp.type', 'CreateTime'],
  ['min.cleanable.dirty.ratio', '0.5'],
  ['min.compaction.lag.ms', '0'],
  ['retention.bytes', '-1'],
  ['retention.ms', '604800000'],
  ['segment.bytes', '268435456'],
  ['segment.ms', '604800000'],
]);

const MAX_INT32 = 2 ** 31 - 1;
const MAX_INT64 = 2 ** 63;
/** Kafka's own floor is 1 MiB. A lower one lets a test see retention work on little data. */
const MIN_SEGMENT_BYTES = 1024;
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const CODECS = new Map<string, number | undefined>([
  ['uncompressed', Codec.none],
  ['zstd', Codec.zstd],
  ['lz4', Codec.lz4],
  ['snappy', Codec.snappy],
  ['gzip', Codec.gzip],
  ['producer', undefined],
]);

function invalid(name: string, value: string, expected: string): TopicError {
  return new TopicError('INVALID_CONFIG', `Invalid value ${value} for configuration ${name}: ${expected}`);
}

function ratio(name: string, text: string): number {
  const value = Number(text);
  if (!DECIMAL.test(text) || value < 0 || value > 1) throw invalid(name, text, 'Not a number from 0 to 1');
  return value;
}

/** Parses the configs that the broker acts on. Others are for the protocol that accepts them to check. */
export function parseTopicSettings(
  config: ReadonlyMap<string, string>,
  defaults: ReadonlyMap<string, string>,
): TopicSettings {
  const text = (name: string): string => (config.get(name) ?? defaults.get(name) ?? '').trim();
  const integer = (name: string, min: number, max: number): number => {
    const value = Number(text(name));
    if (!/^[+-]?\d+$/.test(text(name)) || Math.abs(value) > max)
      throw invalid(name, text(name), 'Not a whole number in range');
    if (value < min) throw invalid(name, text(name), `Value must be at least ${min}`);
    return value;
  };
  const oneOf = (name: string, value: string, allowed: readonly string[]): string => {
    if (!allowed.includes(value)) throw invalid(name, value, `String must be one of: ${allowed.join(', ')}`);
    return value;
  };

  const policies = (text('cleanup.policy') === '' ? [] : text('cleanup.policy').split(',')).map((policy) =>
    oneOf('cleanup.policy', policy.trim(), ['compact', 'delete']),
  );
  const limit = (value: number): number =>
    value >= 0 && policies.includes('delete') ? value : Number.POSITIVE_INFINITY;
  const timestampType = oneOf('message.timestamp.type', text('message.timestamp.type'), [
    'CreateTime',
    'LogAppendTime',
  ]);
  const minCompactionLagMs = integer('min.compaction.lag.ms', 0, MAX_INT64);
  const maxCompactionLagMs = integer('max.compaction.lag.ms', 1, MAX_INT64);
  if (minCompactionLagMs > maxCompactionLagMs) {
    throw invalid(
      'min.compaction.lag.ms',
      text('min.compaction.lag.ms'),
      'Value must not exceed max.compaction.lag.ms',
    );
  }
  return {
    retentionMs: limit(integer('retention.ms', -1, MAX_INT64)),
    retentionBytes: limit(integer('retention.bytes', -MAX_INT64, MAX_INT64)),
    segmentBytes: integer('segment.bytes', MIN_SEGMENT_BYTES, MAX_INT32),
    segmentMs: integer('segment.ms', 1, MAX_INT64),
    maxMessageBytes: integer('max.message.bytes', 0, MAX_INT32),
    logAppendTime: timestampType === 'LogAppendTime',
    compacted: policies.includes('compact'),
    deleteRetentionMs: integer('delete.retention.ms', 0, MAX_INT64),
    minCompactionLagMs,
    maxCompactionLagMs,
    minCleanableDirtyRatio: ratio('min.cleanable.dirty.ratio', text('min.cleanable.dirty.ratio')),
    codec: CODECS.get(oneOf('compression.type', text('compression.type'), [...CODECS.keys()])),
  };
}

/** Records cannot be deleted from such a topic on request. */
export function isOnlyCompacted({ config, settings }: Topic, defaults: ReadonlyMap<string, string>): boolean {
  const policies = (config.get('cleanup.policy') ?? defaults.get('cleanup.policy') ?? '').split(',');
  return settings.compacted && !policies.some((policy) => policy.trim() === 'delete');
}

export const TIMESTAMP_LEAD = 'message.timestamp.after.max.ms';
export const DEFAULT_TIMESTAMP_LEAD_MS = 3_600_000;

/** How far ahead of the broker's clock a record's timestamp may be. */
export function maxTimestampLeadMs(topic: Topic): number {
  return Number(topic.config.get(TIMESTAMP_LEAD) ?? DEFAULT_TIMESTAMP_LEAD_MS);
}
