import type { Disk } from '../disk/disk.ts';
import { isStorageError } from '../errors.ts';
import type { FileSummary } from '../ledger/local/checkpoint.ts';
import { FILE_HEADER_BYTES, RECORDS_MAGIC } from '../ledger/local/file-header.ts';
import { checkPage, tablesOf } from '../ledger/local/file-index.ts';
import { FilePool } from '../ledger/local/file-pool.ts';
import { LedgerFile } from '../ledger/local/ledger-file.ts';
import { PageCache } from '../ledger/local/page-cache.ts';
import { decodeRecord, RECORD_HEADER_BYTES, RecordKind } from '../ledger/local/record.ts';
import type { Run } from '../ledger/local/run.ts';
import { FileWindow } from './file-window.ts';
import { salvageRecords } from './salvage.ts';
import { type RecordVisitor, readFileHeader, type StoreFile } from './store-files.ts';

const INDEX_CACHE_BYTES = 1024 * 1024;

/** Where the first damaged page of the index lies, if one is. */
export async function findDamagedPage(
  file: FileWindow,
  storeId: number,
  summary: FileSummary,
): Promise<number | undefined> {
  for (const table of Object.values(tablesOf(summary))) {
    for (let index = 0; index < table.pageCount; index++) {
      const { position, bytes } = table.page(index);
      const page = await file.read(position, bytes);
      if (page.length < bytes || !checkPage(page, storeId, summary.number, position)) return position;
    }
  }
  return undefined;
}

/** Through the store's own reader. Undefined if the index has sound pages but makes no sense. */
async function readRuns(disk: Disk, path: string, storeId: number, summary: FileSummary): Promise<Run[] | undefined> {
  const pool = new FilePool(disk, 1);
  try {
    const file = new LedgerFile(path, summary, { storeId, pool, pages: new PageCache(INDEX_CACHE_BYTES) });
    const runs = await file.readLiveRuns();
    const isFindable = ({ ledgerId }: Run, index: number): boolean =>
      file.mayHold(ledgerId) && ledgerId > (runs[index - 1]?.ledgerId ?? -1);
    return runs.every(isFindable) ? runs : undefined;
  } catch (error) {
    if (isStorageError(error, 'CORRUPT')) return undefined;
    throw error;
  } finally {
    await pool.close();
  }
}

async function readIndex(
  disk: Disk,
  file: FileWindow,
  storeId: number,
  summary: FileSummary | undefined,
  visitor: RecordVisitor,
): Promise<Run[] | undefined> {
  if ((await readFileHeader(file, RECORDS_MAGIC))?.storeId !== storeId) {
    return void visitor.damaged('the header is not that of a ledger file of this store', 0, FILE_HEADER_BYTES);
  }
  if (!summary) return void visitor.damaged('the index cannot be found');
  const page = await findDamagedPage(file, storeId, summary);
  if (page !== undefined) {
    const problem =
      file.size < tablesOf(summary).slots.end ? 'the file ends too soon' : 'an index page fails its checksum';
    return void visitor.damaged(problem, Math.min(page, file.size));
  }
  const runs = await readRuns(disk, file.path, storeId, summary);
  if (!runs) visitor.damaged('the index does not agree with the checkpoint', summary.dataEnd);
  return runs;
}

async function visitRuns(file: FileWindow, runs: readonly Run[], visitor: RecordVisitor): Promise<void> {
  const wanted = runs
    .filter(({ ledgerId }) => visitor.wants(ledgerId))
    .flatMap(({ ledgerId, firstEntry, slots }) =>
      slots.map((slot, index) => ({ slot, ledgerId, entry: firstEntry + index })),
    )
    .sort((a, b) => a.slot.position - b.slot.position);
  for (const { slot, ledgerId, entry } of wanted) {
    const bytes = await file.read(slot.position, slot.bytes);
    const record = decodeRecord(bytes, 0);
    const payload = bytes.subarray(RECORD_HEADER_BYTES, record?.bytes);
    if (record?.kind === RecordKind.Entry && record.ledgerId === ledgerId && record.entry === entry) {
      visitor.record(record, payload, slot.position, false);
    } else {
      visitor.lost({ file: file.path, ...slot, record: { ledgerId, entry, isCertain: true }, remains: payload });
    }
  }
}

/** Reads the entries that are not deleted through the file's index, or all that can be found if that is damaged. */
export async function scanLedgerFile(
  disk: Disk,
  { path, size, summary }: StoreFile,
  storeId: number,
  visitor: RecordVisitor,
): Promise<void> {
  const dataEnd = summary?.dataEnd ?? size ?? 0;
  if (size === undefined) visitor.damaged('the file is missing');
  else {
    await FileWindow.use(disk, path, async (file) => {
      const runs = await readIndex(disk, file, storeId, summary, visitor);
      if (runs) await visitRuns(file, runs, visitor);
      else await salvageRecords(file, FILE_HEADER_BYTES, Math.min(dataEnd, size), visitor, true);
    });
  }
  const position = size ?? 0;
  if (position < dataEnd) visitor.lost({ file: path, position, bytes: dataEnd - position });
}
