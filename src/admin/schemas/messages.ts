import { z } from 'zod';
import { DEFAULT_MESSAGES, DEFAULT_VALUE_BYTES, MAX_HEADERS, MAX_MESSAGES, MAX_SHOWN_BYTES } from '../limits.ts';
import { Count, Name, PlainJson, Time } from './common.ts';

export const Bytes = z
  .object({ encoding: z.enum(['utf8', 'base64']), data: z.string() })
  .meta({ id: 'Bytes', description: 'As text if they are UTF-8 with no control characters but white space' });

const GivenBytes = z
  .union(
    [
      z.string(),
      z.null(),
      z.discriminatedUnion('encoding', [
        z.strictObject({ encoding: z.literal('utf8'), data: z.string() }),
        z.strictObject({ encoding: z.literal('base64'), data: z.base64() }),
      ]),
    ],
    'must be a string, null, or { encoding, data }',
  )
  .meta({ id: 'GivenBytes', description: 'A string stands for its UTF-8' });

export const Message = z
  .object({
    id: z.string().describe('Opaque. Skip and replay take it.'),
    topic: z.string().optional().describe("Absent for a message in a queue's own log"),
    partition: Count.optional(),
    offset: Count,
    timestampMs: Time,
    key: Bytes.nullable().describe("An AMQP message's is its routing key"),
    value: Bytes.nullable(),
    valueBytes: Count.describe("The whole value's length"),
    isCut: z.boolean().describe('Whether `value` is only the start'),
    headers: z.array(z.object({ name: z.string(), value: Bytes.nullable() })),
    attributes: PlainJson.optional().describe("What only its protocol has, such as AMQP's exchange and properties"),
    isHeld: z.boolean().optional().describe('Whether a consumer has it now'),
    deadLetter: z.object({ queue: z.string(), reason: z.string(), count: z.number() }).optional(),
  })
  .meta({ id: 'Message' });

export const MessageQuery = z.strictObject({
  partition: Count.optional(),
  offset: Count.optional().describe('The first offset to look at'),
  timeMs: Count.optional().describe('The earliest time to look at'),
  key: z.string().optional().describe('The whole key, as text'),
  keyBase64: z.base64().optional().describe('In place of `key`'),
  text: z.string().optional().describe('Occurs in the key, the value or a header'),
  after: z.string().optional().describe('The `next` of an earlier page of the same query'),
  limit: z.int().min(1).max(MAX_MESSAGES).default(DEFAULT_MESSAGES),
  maxValueBytes: Count.max(MAX_SHOWN_BYTES)
    .default(DEFAULT_VALUE_BYTES)
    .describe(`Longer values are cut. \`limit\` is lowered until the two make at most ${MAX_SHOWN_BYTES} bytes.`),
});

export const MessagePage = z
  .object({
    messages: z.array(Message),
    scanned: Count.describe('How many messages were looked at'),
    next: z.string().nullable().describe('Null at the end. A search may give a short or empty page that has one.'),
  })
  .meta({ id: 'MessagePage' });

export const NewMessage = z
  .strictObject({
    key: GivenBytes.optional().describe('For an exchange, the routing key'),
    value: GivenBytes,
    headers: z
      .array(z.strictObject({ name: Name, value: GivenBytes }))
      .max(MAX_HEADERS)
      .optional(),
    partition: Count.optional(),
    timestampMs: Count.optional(),
    attributes: PlainJson.optional().describe('As a shown message has them'),
  })
  .meta({ id: 'NewMessage' });

export const Publication = z.strictObject({ messages: z.array(NewMessage).min(1).max(MAX_MESSAGES) });

export const Published = z.object({
  isStored: z.boolean().describe('False if an exchange had nowhere to route it'),
  partition: Count.optional(),
  offset: Count.optional(),
});

export const Purged = z.object({ purged: Count });
