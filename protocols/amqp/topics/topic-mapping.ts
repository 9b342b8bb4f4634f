import { isUtf8 } from 'node:buffer';
import type { ParsedBatch, TopicRecord } from '../../../broker/topics/topic-subscriptions.ts';
import type { NewRecord, RecordHeader, StoredRecord } from '../../../storage/records/record.ts';
import type { Content } from '../wire/frames.ts';
import { decodeProperties, type Properties } from '../wire/properties.ts';
import { survivesAsHeaders } from './exactness.ts';
import { headersOf, typesOf } from './header-table.ts';
import { contentFromHeaders } from './record-to-content.ts';
import { EXCHANGE, ORIGINAL, PROPERTY_HEADERS, ROUTING_KEY, TYPES } from './reserved-headers.ts';
import { Seal } from './seal.ts';
import type { KeyRule } from './topic-key.ts';

const ORIGINAL_BYTES = Buffer.from(ORIGINAL);
/** Roughly what a converted message takes beyond its bytes: an object, its buffers and its entry in a map. */
const CONTENT_OVERHEAD_BYTES = 320;

/** A message whose properties have passed `checkProperties`, and whose `user-id` is its publisher's. */
export interface PublishedMessage extends Omit<Content, 'body'> {
  readonly body: Buffer | readonly Buffer[];
}

/** For all mappings, since a batch belongs to one topic. It lives as long as the parsed batch does. */
const converted = new WeakMap<ParsedBatch, Map<number, Content>>();

function describe(exchange: Buffer, routingKey: Buffer, properties: Properties): RecordHeader[] {
  const headers = headersOf(properties.headers);
  headers.push({ name: EXCHANGE, value: exchange }, { name: ROUTING_KEY, value: routingKey });
  for (const [name, property] of PROPERTY_HEADERS) {
    const value = properties[property];
    if (value !== undefined) headers.push({ name, value: Buffer.from(String(value)) });
  }
  headers.push({ name: TYPES, value: Buffer.from(typesOf(properties.headers)) });
  return headers;
}

/** Converts between AMQP messages and the records of one topic. It does no I/O. */
export class TopicMapping {
  readonly #seal: Seal;

  /** `secret` is from `loadSealSecret`. */
  constructor(secret: Buffer, topicId: string) {
    this.#seal = new Seal(secret, topicId);
  }

  /** The record is stamped `nowMs`, so that a publisher's clock cannot have retention delete it early. */
  toRecord({ address, properties, body }: PublishedMessage, keyRule: KeyRule, nowMs: number): NewRecord {
    const exchangeEnd = 1 + address.readUInt8(0);
    const exchange = address.subarray(1, exchangeEnd);
    const routingKey = address.subarray(exchangeEnd + 1);
    const decoded = decodeProperties(properties);
    const headers = describe(exchange, routingKey, decoded);
    const key = keyRule(routingKey, decoded);
    if (!isUtf8(exchange) || !isUtf8(routingKey) || !survivesAsHeaders(properties, decoded)) {
      headers.push({ name: ORIGINAL, value: this.#seal.close(address, properties, [body].flat()) });
    }
    return { timestampMs: nowMs, key, value: body, headers };
  }

  /** Any record of the topic, whoever wrote it. Readers of one batch share the result, and must not change it. */
  contentOf(record: TopicRecord): Content {
    const contents = converted.get(record.batch) ?? new Map<number, Content>();
    if (contents.size === 0) converted.set(record.batch, contents);
    const known = contents.get(record.offset);
    if (known) return known;
    const content = this.convert(record);
    contents.set(record.offset, content);
    record.batch.charge(CONTENT_OVERHEAD_BYTES + content.address.length + content.properties.length);
    return content;
  }

  /** As `contentOf`, for a record that is not shared. */
  convert(record: StoredRecord): Content {
    const { timestampMs, key, value } = record;
    const sealed = record.header(ORIGINAL_BYTES);
    const original = sealed && value && this.#seal.open(sealed, value);
    return original || contentFromHeaders({ timestampMs, key, value, headers: record.headers() });
  }
}
