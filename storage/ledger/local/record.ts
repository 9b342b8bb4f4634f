import { crc32c, crc32cOfRange } from '../../checksum/crc32c.ts';
import { joinCrc32c } from '../../checksum/join-crc32c.ts';
import { readUint32, readUint48, writeUint32, writeUint48 } from '../../integers.ts';
import type { LedgerId, TailChecksum } from '../ledger-store.ts';

/** checksum u32, payload length u32, kind u8, ledger id u48, entry number u48. */
export const RECORD_HEADER_BYTES = 21;

/** Leading parts join the header up to this size, since a copy costs less than a checksum call and a write vector. */
const MAX_HEAD_BYTES = 2048;

export const RecordKind = {
  Entry: 1,
  Delete: 2,
  /** The ledger id field holds the highest id that may have been handed out. */
  ReserveIds: 3,
} as const;

export interface RecordHeader {
  readonly kind: number;
  readonly ledgerId: LedgerId;
  readonly entry: number;
  /** Of the whole record, header included. */
  readonly bytes: number;
  readonly checksum: number;
}

export interface EncodedRecord extends RecordHeader {
  readonly parts: readonly Buffer[];
}

export function totalBytes(parts: readonly Buffer[]): number {
  let bytes = 0;
  for (const part of parts) bytes += part.length;
  return bytes;
}

export function encodeRecord(
  kind: number,
  ledgerId: LedgerId,
  entry: number,
  payload: readonly Buffer[],
  tail?: TailChecksum,
): EncodedRecord {
  const payloadBytes = totalBytes(payload);
  const bytes = RECORD_HEADER_BYTES + payloadBytes;
  let headBytes = RECORD_HEADER_BYTES;
  let copiedCount = 0;
  for (const part of payload) {
    if (headBytes + part.length > MAX_HEAD_BYTES) break;
    headBytes += part.length;
    copiedCount++;
  }
  const head = Buffer.allocUnsafe(headBytes);
  writeUint32(head, payloadBytes, 4);
  head[8] = kind;
  writeUint48(head, ledgerId, 9);
  writeUint48(head, entry, 15);
  for (let index = 0, position = RECORD_HEADER_BYTES; index < copiedCount; index++) {
    const part = payload[index] as Buffer;
    head.set(part, position);
    position += part.length;
  }
  const parts: Buffer[] = [head];
  let checksum = crc32cOfRange(head, 4, headBytes);
  for (let index = copiedCount; index < payload.length; index++) {
    const part = payload[index] as Buffer;
    if (part.length === 0) continue;
    checksum =
      tail && index === payload.length - 1
        ? joinCrc32c(crc32cOfRange(part, 0, part.length - tail.bytes, checksum), tail.checksum, tail.bytes)
        : crc32c(part, checksum);
    parts.push(part);
  }
  writeUint32(head, checksum, 0);
  return { kind, ledgerId, entry, bytes, checksum, parts };
}

/** Undefined unless a whole record with the right checksum starts at `position`. */
export function decodeRecord(source: Buffer, position: number): RecordHeader | undefined {
  if (position + RECORD_HEADER_BYTES > source.length) return undefined;
  const bytes = RECORD_HEADER_BYTES + readUint32(source, position + 4);
  if (position + bytes > source.length) return undefined;
  const checksum = readUint32(source, position);
  if (checksum !== crc32c(source.subarray(position + 4, position + bytes))) return undefined;
  return {
    kind: source[position + 8] as number,
    ledgerId: readUint48(source, position + 9),
    entry: readUint48(source, position + 15),
    bytes,
    checksum,
  };
}
