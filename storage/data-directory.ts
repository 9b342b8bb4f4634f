import { existsSync } from 'node:fs';
import { type FileHandle, open, readdir, readFile, rename } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { nodeDisk } from './disk/node-disk.ts';
import { checkFormatVersion, StorageError } from './errors.ts';
import { CHECKPOINT_NAME } from './ledger/local/file-names.ts';
import type { MetadataStore } from './metadata/metadata-store.ts';

/** Raised whenever a release stores something that an earlier one would misread. */
export const DATA_FORMAT_VERSION = 1;
const FORMAT_FILE = 'format';
const FORMAT_LINE = /^headrace-data (\d+)\s*$/;
const LOCK_FILE = 'lock';
const METADATA_FILE = 'data.mdb';
const STORE_FOLDERS = ['metadata', 'ledgers', 'journal'] as const;

export interface DataDirectory extends Readonly<Record<(typeof STORE_FOLDERS)[number], string>> {
  /** Lets another process in. */
  unlock(): Promise<void>;
}

/** Creates the directory if need be, locks it against other brokers and checks its format. */
export async function openDataDirectory(path: string): Promise<DataDirectory> {
  const root = resolve(path);
  await nodeDisk.makeDirectory(root);
  const lock = await takeLock(root);
  try {
    await checkOrWriteFormat(root);
  } catch (error) {
    await lock.close();
    throw error;
  }
  return {
    metadata: join(root, 'metadata'),
    ledgers: join(root, 'ledgers'),
    journal: join(root, 'journal'),
    unlock: () => lock.close(),
  };
}

/** The metadata is created first, so ledgers without it mean that it was lost. The broker would start empty. */
export function checkMetadataPresent(directory: DataDirectory): void {
  const path = join(directory.metadata, METADATA_FILE);
  if (existsSync(join(directory.ledgers, CHECKPOINT_NAME)) && !existsSync(path)) throw lostPart(path);
}

/** A new ledger store would hand out the ids that the metadata already names, and so mix up the records of two logs. */
export async function checkLedgersPresent(directory: DataDirectory, metadata: MetadataStore): Promise<void> {
  const path = join(directory.ledgers, CHECKPOINT_NAME);
  if (!existsSync(path) && (await metadata.list('logs')).length > 0) throw lostPart(path);
}

function lostPart(path: string): StorageError {
  const remedy = 'restore the whole directory from a backup, or start with an empty one';
  return new StorageError('CORRUPT', `${path} is missing from a data directory that has been used; ${remedy}`);
}

/** The operating system's lock, which ends with its process, so that a crash leaves nothing to clean up. */
async function takeLock(root: string): Promise<FileHandle> {
  const { tryLock } = createRequire(import.meta.url)('fs-native-extensions') as { tryLock(fd: number): boolean };
  const file = await open(join(root, LOCK_FILE), 'a');
  if (tryLock(file.fd)) return file;
  await file.close();
  throw new StorageError('LOCKED', `another broker is using ${root}; stop it, or choose another data directory`);
}

async function checkOrWriteFormat(root: string): Promise<void> {
  const path = join(root, FORMAT_FILE);
  const names = await readdir(root);
  if (names.includes(FORMAT_FILE)) {
    const version = Number(FORMAT_LINE.exec(await readFile(path, 'utf8'))?.[1]);
    checkFormatVersion(path, version, DATA_FORMAT_VERSION);
    return;
  }
  const found = STORE_FOLDERS.find((name) => names.includes(name));
  if (found) {
    const problem = `${root} has a folder "${found}" but no file "${FORMAT_FILE}", so it is not a Headrace data directory`;
    throw new StorageError('CORRUPT', `${problem}; choose another`);
  }
  const file = await open(`${path}.new`, 'w');
  try {
    await file.writeFile(`headrace-data ${DATA_FORMAT_VERSION}\n`);
    await file.sync();
  } finally {
    await file.close();
  }
  await rename(`${path}.new`, path);
  await nodeDisk.syncDirectory(root);
}
