// An entry as bookies store it: a header, the CRC-32C of the header and the payload, and the payload.
import { createRequire } from 'node:module';
import { crc32cOfRange } from '../../../checksum/crc32c.ts';
import { joinCrc32c } from '../../../checksum/join-crc32c.ts';
import { readUint32, writeUint32 } from '../../../integers.ts';
import type { LedgerId, TailChecksum } from '../../ledger-store.ts';
import { readInt64, writeInt64 } from './int64.ts';

const { Parser } = createRequire(import.meta.url)('binary-parser') as typeof import('binary-parser', { with: {
  'resolution-mode': 'require',
}});

const DIGEST_AT = 32;
export const ENTRY_HEADER_BYTES = 36;
/** The last entry of an empty ledger. */
export const NO_ENTRY = -1;

export interface EntryHeader {
  readonly ledgerId: LedgerId;
  readonly entryId: number;
  /** The last entry that the writer had acknowledged when it sent this one. */
  readonly lastConfirmed: number;
  /** The payloads of the ledger up to and including this entry. */
  readonly ledgerBytes: number;
}

const asNumber = { formatter: Number };
const headerParser = new Parser()
  .int64be('ledgerId', asNumber)
  .int64be('entryId', asNumber)
  .int64be('lastConfirmed', asNumber)
  .int64be('ledgerBytes', asNumber);

function digestOf(entry: Buffer, tail?: TailChecksum): number {
  const untilTail = entry.length - (tail?.bytes ?? 0);
  const digest = crc32cOfRange(entry, ENTRY_HEADER_BYTES, untilTail, crc32cOfRange(entry, 0, DIGEST_AT));
  return tail ? joinCrc32c(digest, tail.checksum, tail.bytes) : digest;
}

/** `entry` is exactly as long as the header and the parts. */
export function writeEntry(entry: Buffer, header: EntryHeader, parts: readonly Buffer[], tail?: TailChecksum): void {
  writeInt64(entry, header.ledgerId, 0);
  writeInt64(entry, header.entryId, 8);
  writeInt64(entry, header.lastConfirmed, 16);
  writeInt64(entry, header.ledgerBytes, 24);
  let position = ENTRY_HEADER_BYTES;
  for (const part of parts) {
    entry.set(part, position);
    position += part.length;
  }
  writeUint32(entry, digestOf(entry, tail), DIGEST_AT);
}

/** Whether these bytes are an undamaged entry of that ledger, with that id if one is given. */
export function isIntact(entry: Buffer, ledgerId: LedgerId, entryId?: number): boolean {
  return (
    entry.length >= ENTRY_HEADER_BYTES &&
    readInt64(entry, 0) === ledgerId &&
    (entryId === undefined || readInt64(entry, 8) === entryId) &&
    readUint32(entry, DIGEST_AT) === digestOf(entry)
  );
}

/** Only for an entry that `isIntact`. */
export function headerOf(entry: Buffer): EntryHeader {
  return headerParser.parse(entry);
}

export function payloadOf(entry: Buffer): Buffer {
  return entry.subarray(ENTRY_HEADER_BYTES);
}
