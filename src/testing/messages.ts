import { isDate } from 'node:util/types';
import type { ExchangeSeed, Message, QueueMessage, TopicMessage } from './types.ts';
import type { WireBytes, WireMessage } from './wire.ts';

type Own<Shown> = Omit<Shown, keyof Message>;

export type WireTopicMessage = WireMessage &
  Omit<Own<TopicMessage>, 'key' | 'headers'> & { readonly key: WireBytes; readonly headers: Record<string, WireBytes> };
export type WireQueueMessage = WireMessage & Own<QueueMessage>;

function textOrBytes(wire: WireBytes): string | Buffer | null {
  return typeof wire === 'string' || wire === null ? wire : Buffer.from(wire.data, 'base64');
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function mapValues<From, To>(table: Readonly<Record<string, From>>, map: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(table).map(([name, value]) => [name, map(value)]));
}

function bodyOf<Json>(wire: WireMessage): Message<Json> {
  const given = textOrBytes(wire.value);
  const text = given?.toString() ?? '';
  const value = typeof given === 'string' ? Buffer.from(given) : given;
  return { value, text, json: jsonIn(text) as Json, timestampMs: wire.timestampMs };
}

export function topicMessage<Json>(wire: WireTopicMessage): TopicMessage<Json> {
  return { ...wire, ...bodyOf<Json>(wire), key: textOrBytes(wire.key), headers: mapValues(wire.headers, textOrBytes) };
}

/** In an AMQP table, bytes travel as `{ "!": "bytes", "value": BASE64 }`. */
function mapLeaves(field: unknown, map: (field: object) => unknown): unknown {
  if (typeof field !== 'object' || field === null) return field;
  if (Array.isArray(field)) return field.map((each) => mapLeaves(each, map));
  return map(field) ?? mapValues(field as Record<string, unknown>, (each) => mapLeaves(each, map));
}

export function queueMessage<Json>(wire: WireQueueMessage): QueueMessage<Json> {
  const headers = mapLeaves(wire.headers, (field) =>
    '!' in field && field['!'] === 'bytes' && 'value' in field ? Buffer.from(String(field.value), 'base64') : undefined,
  );
  return { ...wire, ...bodyOf<Json>(wire), headers: headers as QueueMessage['headers'] };
}

/** Anything but a list of seeds is left as it is, for the broker to refuse. */
export function amqpSeeds(seeds: readonly ExchangeSeed[]): unknown {
  if (!Array.isArray(seeds)) return seeds;
  const typed = (field: object): unknown => {
    if (ArrayBuffer.isView(field)) return { '!': 'bytes', value: Buffer.from(field as Uint8Array).toString('base64') };
    return isDate(field) ? { '!': 'timestamp', value: Math.floor(field.getTime() / 1000) } : undefined;
  };
  return seeds.map((seed) => (seed?.headers ? { ...seed, headers: mapLeaves(seed.headers, typed) } : seed));
}
