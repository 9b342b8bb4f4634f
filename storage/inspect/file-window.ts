import type { Disk, DiskFile } from '../disk/disk.ts';

const WINDOW_BYTES = 1024 * 1024;
const SECTOR_BYTES = 4096;

/** Reads a file that may be damaged. Sectors that the disk cannot read come back as zeroes, and so fail their checksums. */
export class FileWindow {
  readonly path: string;
  readonly size: number;
  readonly #handle: DiskFile;
  readonly #windowBytes: number;
  #buffer = Buffer.alloc(0);
  #start = 0;

  private constructor(path: string, handle: DiskFile, size: number, windowBytes: number) {
    this.path = path;
    this.#handle = handle;
    this.size = size;
    this.#windowBytes = windowBytes;
  }

  static async use<T>(
    disk: Disk,
    path: string,
    read: (file: FileWindow) => Promise<T>,
    windowBytes = WINDOW_BYTES,
  ): Promise<T> {
    const handle = await disk.open(path, 'read');
    try {
      return await read(new FileWindow(path, handle, await handle.size(), windowBytes));
    } finally {
      await handle.close();
    }
  }

  /** Short at the end of the file. Later reads leave the result as it is. */
  async read(position: number, bytes: number): Promise<Buffer> {
    const end = Math.min(position + bytes, this.size);
    if (end <= position) return Buffer.alloc(0);
    if (position < this.#start || end > this.#start + this.#buffer.length) {
      this.#start = position;
      this.#buffer = Buffer.alloc(Math.min(Math.max(bytes, this.#windowBytes), this.size - position));
      if (!(await this.#fill(this.#buffer, position))) await this.#fillBySector();
    }
    return this.#buffer.subarray(position - this.#start, end - this.#start);
  }

  async #fillBySector(): Promise<void> {
    for (let at = 0; at < this.#buffer.length; ) {
      const next = at + SECTOR_BYTES - ((this.#start + at) % SECTOR_BYTES);
      await this.#fill(this.#buffer.subarray(at, next), this.#start + at);
      at = next;
    }
  }

  async #fill(target: Buffer, position: number): Promise<boolean> {
    try {
      await this.#handle.read(target, position);
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EIO') throw error;
      return false;
    }
  }
}
