import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { DiskFile } from '../disk.ts';
import { nodeDisk } from '../node-disk.ts';

/** Makes one real directory act as a file system that can fill up, for all that goes through `nodeDisk`, until `restore`. */
export class SmallDisk {
  readonly #root: string;
  readonly #original = { ...nodeDisk };
  #capacityBytes = 2 ** 40;

  constructor(root: string) {
    const { open, space } = this.#original;
    this.#root = root;
    nodeDisk.open = async (path, mode) => {
      const file = await open(path, mode);
      return path.startsWith(root) ? this.#limited(file) : file;
    };
    nodeDisk.space = async (path) =>
      path.startsWith(root) ? { device: 0, freeBytes: this.#freeBytes() } : space(path);
  }

  /** As if another program took the rest, or gave some back. */
  leaveFree(bytes: number): void {
    this.#capacityBytes = this.#usedBytes() + bytes;
  }

  restore(): void {
    Object.assign(nodeDisk, this.#original);
  }

  #usedBytes(): number {
    const names = readdirSync(this.#root, { recursive: true }) as string[];
    const files = names.map((name) => statSync(join(this.#root, name), { throwIfNoEntry: false }));
    const sizes = new Map(files.map((file) => [file?.ino, file?.isFile() ? file.size : 0]));
    return [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0);
  }

  #freeBytes(): number {
    return Math.max(this.#capacityBytes - this.#usedBytes(), 0);
  }

  #limited(file: DiskFile): DiskFile {
    const write = file.write.bind(file);
    file.write = async (parts, position) => {
      const whole = Buffer.concat(parts);
      const roomBytes = Math.max((await file.size()) + this.#freeBytes() - position, 0);
      if (roomBytes > 0) await write([whole.subarray(0, roomBytes)], position);
      if (roomBytes < whole.length)
        throw Object.assign(new Error('ENOSPC: no space left on device'), { code: 'ENOSPC' });
    };
    return file;
  }
}
