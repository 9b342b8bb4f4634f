import { join } from 'node:path';
import { isStorageError } from '../errors.ts';
import { type Checkpoint, readCheckpoint } from '../ledger/local/checkpoint.ts';
import { CHECKPOINT_MAGIC, RECORDS_MAGIC } from '../ledger/local/file-header.ts';
import { CHECKPOINT_NAME, fileNumbers, numberedPath } from '../ledger/local/file-names.ts';
import type { JournalPoint } from '../ledger/local/group.ts';
import { FileWindow } from './file-window.ts';
import type { Findings } from './findings.ts';
import { findSyncedPoint } from './journal-scan.ts';
import { summariseAgain } from './lost-checkpoint.ts';
import { readFileHeader, type StoreFile, type StorePaths } from './store-files.ts';

/** Far more than are ever waiting to be flushed. A longer gap in the journal is not followed file by file. */
const MAX_MISSING_JOURNAL_FILES = 1024;

/** The files of a local ledger store, in the order in which their entries were written. */
export interface StoreLayout {
  readonly paths: StorePaths;
  /** Undefined if it is missing or damaged. */
  readonly checkpoint: Checkpoint | undefined;
  readonly storeId: number;
  readonly files: readonly StoreFile[];
  readonly synced: JournalPoint;
  /** Every file in the two directories, listed or not. */
  readonly present: readonly StoreFile[];
  /** False if the journal directory has no file of this store, as when it is the wrong one. */
  readonly hasJournal: boolean;
}

async function listFiles(paths: StorePaths, kind: StoreFile['kind']): Promise<StoreFile[]> {
  const names = await paths.disk.list(paths[kind]).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
    return [];
  });
  const files: StoreFile[] = [];
  for (const number of fileNumbers(names, kind)) {
    const path = numberedPath(paths[kind], number, kind);
    files.push({ kind, path, number, size: await FileWindow.use(paths.disk, path, async ({ size }) => size) });
  }
  return files;
}

async function loadCheckpoint({ disk, ledgers }: StorePaths, findings: Findings): Promise<Checkpoint | undefined> {
  const file = join(ledgers, CHECKPOINT_NAME);
  try {
    if (await FileWindow.use(disk, file, (window) => readFileHeader(window, CHECKPOINT_MAGIC))) {
      return await readCheckpoint(disk, ledgers);
    }
    findings.damage.add({ file, position: 0, problem: 'the header is not that of a checkpoint' });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== 'ENOENT' && code !== 'EIO' && !isStorageError(error, 'CORRUPT')) throw error;
    findings.damage.add({ file, problem: code === 'ENOENT' ? 'the file is missing' : 'the file fails its checksum' });
  }
  return undefined;
}

async function storeIdsOf({ disk }: StorePaths, files: readonly StoreFile[]): Promise<number[]> {
  const ids: number[] = [];
  for (const { path } of files) {
    const header = await FileWindow.use(disk, path, (file) => readFileHeader(file, RECORDS_MAGIC), 0);
    if (header) ids.push(header.storeId);
  }
  return ids;
}

/** With a place for each that is missing. */
function journalFrom(paths: StorePaths, first: number, present: readonly StoreFile[]): StoreFile[] {
  const byNumber = new Map(present.map((file) => [file.number, file]));
  const last = Math.min(
    Math.max(present.at(-1)?.number ?? 0, first),
    first + present.length + MAX_MISSING_JOURNAL_FILES,
  );
  return Array.from({ length: last - first + 1 }, (_, index): StoreFile => {
    const number = first + index;
    const path = numberedPath(paths.journal, number, 'journal');
    return byNumber.get(number) ?? { kind: 'journal', path, number, size: undefined };
  });
}

function listedFiles(paths: StorePaths, checkpoint: Checkpoint, present: readonly StoreFile[]): StoreFile[] {
  const sizes = new Map(present.map(({ number, size }) => [number, size]));
  return checkpoint.files.map((summary) => {
    const { number } = summary;
    const path = numberedPath(paths.ledgers, number, 'ledgers');
    return { kind: 'ledgers', path, number, size: sizes.get(number), summary };
  });
}

export async function readStoreLayout(paths: StorePaths, findings: Findings): Promise<StoreLayout> {
  const [ledgerFiles, journalFiles] = [await listFiles(paths, 'ledgers'), await listFiles(paths, 'journal')];
  const checkpoint = await loadCheckpoint(paths, findings);
  const journalIds = await storeIdsOf(paths, journalFiles);
  const storeId = checkpoint?.storeId ?? (await storeIdsOf(paths, ledgerFiles))[0] ?? journalIds[0] ?? 0;
  const hasJournal = journalFiles.length > 0 && (journalIds.length === 0 || journalIds.includes(storeId));

  const older = checkpoint
    ? listedFiles(paths, checkpoint, ledgerFiles)
    : await summariseAgain(paths.disk, storeId, ledgerFiles);
  // The spare is the one file that may lie apart from the rest.
  const firstInRow = journalFiles.findLast(({ number }, index) => journalFiles[index - 1]?.number !== number - 1);
  const firstGeneration = checkpoint?.journalGeneration ?? firstInRow?.number ?? 1;
  const journal = journalFrom(paths, firstGeneration, hasJournal ? journalFiles : []);
  const synced = await findSyncedPoint(paths.disk, storeId, journal);
  const lastGeneration = journal.at(-1)?.number ?? 0;
  if (synced.generation > lastGeneration) journal.push(...journalFrom(paths, lastGeneration + 1, []));
  const listed = new Set(older.map(({ number }) => number));
  for (const { path, number } of ledgerFiles) {
    if (!listed.has(number))
      findings.notes.add({ file: path, problem: 'the file is unused, and the next start removes it' });
  }
  return {
    paths,
    checkpoint,
    storeId,
    files: [...older, ...journal],
    synced,
    present: [...ledgerFiles, ...journalFiles],
    hasJournal,
  };
}
