import { mkdir, open } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import type { RootDatabase } from 'lmdb';
import { PRIVATE_MODE } from '../../disk/private-mode.ts';
import { DAMAGE_REMEDY, StorageError } from '../../errors.ts';
import { entryKey, FORMAT_KEY, FORMAT_VERSION, keyOfMark, markKey, marksRange } from './layout.ts';

export type Database = RootDatabase<Buffer, Buffer>;

export const DATA_FILE = 'data.mdb';

/**
 * Address space, not memory or disk. The library keeps each map that the file outgrows, and pages count as resident once
 * in each. Windows may give a file the size of its map, so there the library starts small.
 */
const INITIAL_MAP = process.platform === 'win32' ? {} : { mapSize: 512 * 1024 * 1024 };

/** LMDB's MDB_INVALID, MDB_CORRUPTED and MDB_PAGE_NOTFOUND. */
const DAMAGED_FILE_CODES = new Set<unknown>([-30793, -30796, -30797]);

/** The library rejects with a general error, and gives the real one as a promise that must not go unhandled. */
async function causeOf(error: unknown): Promise<unknown> {
  const { commitError } = error as { commitError?: Promise<never> };
  return commitError === undefined ? error : commitError.catch((cause: unknown) => cause);
}

export function writeFailed(directory: string, cause: unknown): StorageError {
  const { message } = cause as { message?: string };
  return new StorageError('WRITE_FAILED', `writing metadata to ${directory} failed: ${message}`, { cause });
}

/** Makes the puts and removes that `write` calls in one transaction, and resolves once it is on disk. */
export async function transact(database: Database, directory: string, write: () => void): Promise<void> {
  try {
    await database.batch(write);
  } catch (error) {
    throw writeFailed(directory, await causeOf(error));
  }
}

/** A new file's name is stored in its directory, which LMDB does not sync. */
async function syncDirectories(deepest: string, highest: string): Promise<void> {
  // Windows cannot open a directory, and journals names by itself.
  if (process.platform === 'win32') return;
  const handle = await open(deepest, 'r');
  await handle.sync().finally(() => handle.close());
  if (deepest !== highest) await syncDirectories(dirname(deepest), highest);
}

function checkFormat(stored: string, directory: string): void {
  if (stored === String(FORMAT_VERSION)) return;
  if (Number(stored) > FORMAT_VERSION) {
    const versions = `format version ${stored}, and this release reads up to ${FORMAT_VERSION}`;
    throw new StorageError('NEWER_FORMAT', `the metadata in ${directory} has ${versions}: upgrade Headrace`);
  }
  throw new StorageError('CORRUPT', `the database in ${directory} is not Headrace's metadata: use another directory`);
}

async function removeEphemeralKeys(database: Database, directory: string): Promise<void> {
  const keys = Array.from(database.getKeys(marksRange()), keyOfMark);
  if (keys.length === 0) return;
  await transact(database, directory, () => {
    for (const key of keys) {
      database.remove(entryKey(key));
      database.remove(markKey(key));
    }
  });
}

function openFiles(path: string): Database {
  const lmdb = createRequire(import.meta.url)('lmdb') as typeof import('lmdb');
  try {
    return lmdb.open({
      path,
      // Otherwise a directory with a dot in its name is taken for a file.
      noSubdir: false,
      ...INITIAL_MAP,
      encoding: 'binary',
      keyEncoding: 'binary',
      // Otherwise a commit resolves, and shows, before it is on disk.
      overlappingSync: false,
      // Commits are grouped by the store. The library's own grouping leaves a rejection unhandled when a write fails.
      eventTurnBatching: false,
    });
  } catch (cause) {
    const { code, message } = cause as { code?: unknown; message?: string };
    if (!DAMAGED_FILE_CODES.has(code)) throw cause;
    throw new StorageError('CORRUPT', `${join(path, DATA_FILE)} is damaged (${message}). ${DAMAGE_REMEDY}`, { cause });
  }
}

/** Opens or creates the database, with no ephemeral key left in it. */
export async function openDatabase(directory: string): Promise<Database> {
  const path = resolve(directory);
  const highestCreated = (await mkdir(path, { recursive: true, mode: PRIVATE_MODE })) ?? path;
  const database = openFiles(path);
  try {
    if ([...database.getKeys({ limit: 1 })].length === 0) {
      await syncDirectories(path, dirname(highestCreated));
      await transact(database, directory, () => database.put(FORMAT_KEY, Buffer.from(String(FORMAT_VERSION))));
    }
    checkFormat(String(database.getBinary(FORMAT_KEY)), directory);
    await removeEphemeralKeys(database, directory);
    return database;
  } catch (error) {
    await database.close();
    throw error;
  }
}
