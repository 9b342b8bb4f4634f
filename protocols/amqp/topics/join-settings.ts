import { createHash } from 'node:crypto';
import { PARTITIONERS, type Partitioner } from '../../../broker/topics/partitioners.ts';
import type { AppliedPolicy } from '../topology/applied-policy.ts';
import type { QueueDeclaration } from '../topology/definitions.ts';
import { textOf } from '../wire/field-value.ts';
import { BY_ROUTING_KEY, type KeyRule, parseKeyRule } from './topic-key.ts';

const PLACEHOLDER = '{queue}';
const SERVER_NAMED_PREFIX = 'amq.gen-';
const MAX_NAME_LENGTH = 249;
const UNSAFE = /[^\w.-]/gu;
const DIGEST_LENGTH = 12;

export const START_POSITIONS = ['earliest', 'latest'];
export const PARTITIONER_NAMES = Object.keys(PARTITIONERS);

export interface JoinSettings {
  readonly topic: string;
  readonly isByPolicy: boolean;
  readonly start: 'earliest' | 'latest';
  readonly keyRule: KeyRule;
  readonly partitioner: Partitioner;
}

export function isTopicName(name: string): boolean {
  return name.length <= MAX_NAME_LENGTH && /^(?!\.\.?$)[\w.-]+$/.test(name);
}

export function isTopicTemplate(value: unknown): boolean {
  return typeof value === 'string' && isTopicName(value.replaceAll(PLACEHOLDER, 'q'));
}

/** Any queue gets a legal name. One that had to be changed ends in a digest, which keeps it apart from the others. */
function fillIn(template: string, queueName: string): string {
  const name = template.split(PLACEHOLDER).join(queueName);
  if (isTopicName(name)) return name;
  const ending = `-${createHash('sha256').update(name).digest('hex').slice(0, DIGEST_LENGTH)}`;
  return name.replace(UNSAFE, '_').slice(0, MAX_NAME_LENGTH - ending.length) + ending;
}

export interface Candidate extends Pick<QueueDeclaration, 'name' | 'arguments' | 'autoDelete'> {
  readonly exclusive: boolean;
}

/** Applications make such queues without end, each under a new name. */
function isTemporary({ name, arguments: table, autoDelete, exclusive }: Candidate): boolean {
  return exclusive || autoDelete || table.has('x-expires') || name.startsWith(SERVER_NAMED_PREFIX);
}

function topicByPolicy(queue: Candidate, policy: AppliedPolicy): string {
  const template = policy.definition.get('topic');
  if (typeof template !== 'string') return '';
  // A topic outlives its queue, so each would leave one behind.
  return template.includes(PLACEHOLDER) && isTemporary(queue) ? '' : fillIn(template, queue.name);
}

/** Undefined for a queue that joins no topic. An argument overrules the policy, and an empty `x-topic` joins none. */
export function joinSettingsOf(queue: Candidate, policy: AppliedPolicy): JoinSettings | undefined {
  const table = queue.arguments;
  const named = textOf(table.get('x-topic'));
  const topic = named ?? topicByPolicy(queue, policy);
  if (topic === '') return undefined;
  const setting = (key: string): string => textOf(table.get(`x-${key}`)) ?? String(policy.definition.get(key) ?? '');
  return {
    topic,
    isByPolicy: named === undefined,
    start: setting('topic-start') === 'earliest' ? 'earliest' : 'latest',
    keyRule: parseKeyRule(setting('topic-key')) ?? BY_ROUTING_KEY,
    partitioner: setting('topic-partitioner') === 'crc32' ? PARTITIONERS.crc32 : PARTITIONERS.murmur2,
  };
}
