import { readUint32, readUint48 } from '../integers.ts';
import { GROUP_HEADER_BYTES, GROUP_MARKER } from '../ledger/local/group.ts';
import { decodeRecord, RECORD_HEADER_BYTES, type RecordHeader, RecordKind } from '../ledger/local/record.ts';
import type { FileWindow } from './file-window.ts';
import type { Loss, RecordVisitor } from './store-files.ts';

const SEARCH_BYTES = 256 * 1024;
/** The largest entry, with room to spare. */
const MAX_RECORD_BYTES = 129 * 1024 * 1024;

/** The size that the header at `at` claims, if it looks like one. This keeps a search from computing many checksums. */
function claimedBytes(bytes: Buffer, at: number): number | undefined {
  if (at + RECORD_HEADER_BYTES > bytes.length) return undefined;
  const kind = bytes[at + 8] as number;
  if (kind < RecordKind.Entry || kind > RecordKind.ReserveIds) return undefined;
  if (bytes[at + 9] !== 0 || bytes[at + 15] !== 0 || bytes[at + 16] !== 0) return undefined;
  const size = RECORD_HEADER_BYTES + readUint32(bytes, at + 4);
  return size <= MAX_RECORD_BYTES ? size : undefined;
}

async function recordAt(file: FileWindow, position: number, end: number): Promise<RecordHeader | undefined> {
  const size = claimedBytes(await file.read(position, RECORD_HEADER_BYTES), 0);
  return size === undefined || position + size > end ? undefined : decodeRecord(await file.read(position, size), 0);
}

async function isGroupAt(file: FileWindow, position: number): Promise<boolean> {
  const bytes = await file.read(position, GROUP_HEADER_BYTES);
  if (bytes.length < GROUP_HEADER_BYTES) return false;
  return GROUP_MARKER.compare(bytes, 0, 4) === 0 && readUint32(bytes, 8) === position;
}

async function startsSomething(file: FileWindow, position: number, end: number): Promise<boolean> {
  if (position >= end) return position === end;
  return (await isGroupAt(file, position)) || (await recordAt(file, position, end)) !== undefined;
}

async function search(file: FileWindow, from: number, end: number): Promise<number> {
  for (let start = from; start < end; start += SEARCH_BYTES) {
    const chunk = await file.read(start, SEARCH_BYTES + RECORD_HEADER_BYTES);
    for (let at = 0; at < Math.min(SEARCH_BYTES, end - start); at++) {
      const isCandidate = claimedBytes(chunk, at) !== undefined || GROUP_MARKER[0] === chunk[at];
      if (isCandidate && (await startsSomething(file, start + at, end))) return start + at;
    }
  }
  return end;
}

/** The damaged record's own length is tried first: its payload may hold bytes that would pass for a record. */
async function measureLoss(file: FileWindow, position: number, end: number): Promise<Loss> {
  const header = await file.read(position, RECORD_HEADER_BYTES);
  const bytes = claimedBytes(header, 0);
  if (bytes === undefined || !(await startsSomething(file, position + bytes, end))) {
    return { file: file.path, position, bytes: (await search(file, position + 1, end)) - position };
  }
  const record = { ledgerId: readUint48(header, 9), entry: readUint48(header, 15), isCertain: false };
  const remains = await file.read(position + RECORD_HEADER_BYTES, bytes - RECORD_HEADER_BYTES);
  return { file: file.path, position, bytes, record, remains };
}

/** Reads records with no index, stepping over group headers and damage. Resolves to whether nothing was lost. */
export async function salvageRecords(
  file: FileWindow,
  start: number,
  end: number,
  visitor: Pick<RecordVisitor, 'record' | 'lost'>,
  mayBeDeleted: boolean,
): Promise<boolean> {
  let isWhole = true;
  for (let position = start; position < end; ) {
    const record = await recordAt(file, position, end);
    if (record) {
      const payload = await file.read(position + RECORD_HEADER_BYTES, record.bytes - RECORD_HEADER_BYTES);
      visitor.record(record, payload, position, mayBeDeleted);
      position += record.bytes;
    } else if (await isGroupAt(file, position)) {
      position += GROUP_HEADER_BYTES;
    } else {
      const loss = await measureLoss(file, position, end);
      visitor.lost(loss);
      position += loss.bytes;
      isWhole = false;
    }
  }
  return isWhole;
}
