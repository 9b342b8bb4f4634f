import { existsSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import {
  checkNotBackup,
  DATA_FORMAT_VERSION,
  FORMAT_FILE,
  foldersOf,
  LOCK_FILE,
  readFormatVersion,
} from '../data-directory.ts';
import { nodeDisk } from '../disk/node-disk.ts';
import { checkFormatVersion, StorageError } from '../errors.ts';
import { tryLock } from '../file-lock.ts';
import { DATA_FILE } from '../metadata/lmdb/database.ts';
import { type Survey, type SurveyOptions, type SurveyPaths, surveyStore } from './survey.ts';
import { ToolRefusal } from './tool-refusal.ts';

export interface DirectoryOptions {
  readonly dataDirectory: string;
  readonly journalDirectory?: string | undefined;
}

export function pathsOf({ dataDirectory, journalDirectory }: DirectoryOptions): SurveyPaths {
  const { metadata, ledgers, journal } = foldersOf(resolve(dataDirectory));
  return {
    disk: nodeDisk,
    ledgers,
    journal: resolve(journalDirectory ?? journal),
    metadataFile: join(metadata, DATA_FILE),
  };
}

export async function checkIsDataDirectory(root: string): Promise<void> {
  if (!existsSync(join(root, FORMAT_FILE))) {
    checkNotBackup(root);
    const problem = `${resolve(root)} is not a Headrace data directory, since it has no file "${FORMAT_FILE}"`;
    throw new ToolRefusal(`${problem}; give a single node's --data-dir. A cluster or an in-memory broker has none`);
  }
  const version = await readFormatVersion(root);
  if (version > DATA_FORMAT_VERSION) checkFormatVersion(join(root, FORMAT_FILE), version, DATA_FORMAT_VERSION);
}

/**
 * Keeps brokers out until the result is called. Undefined if the directory is in use. Readers share the lock and write
 * nothing, so that they work on a read-only mount.
 */
export async function tryLockDirectory(
  root: string,
  use: 'read' | 'change',
): Promise<(() => Promise<void>) | undefined> {
  const path = join(root, LOCK_FILE);
  // Whoever has the directory has made that file.
  if (use === 'read' && !existsSync(path)) return async () => {};
  const file: FileHandle = await open(path, use === 'read' ? 'r' : 'a');
  if (tryLock(file, use === 'read' ? 'shared' : 'exclusive')) return () => file.close();
  await file.close();
  return undefined;
}

export async function whileLocked<T>(root: string, use: 'read' | 'change', work: () => Promise<T>): Promise<T> {
  const unlock = await tryLockDirectory(root, use);
  if (!unlock)
    throw new StorageError('LOCKED', `${resolve(root)} is in use, by a broker or another command; stop that first`);
  return work().finally(unlock);
}

/** As `surveyStore`, with the directory's own `format` file. */
export async function surveyDirectory(directory: DirectoryOptions, options: SurveyOptions): Promise<Survey> {
  const survey = await surveyStore(pathsOf(directory), options);
  const file = resolve(directory.dataDirectory, FORMAT_FILE);
  if (existsSync(file) && !((await readFormatVersion(directory.dataDirectory)) >= 1)) {
    survey.findings.damage.add({ file, position: 0, problem: 'the file has no format version' });
  }
  return survey;
}
