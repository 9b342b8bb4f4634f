import { MAX_PARTITIONS_PER_TOPIC, type Topic, TopicError } from './topics.ts';

/** Kafka's rule, the strictest of the protocols', so that every topic can be named in all of them. */
const MAX_NAME_LENGTH = 249;
const NAME_CHARACTERS = /^[A-Za-z0-9._-]+$/;
/** Keeps a topic's record well within a metadata value. */
const MAX_CONFIG_CHARACTERS = 64 * 1024;

/** What the metadata holds of a topic. */
export interface TopicRecord {
  readonly id: string;
  readonly namespace: string;
  readonly name: string;
  readonly partitionCount: number;
  readonly config: readonly (readonly [string, string])[];
}

export function recordOf({ id, namespace, name, partitionCount, config }: Topic): TopicRecord {
  return { id, namespace, name, partitionCount, config: [...config] };
}

export function checkBounds({ partitionCount, config }: TopicRecord): void {
  if (!Number.isInteger(partitionCount) || partitionCount < 1 || partitionCount > MAX_PARTITIONS_PER_TOPIC) {
    throw new TopicError('INVALID_PARTITIONS', `A topic has from 1 to ${MAX_PARTITIONS_PER_TOPIC} partitions.`);
  }
  if (JSON.stringify(config).length > MAX_CONFIG_CHARACTERS) {
    throw new TopicError('INVALID_CONFIG', `A topic's configs have at most ${MAX_CONFIG_CHARACTERS} characters.`);
  }
}

export function checkName(name: string): void {
  const refuse = (reason: string): never => {
    throw new TopicError('INVALID_NAME', `Topic name is invalid: ${reason}`);
  };
  if (name === '') refuse('the empty string is not allowed');
  if (name === '.' || name === '..') refuse(`'${name}' is not allowed`);
  if (name.length > MAX_NAME_LENGTH) refuse(`it is longer than ${MAX_NAME_LENGTH} characters`);
  if (!NAME_CHARACTERS.test(name)) refuse(`'${name}' has characters other than ASCII alphanumerics, '.', '_' and '-'`);
}
