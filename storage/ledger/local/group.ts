import { crc32c } from '../../checksum/crc32c.ts';
import { readUint32, readUint48, writeUint32, writeUint48 } from '../../integers.ts';
import { decodeRecord, type RecordHeader } from './record.ts';

/** marker, checksum u32, position u32, body length u32, digest u32, synced generation u48 and position u32, flags u8. */
export const GROUP_HEADER_BYTES = 31;

/** Lets recovery find the groups that follow a damaged one. */
export const GROUP_MARKER = Buffer.from('HRLG');

const SEALS_FILE = 1;

/** A place in the journal, which is one stream across its files. */
export interface JournalPoint {
  readonly generation: number;
  readonly position: number;
}

export function isBefore(a: JournalPoint, b: JournalPoint): boolean {
  return a.generation === b.generation ? a.position < b.position : a.generation < b.generation;
}

export interface GroupHeader {
  readonly position: number;
  readonly bodyBytes: number;
  readonly digest: number;
  /** Everything before this point was on disk before the group was written. */
  readonly synced: JournalPoint;
  /** The journal goes on in the next generation's file. */
  readonly sealsFile: boolean;
}

/**
 * A record's own checksum leaves out the generation, so that it can be copied as it is. The digest ties the records to
 * a header that includes it, which keeps a reused file's old records from passing under a new header.
 */
export function digestOf(records: readonly RecordHeader[]): number {
  if (records.length === 0) return 0;
  const checksums = Buffer.allocUnsafe(4 * records.length);
  for (const [index, record] of records.entries()) writeUint32(checksums, record.checksum, 4 * index);
  return crc32c(checksums);
}

export function encodeGroupHeader(header: GroupHeader, seed: number): Buffer {
  const bytes = Buffer.allocUnsafe(GROUP_HEADER_BYTES);
  GROUP_MARKER.copy(bytes);
  writeUint32(bytes, header.position, 8);
  writeUint32(bytes, header.bodyBytes, 12);
  writeUint32(bytes, header.digest, 16);
  writeUint48(bytes, header.synced.generation, 20);
  writeUint32(bytes, header.synced.position, 26);
  bytes.writeUInt8(header.sealsFile ? SEALS_FILE : 0, 30);
  writeUint32(bytes, crc32c(bytes.subarray(8), seed), 4);
  return bytes;
}

/** Undefined unless `bytes` starts with a header that was written at `position` of the file that has this seed. */
export function decodeGroupHeader(bytes: Buffer, position: number, seed: number): GroupHeader | undefined {
  if (bytes.length < GROUP_HEADER_BYTES || GROUP_MARKER.compare(bytes, 0, 4) !== 0) return undefined;
  if (readUint32(bytes, 8) !== position) return undefined;
  if (readUint32(bytes, 4) !== crc32c(bytes.subarray(8, GROUP_HEADER_BYTES), seed)) return undefined;
  return {
    position,
    bodyBytes: readUint32(bytes, 12),
    digest: readUint32(bytes, 16),
    synced: { generation: readUint48(bytes, 20), position: readUint32(bytes, 26) },
    sealsFile: bytes.readUInt8(30) === SEALS_FILE,
  };
}

/** All of a group's records, or undefined if any is damaged. */
export function decodeGroupBody(body: Buffer, header: GroupHeader): RecordHeader[] | undefined {
  const records: RecordHeader[] = [];
  for (let position = 0; position < header.bodyBytes; ) {
    const record = decodeRecord(body, position);
    if (record === undefined) return undefined;
    records.push(record);
    position += record.bytes;
  }
  return digestOf(records) === header.digest ? records : undefined;
}
