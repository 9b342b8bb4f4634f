import { FILE_HEADER_BYTES } from './file-header.ts';
import { RUN_ROW_BYTES, SLOT_ROW_BYTES } from './file-index.ts';
import type { JournalFile } from './journal-file.ts';
import type { LedgerFile } from './ledger-file.ts';
import { RECORD_HEADER_BYTES } from './record.ts';
import type { Tuning } from './settings.ts';

/** A file is rewritten once this share of it is waste: under load at most 1 byte is copied for each byte won. */
const BUSY_WASTE_SHARE = 1 / 2;
/** With the disk to spare, at most 7 bytes. */
const QUIET_WASTE_SHARE = 1 / 8;

/** A file below this share of the full size is merged with its neighbours, so that files do not pile up. */
const SMALL_FILE_SHARE = 1 / 16;
const MIN_MERGED_FILES = 4;
const MAX_MERGED_FILES = 16;

function isSparse(wastedBytes: number, liveBytes: number, quiet: boolean): boolean {
  return wastedBytes >= (wastedBytes + liveBytes) * (quiet ? QUIET_WASTE_SHARE : BUSY_WASTE_SHARE);
}

/** Whether the journal file in use should be sealed now, to win back its space. */
export function shouldSealEarly(file: JournalFile, quiet: boolean, tuning: Tuning): boolean {
  if (quiet && file.reused) return true;
  return file.deletedBytes >= tuning.minReclaimBytes && isSparse(file.deletedBytes, file.liveBytes, quiet);
}

/** About what a copy takes, with its index. No more records can be live than fit in `liveBytes`. */
export function bytesToCopy(liveBytes: number, runCount: number, slotCount: number): number {
  const most = Math.floor(liveBytes / RECORD_HEADER_BYTES);
  const indexBytes = Math.min(runCount, most) * RUN_ROW_BYTES + Math.min(slotCount, most) * SLOT_ROW_BYTES;
  return FILE_HEADER_BYTES + liveBytes + indexBytes;
}

/** Copying pays only if it drops much, or brings together small entries that a reader would fetch one by one. */
export function shouldAdopt(file: JournalFile, quiet: boolean, tuning: Tuning): boolean {
  const stretchBytes = (file.liveBytes + file.deletedBytes) / file.stretchCount;
  const wastedBytes = file.end - FILE_HEADER_BYTES - file.liveBytes;
  return stretchBytes >= tuning.adoptStretchBytes && !isSparse(wastedBytes, file.liveBytes, quiet);
}

const copyBytesOf = ({ summary }: LedgerFile): number =>
  bytesToCopy(summary.liveBytes, summary.runCount, summary.slotCount);

/**
 * The neighbouring files to rewrite as one of at most `roomBytes`, or none. Only neighbours, since that keeps each
 * ledger's runs in order.
 */
export function chooseRewrite(
  files: readonly LedgerFile[],
  quiet: boolean,
  tuning: Tuning,
  roomBytes: number,
): LedgerFile[] {
  const sparse = ({ summary }: LedgerFile): boolean =>
    isSparse(summary.dataEnd - FILE_HEADER_BYTES - summary.liveBytes, summary.liveBytes, quiet);
  const small = ({ summary }: LedgerFile): boolean => summary.liveBytes < tuning.fileBytes * SMALL_FILE_SHARE;

  const firstSparse = files.findIndex((file) => !file.damaged && sparse(file) && copyBytesOf(file) <= roomBytes);
  if (firstSparse >= 0) return neighbours(files, firstSparse, sparse, tuning, roomBytes);
  for (let start = 0; start < files.length; start++) {
    const group = neighbours(files, start, small, tuning, roomBytes);
    for (; group.length >= MIN_MERGED_FILES; group.pop()) {
      // Each byte moves to a file at least twice the size, so it is copied only a few times before it is in a large one.
      const sizes = group.map((file) => file.summary.liveBytes);
      if (2 * Math.max(...sizes) <= sizes.reduce((sum, bytes) => sum + bytes)) return group;
    }
  }
  return [];
}

/** The files from `start` on that qualify and fit in one. */
function neighbours(
  files: readonly LedgerFile[],
  start: number,
  qualifies: (file: LedgerFile) => boolean,
  tuning: Tuning,
  roomBytes: number,
): LedgerFile[] {
  const group: LedgerFile[] = [];
  let bytes = 0;
  let slots = 0;
  let copyBytes = 0;
  for (const file of files.slice(start, start + MAX_MERGED_FILES)) {
    bytes += file.summary.liveBytes;
    slots += file.summary.slotCount;
    copyBytes += copyBytesOf(file);
    const fits = group.length === 0 || (bytes <= tuning.fileBytes && slots <= tuning.fileRecords);
    if (!fits || copyBytes > roomBytes || file.damaged || !qualifies(file)) break;
    group.push(file);
  }
  return group;
}
