import { isUtf8 } from 'node:buffer';
import type { RecordHeader } from '../../../storage/records/record.ts';
import { MAX_TTL_MS, MIN_FRAME_BYTES } from '../limits.ts';
import { CONTENT_HEAD_BYTES, type Content, FRAME_OVERHEAD_BYTES } from '../wire/frames.ts';
import { encodeProperties, type Properties } from '../wire/properties.ts';
import { MAX_TIMESTAMP_SECONDS, untypedField } from './field-text.ts';
import { hasOverlongName, type MutableTable, namesTable, shrink, tableOf } from './header-table.ts';
import { NATIVE_DETAILS, type NativeDetails, readNativeDetails } from './native-details.ts';
import { EXCHANGE, ORIGINAL, PROPERTY_HEADERS, type PropertyName, ROUTING_KEY, TYPES } from './reserved-headers.ts';

/** For the headers that a queue adds to a delivery, such as `x-stream-offset`. */
const SPARE_BYTES = 512;
/** Properties cannot be split over frames, so they have to fit the smallest that a consumer may have asked for. */
export const MAX_PROPERTIES_BYTES = MIN_FRAME_BYTES - FRAME_OVERHEAD_BYTES - CONTENT_HEAD_BYTES - SPARE_BYTES;

/** Carries a key that cannot be a routing key. */
const RECORD_KEY = 'x-record-key';
/** Tells a tombstone from an empty body. */
const NULL_VALUE = 'x-null-value';
const PERSISTENT = 2;
const NO_BYTES = Buffer.alloc(0);
const PROPERTY_OF_HEADER = new Map(PROPERTY_HEADERS);

export interface PlainRecord {
  readonly timestampMs: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers: readonly RecordHeader[];
}

interface SortedHeaders {
  exchange?: Buffer;
  routingKey?: Buffer;
  types?: string;
  native?: NativeDetails;
  readonly properties: Properties;
  /** The application's own, and the reserved ones whose values are not valid. */
  readonly others: RecordHeader[];
}

const isShortString = (bytes: Buffer | null): bytes is Buffer =>
  bytes !== null && bytes.length <= 0xff && isUtf8(bytes);

const isWithin = (text: string, min: number, max: number): boolean =>
  /^\d+$/.test(text) && +text >= min && +text <= max;

/** Returns whether the text is valid for the property. No text is, for `user-id`. */
export function setProperty(properties: Properties, name: PropertyName, text: string): boolean {
  switch (name) {
    case 'userId':
      return false;
    case 'deliveryMode':
    case 'priority':
      if (name === 'priority' ? !isWithin(text, 0, 0xff) : !isWithin(text, 1, PERSISTENT)) return false;
      properties[name] = Number(text);
      return true;
    case 'timestamp':
      if (!isWithin(text, 0, Number(MAX_TIMESTAMP_SECONDS))) return false;
      properties.timestamp = BigInt(text);
      return true;
    default:
      if (name === 'expiration' && !isWithin(text, 0, MAX_TTL_MS)) return false;
      properties[name] = text;
      return true;
  }
}

/** Of a reserved header that is repeated the last valid one counts, as Kafka's clients read the last. */
function sortHeaders(headers: readonly RecordHeader[]): SortedHeaders {
  const sorted: SortedHeaders = { properties: {}, others: [] };
  for (const header of headers) {
    const { name, value } = header;
    const property = PROPERTY_OF_HEADER.get(name);
    if (property && isShortString(value) && setProperty(sorted.properties, property, value.toString())) continue;
    if (name === EXCHANGE && isShortString(value)) sorted.exchange = value;
    else if (name === ROUTING_KEY && isShortString(value)) sorted.routingKey = value;
    else if (name === TYPES) sorted.types = value?.toString('latin1');
    else if (name !== ORIGINAL) sorted.others.push(header);
  }
  const [first] = headers;
  if (first?.name === NATIVE_DETAILS && sorted.types === undefined) {
    sorted.others.shift();
    sorted.native = readNativeDetails(first.value ?? NO_BYTES);
  }
  return sorted;
}

function addressOf(exchange: Buffer, routingKey: Buffer): Buffer {
  const address = Buffer.allocUnsafe(2 + exchange.length + routingKey.length);
  address[0] = exchange.length;
  address.set(exchange, 1);
  address[1 + exchange.length] = routingKey.length;
  address.set(routingKey, 2 + exchange.length);
  return address;
}

function fillIn(properties: Properties, { timestampMs }: PlainRecord, native: NativeDetails | undefined): void {
  if (native?.producerName) properties.appId ??= native.producerName;
  properties.deliveryMode ??= PERSISTENT;
  const seconds = Math.floor((native?.eventTimeMs ?? timestampMs) / 1000);
  if (seconds >= 0 && seconds <= MAX_TIMESTAMP_SECONDS) properties.timestamp ??= BigInt(seconds);
}

function encodeWithin(properties: Properties, headers: MutableTable): Buffer {
  const whole = hasOverlongName(headers) ? undefined : encodeProperties({ ...properties, headers });
  if (whole && whole.length <= MAX_PROPERTIES_BYTES) return whole;
  shrink(headers, MAX_PROPERTIES_BYTES - encodeProperties(properties).length);
  return encodeProperties({ ...properties, headers });
}

/** Any record as a message that every AMQP client can decode. It trusts nothing, refuses nothing, and sets no `user-id`. */
export function contentFromHeaders(record: PlainRecord): Content {
  const { key, value } = record;
  const { exchange = NO_BYTES, routingKey, types, native, properties, others } = sortHeaders(record.headers);
  const headers = tableOf(others, types ?? '');
  const keyIsRoutingKey = isShortString(key) && (!routingKey || routingKey.equals(key));
  if (types === undefined) {
    fillIn(properties, record, native);
    if (key && !keyIsRoutingKey) headers.set(RECORD_KEY, untypedField(key));
  }
  if (!value) headers.set(NULL_VALUE, { type: 't', value: true });
  const hasTable = headers.size > 0 || namesTable(types ?? '');
  return {
    address: addressOf(exchange, routingKey ?? (keyIsRoutingKey ? key : NO_BYTES)),
    properties: hasTable ? encodeWithin(properties, headers) : encodeProperties(properties),
    body: value ?? NO_BYTES,
  };
}
