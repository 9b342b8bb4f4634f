import { type ByteArea, ByteSpan } from '../../../storage/byte-span.ts';
import { StorageError } from '../../../storage/errors.ts';
import { encodeNumbers, NumberReader } from '../../../storage/number-list.ts';
import {
  type NewRecord,
  type RecordHeader,
  SelfWritingRecord,
  type StoredRecord,
} from '../../../storage/records/record.ts';
import { RecordView } from '../../../storage/records/record-reader.ts';
import { varintBytes, writeVarint } from '../../../storage/records/varint.ts';
import type { PublishedMessage } from '../topics/topic-mapping.ts';
import { type ArrivedContent, type Content, SpannedContent } from '../wire/frames.ts';

/** The names are short because every record repeats them. */
const ADDRESS_HEADER = 'amqp.a';
const PROPERTIES_HEADER = 'amqp.p';
/** The record's `x-death` is the broker's own. The value is one byte: 1 if its `CC` header still routes it, else 0. */
const HAS_DIED_HEADER = 'amqp.d';
/** The routing keys of the `BCC` header, which no consumer may see, as a JSON array. */
const BLIND_KEYS_HEADER = 'amqp.b';
/** In a quorum queue's log of high priority: how many messages the other log had been given when this one came. */
const NORMAL_END_HEADER = 'amqp.n';
const NORMAL_END_HEADER_BYTES = Buffer.from(NORMAL_END_HEADER);
const ADDRESS_HEADER_BYTES = Buffer.from(ADDRESS_HEADER);
const PROPERTIES_HEADER_BYTES = Buffer.from(PROPERTIES_HEADER);
const NO_BYTES = Buffer.alloc(0);
const ADDRESS_NAME = ByteSpan.of(ADDRESS_HEADER_BYTES);
const PROPERTIES_NAME = ByteSpan.of(PROPERTIES_HEADER_BYTES);
const NULL_LENGTH = -1;
const HEADER_COUNT = 2;

export function toRecord(
  address: Buffer,
  properties: Buffer,
  body: Buffer | readonly Buffer[],
  nowMs: number,
): NewRecord {
  const headers = [
    { name: ADDRESS_HEADER, value: address },
    { name: PROPERTIES_HEADER, value: properties },
  ];
  return { timestampMs: nowMs, key: null, value: body, headers };
}

const fieldBytes = (length: number): number => varintBytes(length) + length;
/** The missing key, the number of headers, and their names. */
const FIXED_FIELD_BYTES = 2 + fieldBytes(ADDRESS_NAME.length) + fieldBytes(PROPERTIES_NAME.length);

function writeField(target: ByteArea, field: ByteSpan, position: number): number {
  return field.copyTo(target, writeVarint(target.bytes, field.length, position));
}

/** What `toRecord` would make of a client's message. It goes from the socket's chunk to a batch with no view made. */
export class PublishedRecord extends SelfWritingRecord {
  readonly timestampMs: number;
  readonly content: ArrivedContent;
  readonly fieldBytes: number;

  constructor(content: ArrivedContent, nowMs: number) {
    super();
    this.timestampMs = nowMs;
    this.content = content;
    const { addressSpan, propertySpan, bodyBytes } = content;
    this.fieldBytes =
      FIXED_FIELD_BYTES + fieldBytes(bodyBytes) + fieldBytes(addressSpan.length) + fieldBytes(propertySpan.length);
  }

  get key(): null {
    return null;
  }

  get value(): Buffer | readonly Buffer[] {
    const { body } = this.content;
    return body instanceof ByteSpan ? body.view() : body;
  }

  get headers(): readonly RecordHeader[] {
    return toRecord(this.content.addressSpan.view(), this.content.propertySpan.view(), NO_BYTES, 0).headers;
  }

  get valueBytes(): number {
    return this.content.bodyBytes;
  }

  writeFields(target: ByteArea, position: number): number {
    const { addressSpan, propertySpan, body, bodyBytes } = this.content;
    let next = writeVarint(target.bytes, bodyBytes, writeVarint(target.bytes, NULL_LENGTH, position));
    if (body instanceof ByteSpan) next = body.copyTo(target, next);
    else for (const part of body) next += part.copy(target.bytes, next);
    next = writeVarint(target.bytes, HEADER_COUNT, next);
    next = writeField(target, addressSpan, writeField(target, ADDRESS_NAME, next));
    return writeField(target, propertySpan, writeField(target, PROPERTIES_NAME, next));
  }
}

export function contentOf(record: StoredRecord): Content {
  if (record instanceof RecordView) {
    const content = record.withLeadingHeaders(ADDRESS_NAME, PROPERTIES_NAME, SpannedContent);
    if (content) return content;
  }
  const address = record.header(ADDRESS_HEADER_BYTES);
  const properties = record.header(PROPERTIES_HEADER_BYTES);
  if (!address || !properties) {
    throw new StorageError('CORRUPT', `the record at offset ${record.offset} of a queue is not an AMQP message`);
  }
  return { address, properties, body: record.value ?? NO_BYTES };
}

/** For a record that `toRecord` made. */
export function propertiesOf(record: NewRecord): Buffer {
  if (record instanceof PublishedRecord) return record.content.propertySpan.view();
  return record.headers[1]?.value ?? NO_BYTES;
}

/** For a record that `toRecord` made. The flags say which properties it has, and cost less to get than those. */
export function propertyFlagsOf(record: NewRecord): number {
  if (!(record instanceof PublishedRecord)) return propertiesOf(record).readUInt16BE(0);
  const { area, start } = record.content.propertySpan;
  return area.words.getUint16(start);
}

/** For a record that `toRecord` made. */
export function publishedMessageOf(record: NewRecord): PublishedMessage {
  const address =
    record instanceof PublishedRecord ? record.content.addressSpan.view() : (record.headers[0]?.value ?? NO_BYTES);
  return { address, properties: propertiesOf(record), body: record.value ?? NO_BYTES };
}

export function hasDied(record: NewRecord): boolean {
  return !(record instanceof PublishedRecord) && record.headers.some(({ name }) => name === HAS_DIED_HEADER);
}

/** A message with what the broker remembers of its way so far. */
export interface TravelledMessage {
  readonly content: Content;
  readonly hasDied: boolean;
  /** False once a dead-letter routing key has replaced its own keys. */
  readonly usesCopyKeys: boolean;
  readonly blindKeys: readonly string[];
}

export function travelledMessageOf({ headers, value }: Pick<NewRecord, 'headers' | 'value'>): TravelledMessage {
  const header = (wanted: string): Buffer | undefined =>
    headers.find(({ name }) => name === wanted)?.value ?? undefined;
  const [address, properties, blindKeys] = [ADDRESS_HEADER, PROPERTIES_HEADER, BLIND_KEYS_HEADER].map(header);
  if (!address || !properties) throw new StorageError('CORRUPT', 'a record of a queue is not an AMQP message');
  const body = value instanceof Uint8Array ? value : Buffer.concat(value ?? []);
  return {
    content: { address, properties, body },
    hasDied: header(HAS_DIED_HEADER) !== undefined,
    usesCopyKeys: header(HAS_DIED_HEADER)?.[0] !== 0,
    blindKeys: blindKeys ? (JSON.parse(blindKeys.toString()) as string[]) : [],
  };
}

function withHeader({ timestampMs, key, value, headers }: NewRecord, name: string, bytes: Buffer): NewRecord {
  return { timestampMs, key, value, headers: [...headers, { name, value: bytes }] };
}

export function withBlindKeys(record: NewRecord, keys: readonly string[]): NewRecord {
  return keys.length > 0 ? withHeader(record, BLIND_KEYS_HEADER, Buffer.from(JSON.stringify(keys))) : record;
}

export function asDeadLetter(record: NewRecord, usesCopyKeys: boolean): NewRecord {
  return withHeader(record, HAS_DIED_HEADER, Buffer.from([Number(usesCopyKeys)]));
}

export function withNormalEnd(record: NewRecord, offset: number): NewRecord {
  return withHeader(record, NORMAL_END_HEADER, encodeNumbers([offset]));
}

export function normalEndOf(record: StoredRecord): number {
  const stored = record.header(NORMAL_END_HEADER_BYTES);
  return stored ? new NumberReader(stored, "a message's place in its queue").next() : 0;
}

/** The time to live takes the place of the key, where its absence shows without a search of the headers. */
export function withTtl({ timestampMs, value, headers }: NewRecord, ttlMs: number): NewRecord {
  return { timestampMs, key: encodeNumbers([ttlMs]), value, headers };
}

export function deadlineOf(record: StoredRecord): number | undefined {
  const { key } = record;
  return key ? record.timestampMs + new NumberReader(key, "a message's time to live").next() : undefined;
}
