import type { Disk, DiskFile } from '../../disk/disk.ts';

interface PooledFile {
  readonly opening: Promise<DiskFile>;
  readers: number;
  /** Higher for a later use. */
  useNumber: number;
}

/** Reads from any number of files through a bounded number of descriptors, closing the least recently used. */
export class FilePool {
  readonly #disk: Disk;
  readonly #maxOpenFiles: number;
  readonly #files = new Map<string, PooledFile>();
  #waiting: (() => void)[] = [];
  #useCount = 0;

  constructor(disk: Disk, maxOpenFiles: number) {
    this.#disk = disk;
    this.#maxOpenFiles = maxOpenFiles;
  }

  async withHandle<T>(path: string, use: (handle: DiskFile) => Promise<T>): Promise<T> {
    let file = this.#acquire(path);
    while (file === undefined) {
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
      file = this.#acquire(path);
    }
    let handle: DiskFile | undefined;
    try {
      handle = await file.opening;
      return await use(handle);
    } finally {
      // The next read tries to open it again.
      if (handle === undefined && this.#files.get(path) === file) this.#files.delete(path);
      if (--file.readers === 0) for (const wake of this.#waiting.splice(0)) wake();
    }
  }

  /** No read of the file may be under way. */
  async release(path: string): Promise<void> {
    const file = this.#files.get(path);
    this.#files.delete(path);
    await closeQuietly(file);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#files.keys()].map((path) => this.release(path)));
  }

  #acquire(path: string): PooledFile | undefined {
    const file = this.#files.get(path) ?? this.#open(path);
    if (file === undefined) return undefined;
    this.#files.set(path, file);
    file.useNumber = ++this.#useCount;
    file.readers++;
    return file;
  }

  /** Undefined while every descriptor is in use. */
  #open(path: string): PooledFile | undefined {
    let evicted: PooledFile | undefined;
    if (this.#files.size >= this.#maxOpenFiles) {
      const [idle] = [...this.#files]
        .filter(([, file]) => file.readers === 0)
        .sort(([, a], [, b]) => a.useNumber - b.useNumber);
      if (idle === undefined) return undefined;
      this.#files.delete(idle[0]);
      evicted = idle[1];
    }
    return { opening: closeQuietly(evicted).then(() => this.#disk.open(path, 'read')), readers: 0, useNumber: 0 };
  }
}

/** Nothing was written through the descriptor, so a failure to close it loses nothing. */
async function closeQuietly(file: PooledFile | undefined): Promise<void> {
  await file?.opening.then((handle) => handle.close()).catch(() => undefined);
}
