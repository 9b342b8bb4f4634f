import { DAMAGE_REMEDY, StorageError } from '../../errors.ts';
import { type Checkpoint, readCheckpoint, writeCheckpoint } from './checkpoint.ts';
import { FILE_HEADER_BYTES } from './file-header.ts';
import { CHECKPOINT_NAME, fileNumbers, numberedPath } from './file-names.ts';
import { JournalFiles } from './journal-files.ts';
import type { Settings } from './settings.ts';

const FIRST_GENERATION = 1;

/** Reads the checkpoint, or starts an empty store if there is none. */
export async function loadCheckpoint(settings: Settings): Promise<{ checkpoint: Checkpoint; unlisted: string[] }> {
  const { disk, ledgerDirectory, journalDirectory } = settings;
  await disk.makeDirectory(ledgerDirectory);
  await disk.makeDirectory(journalDirectory);
  const names = await disk.list(ledgerDirectory);
  const present = new Set(fileNumbers(names, 'ledgers'));
  if (!names.includes(CHECKPOINT_NAME)) {
    if (present.size > 0 || (await journalWasUsed(settings))) throw missing(`The checkpoint in ${ledgerDirectory}`);
    return { checkpoint: await createStore(settings), unlisted: [] };
  }
  // The last process may have died between replacing the checkpoint and syncing that. Files are about to be removed on
  // its word, so it must not go back.
  await disk.syncDirectory(ledgerDirectory);
  const checkpoint = await readCheckpoint(disk, ledgerDirectory);
  const pathOf = (number: number): string => numberedPath(ledgerDirectory, number, 'ledgers');
  for (const { number } of checkpoint.files) {
    if (!present.delete(number)) throw missing(pathOf(number));
  }
  return { checkpoint, unlisted: [...present].map(pathOf) };
}

function missing(what: string): StorageError {
  return new StorageError('CORRUPT', `${what} is missing. ${DAMAGE_REMEDY}`);
}

/** A crash while the store was being created leaves at most the header of the first file. */
async function journalWasUsed({ disk, journalDirectory }: Settings): Promise<boolean> {
  const generations = fileNumbers(await disk.list(journalDirectory), 'journal');
  if (generations.length === 0) return false;
  if (generations.some((generation) => generation !== FIRST_GENERATION)) return true;
  const file = await disk.open(numberedPath(journalDirectory, FIRST_GENERATION, 'journal'), 'read');
  try {
    return (await file.size()) > FILE_HEADER_BYTES;
  } finally {
    await file.close();
  }
}

async function createStore(settings: Settings): Promise<Checkpoint> {
  const { disk, newStoreId: storeId } = settings;
  const files = new JournalFiles(settings, storeId);
  try {
    await disk.remove(files.pathOf(FIRST_GENERATION));
    await files.start(FIRST_GENERATION);
    await files.active.handle.sync();
    await disk.syncDirectory(settings.journalDirectory);
  } finally {
    await files.close();
  }
  const checkpoint = { storeId, journalGeneration: FIRST_GENERATION, idLimit: 0, nextFileNumber: 1, files: [] };
  await writeCheckpoint(disk, settings.ledgerDirectory, checkpoint);
  return checkpoint;
}
