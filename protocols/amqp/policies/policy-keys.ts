import { isTopicTemplate, PARTITIONER_NAMES, START_POSITIONS } from '../topics/join-settings.ts';
import { parseKeyRule } from '../topics/topic-key.ts';
import type { PolicyValue } from '../topology/applied-policy.ts';
import type { QueueType } from '../topology/arguments.ts';

export interface PolicyKey {
  accepts(value: unknown): boolean;
  /** Completes "VALUE is not a valid …". */
  readonly noun: string;
  /** A queue of another type passes over the whole of a policy that has this key, as in RabbitMQ. */
  readonly onlyFor?: readonly QueueType[];
  /** The value that holds where both policies have the key. Only a key with this may be in an operator policy. */
  readonly merge?: (user: PolicyValue, operator: PolicyValue) => PolicyValue;
  /** It tunes something that Headrace does not have. */
  readonly hasNoEffect?: boolean;
}

const isText = (value: unknown): boolean => typeof value === 'string';
const isKeyRule = (value: unknown): boolean => typeof value === 'string' && parseKeyRule(value) !== undefined;
const isAge = (value: unknown): boolean => typeof value === 'string' && /^\d+[YMDhms]$/.test(value);

function integer(least: number, most = Number.POSITIVE_INFINITY): PolicyKey['accepts'] {
  return (value) => typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most;
}

function oneOf(...values: readonly unknown[]): PolicyKey['accepts'] {
  return (value) => values.includes(value);
}

const lower = (user: PolicyValue, operator: PolicyValue): PolicyValue => (user < operator ? user : operator);
const higher = (user: PolicyValue, operator: PolicyValue): PolicyValue => (user > operator ? user : operator);
const operators = (_user: PolicyValue, operator: PolicyValue): PolicyValue => operator;

/** A negative limit is no limit. */
function stricterLimit(user: PolicyValue, operator: PolicyValue): PolicyValue {
  return Number(user) < 0 || Number(operator) < 0 ? higher(user, operator) : lower(user, operator);
}

const CLASSIC = ['classic'] as const;
const QUORUM = ['quorum'] as const;
const STREAM = ['stream'] as const;
const NOT_STREAM = ['classic', 'quorum'] as const;
const MAX_SEGMENT_BYTES = 3_000_000_000;
const IN_MEMORY_LIMIT: PolicyKey = {
  accepts: integer(0),
  noun: 'maximum memory in bytes',
  onlyFor: QUORUM,
  merge: lower,
  hasNoEffect: true,
};

export const POLICY_KEYS: ReadonlyMap<string, PolicyKey> = new Map(
  Object.entries<PolicyKey>({
    'alternate-exchange': { accepts: isText, noun: 'alternate exchange name' },
    'consumer-timeout': { accepts: integer(0), noun: 'consumer timeout' },
    'dead-letter-exchange': { accepts: isText, noun: 'dead letter exchange name', onlyFor: NOT_STREAM },
    'dead-letter-routing-key': { accepts: isText, noun: 'dead letter routing key', onlyFor: NOT_STREAM },
    'dead-letter-strategy': {
      accepts: oneOf('at-most-once', 'at-least-once'),
      noun: 'dead letter strategy',
      onlyFor: QUORUM,
    },
    'delivery-limit': { accepts: Number.isInteger, noun: 'delivery limit', onlyFor: QUORUM, merge: stricterLimit },
    expires: { accepts: integer(1), noun: 'queue expiry', onlyFor: NOT_STREAM, merge: lower },
    'max-age': { accepts: isAge, noun: 'max age', onlyFor: STREAM },
    'max-length': { accepts: integer(0), noun: 'maximum length', onlyFor: NOT_STREAM, merge: lower },
    'max-length-bytes': { accepts: integer(0), noun: 'maximum length in bytes', merge: lower },
    'message-ttl': { accepts: integer(0), noun: 'message TTL', onlyFor: NOT_STREAM, merge: lower },
    overflow: {
      accepts: oneOf('drop-head', 'reject-publish', 'reject-publish-dlx'),
      noun: 'overflow value',
      onlyFor: NOT_STREAM,
      merge: operators,
    },
    'stream-max-segment-size-bytes': { accepts: integer(0, MAX_SEGMENT_BYTES), noun: 'segment size', onlyFor: STREAM },

    // Not for streams, whose consumers hold offsets that a change of topic would give another meaning.
    topic: { accepts: isTopicTemplate, noun: 'topic name', onlyFor: NOT_STREAM },
    'topic-start': { accepts: oneOf(...START_POSITIONS), noun: 'topic start', onlyFor: NOT_STREAM },
    'topic-key': { accepts: isKeyRule, noun: 'topic key' },
    'topic-partitioner': { accepts: oneOf(...PARTITIONER_NAMES), noun: 'topic partitioner' },

    'initial-cluster-size': { accepts: integer(0), noun: 'cluster size', onlyFor: STREAM, hasNoEffect: true },
    'max-in-memory-bytes': IN_MEMORY_LIMIT,
    'max-in-memory-length': IN_MEMORY_LIMIT,
    'queue-leader-locator': {
      accepts: oneOf('client-local', 'balanced', 'random', 'least-leaders'),
      noun: 'queue leader locator value',
      hasNoEffect: true,
    },
    'queue-master-locator': {
      accepts: oneOf('client-local', 'balanced', 'random', 'min-masters'),
      noun: 'master locator',
      onlyFor: CLASSIC,
      hasNoEffect: true,
    },
    'queue-mode': { accepts: oneOf('default', 'lazy'), noun: 'queue-mode value', onlyFor: CLASSIC, hasNoEffect: true },
    'queue-version': { accepts: oneOf(1, 2), noun: 'queue-version value', merge: operators, hasNoEffect: true },
    'stream-filter-size-bytes': {
      accepts: integer(16, 255),
      noun: 'filter size. Valid range is 16-255',
      hasNoEffect: true,
    },
    'target-group-size': {
      accepts: integer(1),
      noun: 'qq target count value',
      onlyFor: QUORUM,
      merge: higher,
      hasNoEffect: true,
    },
  }),
);
