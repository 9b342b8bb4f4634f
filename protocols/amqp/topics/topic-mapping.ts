import { isUtf8 } from 'node:buffer';
import type { ParsedBatch, TopicRecord } from '../../../broker/topics/topic-subscriptions.ts';
import { ByteSpan } from '../../../storage/byte-span.ts';
import type { NewRecord, RecordHeader, StoredRecord } from '../../../storage/records/record.ts';
import { RecordView } from '../../../storage/records/record-reader.ts';
import type { ArrivedContent, Content } from '../wire/frames.ts';
import { decodeProperties, type Properties } from '../wire/properties.ts';
import { survivesAsHeaders } from './exactness.ts';
import { headersOf, typesOf } from './header-table.ts';
import { contentFromHeaders } from './record-to-content.ts';
import { EXCHANGE, ORIGINAL, PROPERTY_HEADERS, ROUTING_KEY, TYPES } from './reserved-headers.ts';
import { Seal } from './seal.ts';
import { BY_ROUTING_KEY, type KeyRule } from './topic-key.ts';
import { transcodeToContent } from './transcode-to-content.ts';
import { transcodeToHeaders } from './transcode-to-record.ts';
import { TranscodedRecord } from './transcoded-record.ts';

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

function keyOf({ addressSpan, propertySpan }: ArrivedContent, keyRule: KeyRule): ByteSpan | null {
  const { area, start, length } = addressSpan;
  const routingKey = new ByteSpan(area, start + 2 + area.words.getUint8(start), start + length);
  if (keyRule === BY_ROUTING_KEY) return routingKey.length > 0 ? routingKey : null;
  const key = keyRule(routingKey.view(), decodeProperties(propertySpan.view()));
  return key && ByteSpan.of(key);
}

/** What `TopicMapping.toRecord` would make, for an ordinary message that is still in its socket's chunks. */
export function transcodeToRecord(content: ArrivedContent, keyRule: KeyRule, nowMs: number): NewRecord | undefined {
  const headers = transcodeToHeaders(content.addressSpan, content.propertySpan);
  return headers && new TranscodedRecord(nowMs, keyOf(content, keyRule), content, headers);
}

function transcoded(record: StoredRecord): Content | undefined {
  return record instanceof RecordView ? transcodeToContent(record) : undefined;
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
    if (!record.batch.isShared) return transcoded(record) ?? this.#convertInFull(record);
    const contents = converted.get(record.batch) ?? new Map<number, Content>();
    if (contents.size === 0) converted.set(record.batch, contents);
    const known = contents.get(record.offset);
    if (known) return known;
    const content = this.convert(record);
    contents.set(record.offset, content);
    record.batch.charge(CONTENT_OVERHEAD_BYTES + content.address.length + content.properties.length);
    return content;
  }

  /** As `contentOf`, but anew. The result may be kept, so it is copied out of the transcoder's much larger slab. */
  convert(record: StoredRecord): Content {
    const content = transcoded(record);
    if (!content) return this.#convertInFull(record);
    return { address: Buffer.from(content.address), properties: Buffer.from(content.properties), body: content.body };
  }

  #convertInFull(record: StoredRecord): Content {
    const { timestampMs, key, value } = record;
    const sealed = record.header(ORIGINAL_BYTES);
    const original = sealed && value && this.#seal.open(sealed, value);
    return original || contentFromHeaders({ timestampMs, key, value, headers: record.headers() });
  }
}
