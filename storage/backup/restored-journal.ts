/**
 * A restored store has the id of its source, so nothing in a journal tells whose it is. Given the source's, as by the
 * source's config file, it would replay that against older metadata, and then write over it.
 */
import { existsSync } from 'node:fs';
import { readdir, readFile, realpath } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { foldersOf } from '../data-directory.ts';
import { nodeDisk } from '../disk/node-disk.ts';
import { writeSyncedFile } from '../disk/write-file.ts';
import { StorageError } from '../errors.ts';
import type { DirectoryOptions } from '../inspect/offline-directory.ts';
import { fileNumbers } from '../ledger/local/file-names.ts';

/** Holds the journal's path. It is empty for the usual place, so that the data directory can move. */
export const RESTORED_FILE = 'restored';

/** The caller syncs the directory. */
export function noteRestoredJournal({ dataDirectory, journalDirectory }: DirectoryOptions): Promise<void> {
  const path = journalDirectory === undefined ? '' : resolve(journalDirectory);
  return writeSyncedFile(nodeDisk, join(dataDirectory, RESTORED_FILE), [Buffer.from(`${path}\n`)]);
}

/** Refuses any other journal for as long as there is one where the restore put it. */
export async function checkRestoredJournal({ dataDirectory, journalDirectory }: DirectoryOptions): Promise<void> {
  const root = resolve(dataDirectory);
  const note = join(root, RESTORED_FILE);
  if (journalDirectory === undefined || !existsSync(note)) return;
  const usual = foldersOf(root).journal;
  const own = (await readFile(note, 'utf8')).replace(/\n$/, '') || usual;
  if (!existsSync(own) || fileNumbers(await readdir(own), 'journal').length === 0) return;
  const given = resolve(journalDirectory);
  if (existsSync(given) && (await realpath(given)) === (await realpath(own))) return;
  const problem = `${root} was restored with its journal in ${own}, and ${given} may hold that of the backup's source`;
  const remedy = `give the first as --journal-dir, or if you have copied it to the second, delete ${note}`;
  throw new StorageError('CORRUPT', `${problem}; ${remedy}`);
}
