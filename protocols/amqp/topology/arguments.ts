import { MAX_TTL_MS } from '../limits.ts';
import { isTopicName, PARTITIONER_NAMES, START_POSITIONS } from '../topics/join-settings.ts';
import { parseKeyRule } from '../topics/topic-key.ts';
import { preconditionFailed } from '../wire/errors.ts';
import { display, type FieldTable, type FieldValue, integerOf, TYPE_NAMES, textOf } from '../wire/field-value.ts';
import type { QueueDeclaration } from './definitions.ts';

/** Says what is wrong with a value, in RabbitMQ's words, or nothing. */
type Check = (field: FieldValue, all: FieldTable) => string | undefined;

interface Rule {
  /** Without one, the value must be a string. */
  readonly check?: Check;
  /** The queue types that accept the argument. Without this, all do. */
  readonly onlyFor?: readonly string[];
}

/** The arguments that RabbitMQ knows, and those that join a topic, by name. Others are kept and never looked at. */
export type ArgumentRules = ReadonlyMap<string, Rule>;

export const QUEUE_TYPE_ARGUMENT = 'x-queue-type';
const DEFAULT_QUEUE_TYPE = 'classic';
const MAX_PRIORITY = 255;
const TOPIC_NAME_PROBLEM = `"a topic's name has up to 249 ASCII letters, digits, dots, underscores and hyphens"`;
const TOPIC_KEY_PROBLEM = '"expected routing-key, message-id, correlation-id, header:NAME or none"';
/** A stream that has joined a topic keeps what the topic's configs say. */
const STREAM_RETENTION = ['x-max-age', 'x-max-length-bytes', 'x-stream-max-segment-size-bytes'];

function unacceptableType(field: FieldValue): string {
  return `{unacceptable_type,${TYPE_NAMES[field.type]}}`;
}

function integer(problemOf: (value: number) => string | undefined = () => undefined): Check {
  return (field) => {
    const value = integerOf(field);
    return value === undefined ? `"expected integer, got ${TYPE_NAMES[field.type]}"` : problemOf(value);
  };
}

function text(problemOf: (value: string, all: FieldTable) => string | undefined): Check {
  return (field, all) => (field.type === 'S' ? problemOf(display(field), all) : unacceptableType(field));
}

function oneOf(values: readonly string[], problem: (value: string) => string): Check {
  return text((value) => (values.includes(value) ? undefined : problem(value)));
}

function negativeProblem(value: number): string | undefined {
  return value < 0 ? `{value_negative,${value}}` : undefined;
}

export function ttlProblem(ttlMs: number): string | undefined {
  return ttlMs > MAX_TTL_MS ? `{value_too_large,${ttlMs}}` : negativeProblem(ttlMs);
}

const count = integer(negativeProblem);
const flag: Check = (field) => (field.type === 't' ? undefined : unacceptableType(field));
const locator = oneOf(
  ['client-local', 'balanced', 'random', 'least-leaders', 'min-masters'],
  () => 'invalid_queue_locator_arg',
);

const CLASSIC = ['classic'];
const QUORUM = ['quorum'];
const STREAM = ['stream'];
const NOT_STREAM = ['classic', 'quorum'];

function rules(byName: Record<string, Rule>): ArgumentRules {
  return new Map(Object.entries(byName));
}

export const QUEUE_ARGUMENTS = rules({
  [QUEUE_TYPE_ARGUMENT]: {
    check: oneOf(['classic', 'quorum', 'stream'], (type) => `"unsupported queue type '${type}'"`),
  },
  'x-expires': { check: integer((ms) => (ms === 0 ? '{value_zero,0}' : ttlProblem(ms))), onlyFor: NOT_STREAM },
  'x-message-ttl': { check: integer(ttlProblem), onlyFor: NOT_STREAM },
  'x-dead-letter-exchange': { onlyFor: NOT_STREAM },
  'x-dead-letter-routing-key': {
    check: text((_key, all) => (all.has('x-dead-letter-exchange') ? undefined : 'routing_key_but_no_dlx_defined')),
    onlyFor: NOT_STREAM,
  },
  'x-dead-letter-strategy': {
    check: oneOf(['at-most-once', 'at-least-once'], () => 'invalid_dlx_strategy'),
    onlyFor: QUORUM,
  },
  'x-max-length': { check: count, onlyFor: NOT_STREAM },
  'x-max-length-bytes': { check: count },
  'x-max-in-memory-length': { check: count, onlyFor: QUORUM },
  'x-max-in-memory-bytes': { check: count, onlyFor: QUORUM },
  'x-max-priority': {
    check: integer((value) => (value > MAX_PRIORITY ? `{max_value_exceeded,${value}}` : negativeProblem(value))),
    onlyFor: CLASSIC,
  },
  'x-overflow': {
    check: oneOf(['drop-head', 'reject-publish', 'reject-publish-dlx'], () => 'invalid_overflow'),
    onlyFor: NOT_STREAM,
  },
  'x-queue-mode': {
    check: oneOf(['default', 'lazy'], (mode) => `"unsupported queue mode '${mode}'"`),
    onlyFor: CLASSIC,
  },
  'x-queue-version': {
    check: integer((version) =>
      version === 1 || version === 2 ? undefined : `"unsupported queue version '${version}'"`,
    ),
    onlyFor: CLASSIC,
  },
  'x-single-active-consumer': { check: flag, onlyFor: NOT_STREAM },
  'x-delivery-limit': { check: integer(), onlyFor: QUORUM },
  'x-quorum-initial-group-size': { check: count, onlyFor: QUORUM },
  'x-max-age': { check: text((age) => (/^\d+[YMDhms]$/.test(age) ? undefined : 'invalid_max_age')), onlyFor: STREAM },
  'x-stream-max-segment-size-bytes': { check: count, onlyFor: STREAM },
  'x-initial-cluster-size': { check: count, onlyFor: STREAM },
  'x-queue-leader-locator': { check: locator },
  'x-topic': {
    check: text((name) => (name === '' || isTopicName(name) ? undefined : TOPIC_NAME_PROBLEM)),
  },
  'x-topic-start': { check: oneOf(START_POSITIONS, () => '"expected earliest or latest"'), onlyFor: NOT_STREAM },
  'x-topic-key': { check: text((rule) => (parseKeyRule(rule) ? undefined : TOPIC_KEY_PROBLEM)) },
  'x-topic-partitioner': { check: oneOf(PARTITIONER_NAMES, () => '"expected murmur2 or crc32"') },
});

export const EXCHANGE_ARGUMENTS = rules({ 'alternate-exchange': {} });

export const CONSUMER_ARGUMENTS = rules({
  'x-priority': { check: integer() },
  'x-cancel-on-ha-failover': { check: flag },
  'x-stream-offset': { check: () => undefined },
});

/** Accepted as RabbitMQ accepts them. They place replicas or tune a store, and mean nothing here. */
const INEFFECTIVE_ARGUMENTS: ReadonlySet<string> = new Set([
  'x-max-in-memory-length',
  'x-max-in-memory-bytes',
  'x-queue-mode',
  'x-queue-version',
  'x-quorum-initial-group-size',
  'x-initial-cluster-size',
  'x-queue-leader-locator',
  'x-queue-master-locator',
  'x-ha-policy',
  'x-cancel-on-ha-failover',
  'x-stream-filter-size-bytes',
]);

/** Queue arguments that RabbitMQ neither checks nor compares when a queue is declared. */
const UNCHECKED_ARGUMENTS = ['x-queue-master-locator', 'x-ha-policy', 'x-stream-filter-size-bytes'];

/** `description` names the queue or exchange in the refusal. */
export function checkArguments(known: ArgumentRules, table: FieldTable, description: string): void {
  for (const [name, field] of table) {
    const rule = known.get(name);
    if (rule && !rule.check && field.type !== 'S') {
      throw preconditionFailed(`invalid type '${TYPE_NAMES[field.type]}' for arg '${name}' in ${description}`);
    }
    const problem = rule?.check?.(field, table);
    if (problem) throw preconditionFailed(`invalid arg '${name}' for ${description}: ${problem}`);
  }
}

export type QueueType = 'classic' | 'quorum' | 'stream';

/** Only a table that has passed `checkArguments` is sure to name a type that exists. */
export function queueTypeOf(table: FieldTable): QueueType {
  return (textOf(table.get(QUEUE_TYPE_ARGUMENT)) ?? DEFAULT_QUEUE_TYPE) as QueueType;
}

/** Refuses a new queue whose type does not go with its other arguments or its flags. */
export function checkQueueType(queue: QueueDeclaration, isExclusive: boolean, description: string): void {
  const type = queueTypeOf(queue.arguments);
  for (const name of queue.arguments.keys()) {
    if (QUEUE_ARGUMENTS.get(name)?.onlyFor?.includes(type) === false) {
      throw preconditionFailed(`invalid arg '${name}' for ${description} of queue type rabbit_${type}_queue`);
    }
  }
  if (type === DEFAULT_QUEUE_TYPE) return;
  const retention = STREAM_RETENTION.find((name) => queue.arguments.has(name));
  if (type === 'stream' && retention && textOf(queue.arguments.get('x-topic'))) {
    throw preconditionFailed(`invalid arg '${retention}' for ${description}: "its topic's configs set what is kept"`);
  }
  const flags = { 'auto-delete': queue.autoDelete, 'exclusive-owner': isExclusive, 'non-durable': !queue.durable };
  for (const [property, isSet] of Object.entries(flags)) {
    if (isSet) throw preconditionFailed(`invalid property '${property}' for ${description}`);
  }
}

/** The names of the known arguments in `table` that Headrace does not act on. */
export function ineffectiveArguments(known: ArgumentRules, table: FieldTable): string[] {
  const isKnown = (name: string): boolean => known.has(name) || UNCHECKED_ARGUMENTS.includes(name);
  return [...table.keys()].filter((name) => INEFFECTIVE_ARGUMENTS.has(name) && isKnown(name));
}
