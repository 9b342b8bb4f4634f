import type { Disk } from '../disk/disk.ts';
import { checksumSeed, FILE_HEADER_BYTES, RECORDS_MAGIC } from '../ledger/local/file-header.ts';
import {
  decodeGroupBody,
  decodeGroupHeader,
  GROUP_HEADER_BYTES,
  GROUP_MARKER,
  type GroupHeader,
  isBefore,
  type JournalPoint,
} from '../ledger/local/group.ts';
import { RECORD_HEADER_BYTES } from '../ledger/local/record.ts';
import { FileWindow } from './file-window.ts';
import { salvageRecords } from './salvage.ts';
import { type RecordVisitor, readFileHeader, type StoreFile } from './store-files.ts';

const SEARCH_BYTES = 256 * 1024;
/** What a missing journal file may have held: its target size, and the one entry that took it past that. */
export const MAX_JOURNAL_FILE_BYTES = (64 + 128) * 1024 * 1024;
const TORN_TAIL = 'the journal ends with an unfinished write, which a crash leaves and the next start cuts off';

/** The first group header at or after `from`. */
async function nextGroup(file: FileWindow, from: number, seed: number): Promise<GroupHeader | undefined> {
  const here = decodeGroupHeader(await file.read(from, GROUP_HEADER_BYTES), from, seed);
  if (here) return here;
  for (let start = from; start < file.size; start += SEARCH_BYTES) {
    const chunk = await file.read(start, SEARCH_BYTES + GROUP_HEADER_BYTES);
    for (let at = chunk.indexOf(GROUP_MARKER); at >= 0; at = chunk.indexOf(GROUP_MARKER, at + 1)) {
      const header = decodeGroupHeader(chunk.subarray(at), start + at, seed);
      if (header) return header;
    }
  }
  return undefined;
}

/** The furthest point that the checkpoint or any group says was on disk. */
export async function findSyncedPoint(disk: Disk, storeId: number, files: readonly StoreFile[]): Promise<JournalPoint> {
  let synced = { generation: files[0]?.number ?? 0, position: FILE_HEADER_BYTES };
  for (const { path, number, size } of files) {
    if (size === undefined) continue;
    const seed = checksumSeed(storeId, number);
    await FileWindow.use(disk, path, async (file) => {
      for (let group = await nextGroup(file, 0, seed); group; ) {
        if (isBefore(synced, group.synced)) synced = group.synced;
        group = await nextGroup(file, group.position + GROUP_HEADER_BYTES, seed);
      }
    });
  }
  return synced;
}

/**
 * Reads one journal file as a start would, but goes on past damage. As there, what is wrong before the synced point is
 * damage, and anything later is a torn tail. Resolves to whether the journal goes on in the next file.
 */
export async function scanJournalFile(
  disk: Disk,
  { path, number: generation, size }: StoreFile,
  { storeId, synced }: { readonly storeId: number; readonly synced: JournalPoint },
  visitor: RecordVisitor,
): Promise<boolean> {
  const wasSynced = (position: number): boolean => isBefore({ generation, position }, synced);
  const isTorn = (position: number): boolean => {
    if (!wasSynced(position) && position < (size ?? 0)) visitor.noted(TORN_TAIL, position);
    return !wasSynced(position);
  };
  const loseRest = (position: number, problem: string): void => {
    const isOpenEnded = generation !== synced.generation || position === 0;
    const end = isOpenEnded ? MAX_JOURNAL_FILE_BYTES : synced.position;
    visitor.damaged(problem, position);
    visitor.lost({ file: path, position, bytes: Math.max(end - position, 0), isOpenEnded });
  };
  if (size === undefined) {
    if (wasSynced(0)) loseRest(0, 'the file is missing');
    return wasSynced(0);
  }

  return FileWindow.use(disk, path, async (file) => {
    const header = await readFileHeader(file, RECORDS_MAGIC);
    if (header?.generation !== generation || header.storeId !== storeId) {
      if (isTorn(0)) return false;
      visitor.damaged('the header is not that of this journal file', 0, FILE_HEADER_BYTES);
    }
    const seed = checksumSeed(storeId, generation);
    for (let position = FILE_HEADER_BYTES; ; ) {
      const group = await nextGroup(file, position, seed);
      if (group?.position !== position) {
        if (isTorn(position)) return false;
        const end = group?.position ?? file.size;
        if (end > position) visitor.damaged("a group's header fails its checksum", position, GROUP_HEADER_BYTES);
        const isWhole = await salvageRecords(file, position + GROUP_HEADER_BYTES, end, visitor, false);
        if (!group) {
          // With only its header damaged, this was the group that sealed the file.
          const isCut = generation === synced.generation ? end < synced.position : !isWhole || end <= position;
          if (isCut) loseRest(Math.max(end, position), 'the file ends before data that had been synced');
          return generation < synced.generation;
        }
        position = end;
      }
      const start = position + GROUP_HEADER_BYTES;
      const end = start + group.bodyBytes;
      if (!(await visitGroup(file, group, visitor))) {
        if (isTorn(position)) return false;
        await salvageGroup(file, start, end, visitor);
      }
      if (group.sealsFile) return true;
      position = end;
    }
  });
}

async function visitGroup(file: FileWindow, group: GroupHeader, visitor: RecordVisitor): Promise<boolean> {
  const start = group.position + GROUP_HEADER_BYTES;
  const body = await file.read(start, group.bodyBytes);
  const records = decodeGroupBody(body, group);
  let at = 0;
  for (const record of records ?? []) {
    visitor.record(record, body.subarray(at + RECORD_HEADER_BYTES, at + record.bytes), start + at, false);
    at += record.bytes;
  }
  return records !== undefined;
}

async function salvageGroup(file: FileWindow, start: number, end: number, visitor: RecordVisitor): Promise<void> {
  const presentEnd = Math.max(Math.min(end, file.size), start);
  const isWhole = await salvageRecords(file, start, presentEnd, visitor, false);
  // Sound records that are not this group's are those of the file's earlier use, showing through a lost write.
  const from = isWhole && presentEnd === end ? start : presentEnd;
  if (from < end || isWhole) visitor.lost({ file: file.path, position: from, bytes: end - from });
}
