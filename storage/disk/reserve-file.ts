import { randomFillSync } from 'node:crypto';
import { join } from 'node:path';
import { SerialQueue } from '../serial-queue.ts';
import type { Disk, DiskFile } from './disk.ts';

export const RESERVE_NAME = 'reserve';
const FILLER_BYTES = 256 * 1024;

/** A file that holds nothing but space, which no other program can then take. It is never read, so it needs no sync. */
export class ReserveFile {
  readonly directory: string;
  readonly #disk: Disk;
  readonly #path: string;
  readonly #changes = new SerialQueue();
  #exists = false;
  #bytes = 0;

  private constructor(disk: Disk, directory: string) {
    this.directory = directory;
    this.#disk = disk;
    this.#path = join(directory, RESERVE_NAME);
  }

  /** Writes nothing, since the disk may be full. */
  static async find(disk: Disk, directory: string): Promise<ReserveFile> {
    const file = new ReserveFile(disk, directory);
    file.#exists = (await disk.list(directory)).includes(RESERVE_NAME);
    if (file.#exists) await file.#change(async () => {});
    return file;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Keeps what it got, should it fail part of the way. */
  growTo(bytes: number): Promise<void> {
    return this.#change(async (handle) => {
      // Random, because zeros take no space on a file system that compresses.
      const filler = randomFillSync(Buffer.allocUnsafeSlow(Math.min(FILLER_BYTES, bytes)));
      for (let position = this.#bytes; position < bytes; position += filler.length) {
        await handle.write([filler.subarray(0, bytes - position)], position);
      }
    });
  }

  /** Gives up to `bytes` back to the file system, but stays at `keptBytes`. False if there was nothing to give. */
  async shrinkBy(bytes: number, keptBytes: number): Promise<boolean> {
    await this.#changes.drained();
    if (this.#bytes <= keptBytes) return false;
    await this.#change((handle) => handle.truncate(Math.min(Math.max(this.#bytes - bytes, keptBytes), this.#bytes)));
    return true;
  }

  #change(change: (handle: DiskFile) => Promise<void>): Promise<void> {
    return this.#changes.run(async () => {
      const handle = await this.#open();
      try {
        this.#bytes = await handle.size();
        await change(handle).finally(async () => {
          this.#bytes = await handle.size();
        });
      } finally {
        await handle.close();
      }
    });
  }

  async #open(): Promise<DiskFile> {
    try {
      const handle = await this.#disk.open(this.#path, this.#exists ? 'write' : 'create');
      this.#exists = true;
      return handle;
    } catch (error) {
      // Someone in need of space may have removed it.
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') [this.#exists, this.#bytes] = [false, 0];
      throw error;
    }
  }
}
