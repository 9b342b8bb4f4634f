import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import type { MessagePage, MessageQuery, ShownMessage } from '../../../broker/operations/messages.ts';
import type { Operations } from '../../../broker/operations/operations.ts';
import type { NewMessage, Published } from '../../../broker/operations/publish-target.ts';
import type { WireBytes, WireMessage } from '../wire.ts';
import { fields, invalid } from './command.ts';
import { MAX_SHOWN_BYTES, MAX_SHOWN_MESSAGES } from './limits.ts';

const PAGE_MESSAGES = 1000;

export const Bytes = z
  .union(
    [z.string(), z.null(), z.strictObject({ encoding: z.literal('base64'), data: z.base64() })],
    'must be text, bytes or null',
  )
  .transform((given) => (typeof given === 'string' ? Buffer.from(given) : given && Buffer.from(given.data, 'base64')));

export const BODY = { value: Bytes.optional(), json: z.unknown().optional() };

/** A list of messages, in which text or bytes stand for a message that has nothing else. */
export function seedsOf<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>[]> {
  const isBare = (given: unknown): boolean => typeof given === 'string' || Object.hasOwn(Object(given), 'encoding');
  const hint = `a message has ${Object.keys(shape).join(', ')}; give an object as { json: ... }`;
  return z.array(z.preprocess((given) => (isBare(given) ? { value: given } : given), fields(shape, hint)));
}

export function valueIn({ value, json }: { value?: Buffer | null; json?: unknown }, index: number): Buffer | null {
  if ((value === undefined) === (json === undefined)) throw invalid(`messages[${index}]: give either value or json`);
  return value === undefined ? Buffer.from(JSON.stringify(json)) : value;
}

export async function publish(
  { targets }: Operations,
  to: { readonly kind: string; readonly scope: string; readonly name: string },
  messages: readonly NewMessage[],
): Promise<Published[]> {
  const target = await targets.get(to.kind);
  if (!target) throw new Error(`no protocol publishes to a ${to.kind}`);
  return target.publish('broker', to.scope, to.name, messages);
}

/** Every page, with whole values. */
export async function readAll(read: (query: MessageQuery) => Promise<MessagePage>): Promise<ShownMessage[]> {
  const messages: ShownMessage[] = [];
  let bytes = 0;
  let after: string | undefined;
  do {
    const page = await read({ after, limit: PAGE_MESSAGES, maxValueBytes: MAX_SHOWN_BYTES });
    messages.push(...page.messages);
    for (const { valueBytes } of page.messages) bytes += valueBytes;
    if (messages.length > MAX_SHOWN_MESSAGES || bytes > MAX_SHOWN_BYTES) {
      throw invalid(`it holds more than can be shown: ${MAX_SHOWN_MESSAGES} messages, or ${MAX_SHOWN_BYTES} bytes`);
    }
    after = page.next ?? undefined;
  } while (after !== undefined);
  return messages;
}

export function wireBytes(bytes: Buffer | null): WireBytes {
  if (bytes === null) return null;
  return isUtf8(bytes) ? bytes.toString() : { encoding: 'base64', data: bytes.toString('base64') };
}

export function wireMessage({ value, timestampMs }: ShownMessage): WireMessage {
  return { value: wireBytes(value), timestampMs };
}
