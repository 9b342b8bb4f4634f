import { isUtf8 } from 'node:buffer';
import type { StoredRecord } from '../../../storage/records/record.ts';
import { type BatchedMessage, type Content, encodeContent, packBatch } from '../wire/frames.ts';
import type { MessageMetadata, Property, SingleMessageMetadata } from '../wire/structures.ts';
import { DETAILS_HEADER, type Details, readDetails } from './details.ts';

const DETAILS_NAME = Buffer.from(DETAILS_HEADER);
const EMPTY = Buffer.alloc(0);
/** Stands in for records that another protocol wrote. Their sequence id is their offset. */
const FOREIGN_PRODUCER = 'headrace';

/** A record of any protocol, as a native consumer gets it. */
export interface NativeRecord {
  readonly record: StoredRecord;
  /** Undefined if another protocol wrote it. `deliverAtTime`, `chunk`, `batchIndex` and `batch.size` steer dispatch. */
  readonly details: Details | undefined;
}

/** `origin` comes from `originOf`. */
export function describeRecord(record: StoredRecord, origin: number): NativeRecord {
  return { record, details: readDetails(record.header(DETAILS_NAME), origin) };
}

/** What Key_Shared hashes, or undefined if the message has no key. */
export function dispatchKeyOf({ record, details }: NativeRecord): Buffer | undefined {
  return details?.orderingKey ?? record.key ?? undefined;
}

/** Whether these are all the records of one native SEND, in order. Compaction may have removed some. */
export function isWholeBatch(records: readonly NativeRecord[]): boolean {
  const first = records[0];
  if (first?.details?.batch?.size !== records.length) return false;
  return records.every(
    ({ record, details }, index) => details?.batchIndex === index && record.offset === first.record.offset + index,
  );
}

const toBase64 = (bytes: Buffer): Buffer => Buffer.from(bytes.toString('base64'), 'latin1');

function propertiesOf({ record, details }: NativeRecord): Property[] {
  const headers = record.headers();
  if (details) return headers.slice(1).map(({ name, value }) => ({ name, value: value ?? EMPTY }));
  // Clients hold properties as a map of text.
  const latest = new Map(headers.map(({ name, value }) => [name, value ?? EMPTY]));
  latest.delete(DETAILS_HEADER);
  return Array.from(latest, ([name, value]) => ({ name, value: isUtf8(value) ? value : toBase64(value) }));
}

function singleOf(native: NativeRecord): BatchedMessage {
  const { record, details } = native;
  const { key, value } = record;
  const isBase64 = key !== null && (details ? details.keyWasBase64 === true : !isUtf8(key));
  const metadata: SingleMessageMetadata = {
    properties: propertiesOf(native),
    partitionKey: details?.keyText ?? (isBase64 ? toBase64(key) : (key ?? undefined)),
    payloadSize: value?.length ?? 0,
    eventTime: details?.eventTime,
    partitionKeyIsBase64: isBase64 || undefined,
    orderingKey: details?.orderingKey,
    sequenceId: details ? details.sequenceId : BigInt(record.offset),
    nullValue: value === null || undefined,
    nullPartitionKey: details?.nullPartitionKey,
  };
  return { metadata, payload: value ?? EMPTY };
}

function outerOf({ record, details }: NativeRecord): MessageMetadata {
  return {
    producerName: details?.producerName ?? FOREIGN_PRODUCER,
    sequenceId: details?.sequenceId ?? details?.batch?.sequenceId ?? BigInt(record.offset),
    publishTime: details?.publishTime ?? Math.max(record.timestampMs, 0),
    schemaVersion: details?.schemaVersion,
    deliverAtTime: details?.deliverAtTime,
    replicatedFrom: details?.replicatedFrom,
    replicateTo: details?.replicateTo,
  };
}

/** The content of a MESSAGE that holds these records as a batch. It does not depend on the consumer, so it can be shared. */
export function batchContent(records: readonly NativeRecord[]): Buffer {
  const first = records[0];
  if (!first) throw new RangeError('a batch needs at least one record');
  const payload = packBatch(records.map(singleOf));
  const sent = isWholeBatch(records) ? first.details?.batch : undefined;
  return encodeContent(
    { ...outerOf(first), ...sent, numMessagesInBatch: records.length, uncompressedSize: payload.length },
    payload,
  );
}

/** The content of a MESSAGE that holds one record. */
export function recordContent(native: NativeRecord): Buffer {
  const { metadata, payload } = loneMessageOf(native);
  const isBare = payload.length === 0 && !metadata.nullValue && !metadata.properties?.length && !native.details?.chunk;
  // Go's client discards such a message as corrupt, unless it is in a batch.
  return isBare ? batchContent([native]) : encodeContent(metadata, payload);
}

/** The record as a message that is in no batch. */
export function loneMessageOf(native: NativeRecord): Content {
  const { metadata: single, payload } = singleOf(native);
  const chunk = native.details?.chunk;
  const outer = outerOf(native);
  const metadata: MessageMetadata = {
    ...outer,
    ...single,
    sequenceId: outer.sequenceId,
    compression: chunk?.compression,
    uncompressedSize: chunk ? chunk.uncompressedSize : payload.length,
    uuid: chunk?.uuid,
    numChunks: chunk?.count,
    totalChunkedSize: chunk?.totalBytes,
    chunkId: chunk?.id,
  };
  return { metadata, payload };
}
