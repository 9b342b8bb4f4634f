/**
 * The keys and values in the database. A key's first byte gives its kind:
 *
 *   f                     the format version, as decimal text
 *   k PARENT 0x00 NAME    an entry: u32 CRC-32C of the rest, u48 version, the value
 *   e KEY                 marks KEY as ephemeral, so that start-up finds those without a scan
 *
 * The zero byte puts a parent's children side by side, so one seek lists them and meets no grandchild.
 */
import { crc32c } from '../../checksum/crc32c.ts';
import { DAMAGE_REMEDY, StorageError } from '../../errors.ts';
import { type Change, parentOf } from '../changes.ts';
import type { MetadataEntry } from '../metadata-store.ts';

export const FORMAT_VERSION = 1;
export const FORMAT_KEY = Buffer.from('f');

const EntryField = { checksum: 0, version: 4, value: 10 } as const;
const VERSION_BYTES = 6;

export interface KeyRange {
  readonly start: Buffer;
  readonly end: Buffer;
}

export function entryKey(key: string): Buffer {
  return Buffer.from(`k${parentOf(key)}\0${key.slice(key.lastIndexOf('/') + 1)}`, 'latin1');
}

/** With `afterKey`, only the children that sort after that one. */
export function childrenRange(parent: string, afterKey?: string): KeyRange {
  const start = afterKey === undefined ? `k${parent}\0` : `${entryKey(afterKey).toString('latin1')}\0`;
  return { start: Buffer.from(start, 'latin1'), end: Buffer.from(`k${parent}\x01`, 'latin1') };
}

export function keyOfEntry(stored: Buffer): string {
  return stored[1] === 0 ? stored.toString('latin1', 2) : stored.toString('latin1', 1).replace('\0', '/');
}

export function markKey(key: string): Buffer {
  return Buffer.from(`e${key}`, 'latin1');
}

export function marksRange(): KeyRange {
  return { start: Buffer.from('e'), end: FORMAT_KEY };
}

export function keyOfMark(stored: Buffer): string {
  return stored.toString('latin1', 1);
}

export function encodeEntry({ value, version }: NonNullable<Change>): Buffer {
  const bytes = Buffer.allocUnsafe(EntryField.value + value.length);
  bytes.writeUIntBE(version, EntryField.version, VERSION_BYTES);
  bytes.set(value, EntryField.value);
  bytes.writeUInt32BE(crc32c(bytes.subarray(EntryField.version)), EntryField.checksum);
  return bytes;
}

/** LMDB keeps no checksums of its own. */
export function decodeEntry(key: string, bytes: Buffer, directory: string): MetadataEntry {
  const whole = bytes.length >= EntryField.value;
  if (!whole || bytes.readUInt32BE(EntryField.checksum) !== crc32c(bytes.subarray(EntryField.version))) {
    throw new StorageError('CORRUPT', `the metadata key ${key} in ${directory} fails its checksum. ${DAMAGE_REMEDY}`);
  }
  return {
    key,
    value: bytes.subarray(EntryField.value),
    version: bytes.readUIntBE(EntryField.version, VERSION_BYTES),
  };
}
