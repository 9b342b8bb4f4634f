import { isUtf8 } from 'node:buffer';
import type { JsonObject } from '../../json.ts';
import { MAX_FRAME_BYTES } from '../limits.ts';
import type { QueuedMessage } from '../queues/queue-contents.ts';
import type { Content } from '../wire/frames.ts';
import { decodeProperties, encodeProperties, type Properties } from '../wire/properties.ts';
import { Reader } from '../wire/reader.ts';
import { badRequest } from './errors.ts';
import { integerToJson, tableToJson } from './field-json.ts';
import { Fields } from './fields.ts';

export const TEXT_PROPERTIES = {
  content_type: 'contentType',
  content_encoding: 'contentEncoding',
  correlation_id: 'correlationId',
  reply_to: 'replyTo',
  expiration: 'expiration',
  message_id: 'messageId',
  type: 'type',
  user_id: 'userId',
  app_id: 'appId',
  cluster_id: 'clusterId',
} as const;

/** Properties travel in one frame, behind its header, the class, the weight and the body's size, and before its end. */
const MAX_PROPERTIES_BYTES = MAX_FRAME_BYTES - 20;
export const OCTET = { min: 0, max: 255 };

function propertiesFromJson(fields: Fields): Buffer {
  const properties: Properties = {};
  for (const [key, name] of Object.entries(TEXT_PROPERTIES)) if (fields.has(key)) properties[name] = fields.name(key);
  if (fields.has('headers')) properties.headers = fields.table('headers');
  if (fields.has('delivery_mode')) properties.deliveryMode = fields.integer('delivery_mode', OCTET);
  if (fields.has('priority')) properties.priority = fields.integer('priority', OCTET);
  if (fields.has('timestamp')) properties.timestamp = BigInt(fields.integer('timestamp', { min: 0 }));
  return encodeInOneFrame(properties);
}

export function encodeInOneFrame(properties: Properties): Buffer {
  const bytes = encodeProperties(properties);
  if (bytes.length > MAX_PROPERTIES_BYTES) throw badRequest(`the properties exceed ${MAX_PROPERTIES_BYTES} bytes`);
  return bytes;
}

function bodyFromJson(fields: Fields, maxBytes: number): Buffer {
  const [payload, encoding] = [fields.text('payload'), fields.text('payload_encoding')];
  if (encoding !== 'string' && encoding !== 'base64') throw badRequest('payload_encoding must be string or base64');
  // Node's decoder passes over what is not base64, which would store something else than was meant.
  if (encoding === 'base64' && /[^A-Za-z0-9+/=\s]|=\s*[^=\s]/.test(payload)) throw badRequest('payload is not base64');
  const body = Buffer.from(payload, encoding === 'string' ? 'utf8' : 'base64');
  if (body.length > maxBytes) throw badRequest(`the payload is larger than ${maxBytes} bytes`);
  return body;
}

export function addressOf(exchange: string, routingKey: Buffer): Buffer {
  return Buffer.concat([Buffer.from(exchange), routingKey].flatMap((name) => [Buffer.of(name.length), name]));
}

export function contentFromJson(exchange: string, fields: Fields, maxBodyBytes: number): Content {
  fields.require('routing_key', 'properties', 'payload', 'payload_encoding');

  return {
    address: addressOf(exchange, Buffer.from(fields.name('routing_key'))),
    properties: propertiesFromJson(new Fields(fields.object('properties'))),
    body: bodyFromJson(fields, maxBodyBytes),
  };
}

function propertiesToJson(bytes: Buffer): JsonObject | [] {
  const properties = decodeProperties(bytes);
  const { headers, deliveryMode, priority, timestamp } = properties;
  const entries = Object.entries({
    ...Object.fromEntries(Object.entries(TEXT_PROPERTIES).map(([key, name]) => [key, properties[name]])),
    headers: headers && tableToJson(headers),
    delivery_mode: deliveryMode,
    priority,
    timestamp: timestamp === undefined ? undefined : integerToJson(timestamp),
  }).filter(([, value]) => value !== undefined);
  // RabbitMQ writes no properties as an empty list.
  return entries.length > 0 ? Object.fromEntries(entries) : [];
}

export interface PayloadFormat {
  readonly alwaysBase64: boolean;
  readonly maxBytes: number;
}

export function messageToJson(
  { content, redelivered }: QueuedMessage,
  left: number,
  format: PayloadFormat,
): JsonObject {
  const address = new Reader(content.address);
  const payload = content.body.subarray(0, format.maxBytes);
  const isText = !format.alwaysBase64 && isUtf8(payload);
  return {
    payload_bytes: content.body.length,
    redelivered,
    exchange: address.looseShortString(),
    routing_key: address.looseShortString(),
    message_count: left,
    properties: propertiesToJson(content.properties),
    payload: payload.toString(isText ? 'utf8' : 'base64'),
    payload_encoding: isText ? 'string' : 'base64',
  };
}
