import { constants } from 'node:os';
import { join } from 'node:path';
import type { Disk } from '../../disk/disk.ts';
import { type DiskReserve, isOutOfSpace } from '../../disk/disk-reserve.ts';
import { isStorageError, StorageError } from '../../errors.ts';
import { DATA_FILE, type Database, writeFailed } from './database.ts';

/** For the pages that a transaction copies, whatever it adds. */
const BASE_BYTES = 128 * 1024;
/** Pages are half full at worst, and have their branches above them. */
const FILE_BYTES_PER_BYTE = 3;
/** Each key may lie on a page of its own, but those of a large transaction are mostly neighbours. */
const MAX_SCATTERED_BYTES = 1024 * 1024;
const STEP_BYTES = 64 * 1024;

export interface TransactionSize {
  readonly keyCount: number;
  readonly addedBytes: number;
  readonly deletes: boolean;
}

/**
 * Keeps the database's file longer than its pages, so that a full disk is met here and not within a transaction. LMDB
 * reports a write that the disk cut short as EIO, which cannot be told from a failing disk.
 */
export class Headroom {
  reserve: DiskReserve | undefined;
  readonly #database: Database;
  readonly #directory: string;
  readonly #disk: Disk;
  /** The file is at least this long. */
  #fileBytes = 0;

  constructor(database: Database, directory: string, disk: Disk) {
    this.#database = database;
    this.#directory = directory;
    this.#disk = disk;
  }

  /** Runs a transaction, or fails with `FULL` and nothing written. */
  async run({ keyCount, addedBytes, deletes }: TransactionSize, transaction: () => Promise<void>): Promise<void> {
    const { lastPageNumber, pageSize } = this.#database.getStats() as { lastPageNumber: number; pageSize: number };
    const usedBytes = (lastPageNumber + 1) * pageSize;
    const scatteredBytes = Math.min(keyCount * pageSize, usedBytes, MAX_SCATTERED_BYTES);
    await this.#ensure(usedBytes + BASE_BYTES + scatteredBytes + FILE_BYTES_PER_BYTE * addedBytes, deletes);
    for (;;) {
      try {
        return await transaction();
      } catch (error) {
        // One that touches many pages can outgrow the estimate. It is dropped whole, so it may run again with more room.
        if (!isRefusedPageWrite(error)) throw error;
        await this.#ensure(2 * this.#fileBytes - usedBytes, deletes);
      }
    }
  }

  async #ensure(fileBytes: number, deletes: boolean): Promise<void> {
    if (this.#fileBytes >= fileBytes) return;
    const extend = (): Promise<void> => this.#extend(fileBytes);
    try {
      await (this.reserve?.spend(this.#directory, deletes ? 'freeing' : 'state', extend) ?? extend());
    } catch (cause) {
      if (!isOutOfSpace(cause) && !isStorageError(cause, 'FULL')) throw writeFailed(this.#directory, cause);
      const message = `there is no room for metadata in ${this.#directory}: free some disk space`;
      throw new StorageError('FULL', message, { cause });
    }
  }

  /** No transaction may be under way. */
  async #extend(wantedBytes: number): Promise<void> {
    const file = await this.#disk.open(join(this.#directory, DATA_FILE), 'write');
    try {
      this.#fileBytes = await file.size();
      while (this.#fileBytes < wantedBytes) {
        const zeros = Buffer.alloc(STEP_BYTES - (this.#fileBytes % STEP_BYTES));
        await file.write([zeros], this.#fileBytes);
        this.#fileBytes += zeros.length;
      }
    } finally {
      await file.close();
    }
  }
}

/** Only the message tells it from a sync that failed for lack of space, which must not be tried again. */
function isRefusedPageWrite(error: unknown): boolean {
  const { code, message = '' } = ((error as Error).cause ?? {}) as { code?: number; message?: string };
  const { ENOSPC, EDQUOT } = constants.errno;
  return (code === ENOSPC || code === EDQUOT) && message.includes('Attempting to write page');
}
