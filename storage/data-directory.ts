import { existsSync } from 'node:fs';
import { type FileHandle, open, readdir, readFile, rename } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { MANIFEST_FILE } from './backup/manifest.ts';
import { nodeDisk } from './disk/node-disk.ts';
import { checkFormatVersion, DAMAGE_REMEDY, StorageError } from './errors.ts';
import { tryLock } from './file-lock.ts';
import { CHECKPOINT_NAME } from './ledger/local/file-names.ts';
import type { MetadataStore } from './metadata/metadata-store.ts';

/** Raised whenever a release stores something that an earlier one would misread. */
export const DATA_FORMAT_VERSION = 1;
export const FORMAT_FILE = 'format';
const FORMAT_LINE = /^headrace-data (\d+)\s*$/;
export const LOCK_FILE = 'lock';
/** There from when a repair starts to change the directory until it has finished. */
export const REPAIR_FOLDER = 'repairing';
const METADATA_FILE = 'data.mdb';
const STORE_FOLDERS = ['metadata', 'ledgers', 'journal'] as const;

export interface DataDirectory extends Readonly<Record<(typeof STORE_FOLDERS)[number], string>> {
  readonly root: string;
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
    checkNotUnderRepair(root);
  } catch (error) {
    await lock.close();
    throw error;
  }
  return { ...foldersOf(root), root, unlock: () => lock.close() };
}

export function foldersOf(root: string): Record<(typeof STORE_FOLDERS)[number], string> {
  return { metadata: join(root, 'metadata'), ledgers: join(root, 'ledgers'), journal: join(root, 'journal') };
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
  return new StorageError('CORRUPT', `${path} is missing from a data directory that has been used. ${DAMAGE_REMEDY}`);
}

/** For a directory with no `format` file. */
export function checkNotBackup(root: string): void {
  if (!STORE_FOLDERS.every((name) => existsSync(join(root, name))) || !existsSync(join(root, MANIFEST_FILE))) return;
  const remedy = '`headrace restore --from` opens it, or with --dry-run checks it';
  throw new StorageError('CORRUPT', `${resolve(root)} is a backup, not a Headrace data directory; ${remedy}`);
}

export function checkNotUnderRepair(root: string): void {
  if (!existsSync(join(root, REPAIR_FOLDER))) return;
  throw new StorageError('CORRUPT', `a repair of ${root} was cut short; run \`headrace storage repair\` to finish it`);
}

/** The operating system's lock, which ends with its process, so that a crash leaves nothing to clean up. */
async function takeLock(root: string): Promise<FileHandle> {
  const file = await open(join(root, LOCK_FILE), 'a');
  if (tryLock(file, 'exclusive')) return file;
  await file.close();
  throw new StorageError('LOCKED', `another broker is using ${root}; stop it, or choose another data directory`);
}

async function checkOrWriteFormat(root: string): Promise<void> {
  const path = join(root, FORMAT_FILE);
  const names = await readdir(root);
  if (names.includes(FORMAT_FILE)) {
    checkFormatVersion(path, await readFormatVersion(root), DATA_FORMAT_VERSION);
    return;
  }
  const found = STORE_FOLDERS.find((name) => names.includes(name));
  if (found) {
    checkNotBackup(root);
    const problem = `${root} has a folder "${found}" but no file "${FORMAT_FILE}", so it is not a Headrace data directory`;
    throw new StorageError('CORRUPT', `${problem}; choose another`);
  }
  await writeFormat(root);
}

/** Not a number if the file is damaged. */
export async function readFormatVersion(root: string): Promise<number> {
  return Number(FORMAT_LINE.exec(await readFile(join(root, FORMAT_FILE), 'utf8'))?.[1]);
}

export async function writeFormat(root: string): Promise<void> {
  const path = join(root, FORMAT_FILE);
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
