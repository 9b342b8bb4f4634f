import type { Properties } from '../wire/properties.ts';
import { headerValueOf } from './field-text.ts';

/** Picks the bytes that become a record's key. */
export type KeyRule = (routingKey: Buffer, properties: Properties) => Buffer | null;

const HEADER_RULE = 'header:';

const fromText = (text: string | undefined): Buffer | null => (text ? Buffer.from(text) : null);
/** An empty key would send every such message to one partition, and have compaction keep only the last. */
const unlessEmpty = (bytes: Buffer | null | undefined): Buffer | null => (bytes?.length ? bytes : null);

export const BY_ROUTING_KEY: KeyRule = (routingKey) => unlessEmpty(routingKey);

const NAMED_RULES = new Map<string, KeyRule>([
  ['routing-key', BY_ROUTING_KEY],
  ['message-id', (_, { messageId }) => fromText(messageId)],
  ['correlation-id', (_, { correlationId }) => fromText(correlationId)],
  ['none', () => null],
]);

/** The rule that a value of `x-topic-key` names, or undefined if it names none. */
export function parseKeyRule(text: string): KeyRule | undefined {
  if (!text.startsWith(HEADER_RULE) || text === HEADER_RULE) return NAMED_RULES.get(text);
  const name = text.slice(HEADER_RULE.length);
  return (_, { headers }) => {
    const field = headers?.get(name);
    return unlessEmpty(field && headerValueOf(field));
  };
}
