import { createHash } from 'node:crypto';
import { PARTITIONERS, type Partitioner } from '../../../broker/topics/partitioners.ts';
import type { AppliedPolicy } from '../topology/applied-policy.ts';
import { type FieldTable, textOf } from '../wire/field-value.ts';
import { BY_ROUTING_KEY, type KeyRule, parseKeyRule } from './topic-key.ts';

const PLACEHOLDER = '{queue}';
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

/** Undefined for a queue that joins no topic. An argument overrules the policy, and an empty `x-topic` joins none. */
export function joinSettingsOf(queueName: string, table: FieldTable, policy: AppliedPolicy): JoinSettings | undefined {
  const named = textOf(table.get('x-topic'));
  const template = policy.definition.get('topic');
  const topic = named ?? (typeof template === 'string' ? fillIn(template, queueName) : '');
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
