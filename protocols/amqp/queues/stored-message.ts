import { StorageError } from '../../../storage/errors.ts';
import type { NewRecord, StoredRecord } from '../../../storage/records/record.ts';
import type { Content } from '../wire/frames.ts';

/** The names are short because every record repeats them. */
const ADDRESS_HEADER = 'amqp.a';
const PROPERTIES_HEADER = 'amqp.p';
const ADDRESS_HEADER_BYTES = Buffer.from(ADDRESS_HEADER);
const PROPERTIES_HEADER_BYTES = Buffer.from(PROPERTIES_HEADER);
const NO_BYTES = Buffer.alloc(0);

export function toRecord(address: Buffer, properties: Buffer, body: Buffer | Buffer[], nowMs: number): NewRecord {
  const headers = [
    { name: ADDRESS_HEADER, value: address },
    { name: PROPERTIES_HEADER, value: properties },
  ];
  return { timestampMs: nowMs, key: null, value: body, headers };
}

export function contentOf(record: StoredRecord): Content {
  const address = record.header(ADDRESS_HEADER_BYTES);
  const properties = record.header(PROPERTIES_HEADER_BYTES);
  if (!address || !properties) {
    throw new StorageError('CORRUPT', `the record at offset ${record.offset} of a queue is not an AMQP message`);
  }
  return { address, properties, body: record.value ?? NO_BYTES };
}
