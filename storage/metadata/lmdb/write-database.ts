import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { openDatabase, transact } from './database.ts';

export const LMDB_LOCK_FILE = 'lock.mdb';
const PAIRS_PER_TRANSACTION = 4096;

type Pair = readonly [key: Buffer, value: Buffer];

/** Makes a new database of these stored keys and values, and resolves once it is on disk. */
export async function writeDatabase(directory: string, pairs: Iterable<Pair> | AsyncIterable<Pair>): Promise<void> {
  const database = await openDatabase(directory);
  const waiting: Pair[] = [];
  const flush = (): Promise<void> =>
    transact(database, directory, () => {
      for (const [key, value] of waiting.splice(0)) database.put(key, value);
    });
  try {
    for await (const pair of pairs) if (waiting.push(pair) >= PAIRS_PER_TRANSACTION) await flush();
    if (waiting.length > 0) await flush();
  } finally {
    await database.close();
  }
  await rm(join(directory, LMDB_LOCK_FILE), { force: true });
}
