import fs from 'node:fs';
import { dirname, resolve } from 'node:path';
import { promisify } from 'node:util';
import type { Disk, DiskFile, DiskSpace } from './disk.ts';
import { InlineGate } from './inline-gate.ts';

// Plain descriptors, since a FileHandle adds several promises to every call.
const open = promisify(fs.open);
const close = promisify(fs.close);
const read = promisify(fs.read);
const writev = promisify(fs.writev);
const fstat = promisify(fs.fstat);
const ftruncate = promisify(fs.ftruncate);
const fdatasync = promisify(fs.fdatasync);
const fsync = promisify(fs.fsync);

const OPEN_FLAGS = { create: 'wx+', read: 'r', write: 'r+' } as const;
const NO_HARD_LINK_CODES = new Set(['EXDEV', 'EPERM', 'ENOTSUP', 'EOPNOTSUPP', 'ENOSYS']);

/** One of each for the process, like the event loop that they protect. */
const inlineReads = new InlineGate(128 * 1024);
/** Lower, since a busy producer gains more from having its next request read during a write. */
const inlineWrites = new InlineGate(16 * 1024);

class NodeFile implements DiskFile {
  #descriptor: number;

  constructor(descriptor: number) {
    this.#descriptor = descriptor;
  }

  get descriptor(): number {
    return this.#descriptor;
  }

  async size(): Promise<number> {
    return (await fstat(this.#descriptor)).size;
  }

  async read(target: Buffer, position: number): Promise<number> {
    let filled = 0;
    const startMs = performance.now();
    if (inlineReads.allows(target.length, startMs)) {
      filled = fs.readSync(this.#descriptor, target, 0, target.length, position);
      inlineReads.noteInline(startMs, performance.now());
    }
    while (filled < target.length) {
      const { bytesRead } = await read(this.#descriptor, target, filled, target.length - filled, position + filled);
      inlineReads.notePooled();
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return filled;
  }

  async write(parts: readonly Buffer[], position: number): Promise<void> {
    let remaining = parts;
    let next = position;
    const bytes = parts.reduce((sum, part) => sum + part.length, 0);
    const startMs = performance.now();
    if (inlineWrites.allows(bytes, startMs)) {
      const bytesWritten = fs.writevSync(this.#descriptor, parts, position);
      inlineWrites.noteInline(startMs, performance.now());
      if (bytesWritten === bytes) return;
      remaining = dropBytes(parts, bytesWritten);
      next += bytesWritten;
    }
    // A write that runs out of space comes back short, and only the next one reports why.
    while (remaining.length > 0) {
      const { bytesWritten } = await writev(this.#descriptor, remaining, next);
      inlineWrites.notePooled();
      remaining = dropBytes(remaining, bytesWritten);
      next += bytesWritten;
      if (bytesWritten === 0 && remaining.length > 0) throw new Error('The file system took no bytes of a write');
    }
  }

  truncate(sizeBytes: number): Promise<void> {
    return ftruncate(this.#descriptor, sizeBytes);
  }

  sync(): Promise<void> {
    return fdatasync(this.#descriptor);
  }

  async close(): Promise<void> {
    const descriptor = this.#descriptor;
    // The number may be given to another file at once, which a late call must not reach.
    this.#descriptor = -1;
    if (descriptor >= 0) await close(descriptor);
  }
}

function dropBytes(parts: readonly Buffer[], bytes: number): Buffer[] {
  let toDrop = bytes;
  let index = 0;
  for (const part of parts) {
    index++;
    if (part.length > toDrop) return [part.subarray(toDrop), ...parts.slice(index)];
    toDrop -= part.length;
  }
  return [];
}

async function syncDirectory(path: string): Promise<void> {
  // Windows cannot sync a directory.
  if (process.platform === 'win32') return;
  const descriptor = await open(path, 'r');
  try {
    await fsync(descriptor);
  } finally {
    await close(descriptor);
  }
}

/** Level by level, because Node's recursive `mkdir` never returns where a file system answers ENOENT, as /proc does. */
async function makeDirectory(path: string): Promise<void> {
  const parent = dirname(resolve(path));
  if (fs.existsSync(path) || parent === path) return;
  await makeDirectory(parent);
  await fs.promises.mkdir(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error;
  });
  await syncDirectory(parent);
}

async function link(from: string, to: string): Promise<boolean> {
  try {
    await fs.promises.link(from, to);
    return true;
  } catch (error) {
    if (NO_HARD_LINK_CODES.has((error as NodeJS.ErrnoException).code ?? '')) return false;
    throw error;
  }
}

async function space(directory: string): Promise<DiskSpace> {
  const [{ dev }, { bavail, bsize }] = await Promise.all([fs.promises.stat(directory), fs.promises.statfs(directory)]);
  return { device: dev, freeBytes: bavail * bsize };
}

/** The real file system. All calls but small, quick reads and writes run on Node's thread pool. */
export const nodeDisk: Disk = {
  makeDirectory,
  syncDirectory,
  link,
  space,
  list: (directory) => fs.promises.readdir(directory),
  open: async (path, mode) => new NodeFile(await open(path, OPEN_FLAGS[mode])),
  rename: (from, to) => fs.promises.rename(from, to),
  remove: (path) => fs.promises.rm(path, { force: true }),
};
