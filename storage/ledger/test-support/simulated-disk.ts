import { basename, dirname } from 'node:path';
import { crc32c } from '../../checksum/crc32c.ts';
import type { Disk, DiskFile } from '../../disk/disk.ts';
import { RESERVE_NAME } from '../../disk/reserve-file.ts';
import { Directory, Inode } from './simulated-files.ts';

/**
 * A file system in memory, driven by one seed. The faults that it can cause:
 *
 * - Calls that overlap finish in any order, and a sync covers only what had finished before it began.
 * - A power cut keeps, drops or tears each unsynced write, and keeps or drops each unsynced change of a name or a size,
 *   all independently.
 * - A killed process leaves its unsynced changes in the cache, where a later power cut can still lose them.
 * - Any call can be made to fail. A failed sync forgets the writes that it covered, but they can still be read, as on Linux.
 * - It fills up, also through another program. A write then stores the part that fits, and no name can be added.
 * - A bit flips.
 */
export class SimulatedDisk {
  /** Runs before each call takes effect. It may throw to fail the call, or return a promise to hold it up. */
  intercept: (call: DiskCall) => unknown = () => {};
  /** Makes a sync succeed without doing anything, as if the code had left it out. */
  skipSync: (call: DiskCall) => boolean = () => false;
  /** Without them, each directory is a file system of its own. */
  hardLinks = true;
  openFiles = 0;
  writtenBytes = 0;
  readBytes = 0;
  /** Of every call and every byte written, in order. Two runs are the same if this is. */
  fingerprint = 0;
  readonly tally = new Tally();
  /** By device. */
  readonly #capacities = new Map<number, number>();
  readonly #random: () => number;
  readonly #directories = new Map<string, Directory>();
  #process = 0;

  constructor(seed = 1) {
    this.#random = seededRandom(seed);
  }

  /** The disk as one process sees it. After the next crash all of its calls fail. */
  connect(): Disk {
    const process = this.#process;
    const call: Call = (name, path, effect) => this.#call(process, { name, path }, effect);
    return {
      makeDirectory: (path) =>
        call('makeDirectory', path, () => {
          if (!this.#directories.has(path)) this.#directories.set(path, new Directory());
        }),
      list: (path) => call('list', path, () => [...this.#directory(path).cached.keys()]),
      syncDirectory: (path) => this.#sync(call, 'syncDirectory', path, this.#directory(path)),
      space: (path) => call('space', path, () => ({ device: this.#deviceOf(path), freeBytes: this.#freeBytes(path) })),
      open: (path, mode) => call('open', path, () => this.#open(call, path, mode)),
      rename: (from, to) => call('rename', to, () => this.#name(to, this.#inode(from), from)),
      link: (from, to) =>
        call('link', to, () => {
          if (this.hardLinks) this.#name(to, this.#inode(from));
          return this.hardLinks;
        }),
      remove: (path) => call('remove', path, () => this.remove(path)),
    };
  }

  killProcess(): void {
    this.#process++;
    this.openFiles = 0;
  }

  cutPower(): void {
    this.killProcess();
    const cut = { random: this.#random, note: (loss: string) => this.tally.add(loss) };
    const inodes = new Set<Inode>();
    for (const directory of this.#directories.values()) {
      directory.losePower(cut);
      for (const inode of directory.cached.values()) inodes.add(inode);
    }
    for (const inode of inodes) inode.losePower(cut);
  }

  /** Another program takes all but `freeBytes` of that directory's file system, or gives space back. */
  leaveFree(freeBytes: number, directory = '/ledgers'): void {
    this.#capacities.set(this.#deviceOf(directory), this.#bytesOn(this.#deviceOf(directory)) + freeBytes);
  }

  /** The other program removes its files. */
  freeAll(): void {
    this.#capacities.clear();
  }

  get isLimited(): boolean {
    return this.#capacities.size > 0;
  }

  /** Takes what can be read now from another disk, as if all of it had been synced. */
  copyFrom(other: SimulatedDisk): void {
    const copies = new Map<Inode, Inode>();
    this.hardLinks = other.hardLinks;
    for (const [path, { cached }] of other.#directories) {
      const directory = new Directory();
      for (const [name, original] of cached) {
        const inode = copies.get(original) ?? new Inode();
        inode.replace(original.cached);
        copies.set(original, inode);
        directory.change({ add: [name, inode] });
      }
      directory.persist(new Set(directory.pending));
      this.#directories.set(path, directory);
    }
  }

  paths(suffix = ''): string[] {
    const all = [...this.#directories].flatMap(([path, { cached }]) => [...cached.keys()].map((n) => `${path}/${n}`));
    return all.filter((path) => path.endsWith(suffix)).sort();
  }

  /** By the store's data, and so without its reserve. */
  get usedBytes(): number {
    const paths = this.paths().filter((path) => basename(path) !== RESERVE_NAME);
    return bytesOf(paths.map((path) => this.#inode(path)));
  }

  contents(path: string): Buffer {
    return Buffer.from(this.#inode(path).cached);
  }

  /** Changes a file behind the store's back, for good. */
  overwrite(path: string, contents: Buffer): void {
    this.#inode(path).replace(contents);
  }

  flipBit(path: string, position: number, bit = 0): void {
    const contents = this.contents(path);
    contents.writeUInt8(contents.readUInt8(position) ^ (1 << bit), position);
    this.overwrite(path, contents);
  }

  remove(path: string): void {
    this.#directory(dirname(path)).change({ remove: basename(path) });
  }

  async #call<T>(process: number, call: DiskCall, effect: () => T): Promise<T> {
    for (let turns = Math.floor(this.#random() ** 4 * 20); turns > 0; turns--) await undefined;
    if (process === this.#process) await this.intercept(call);
    if (process !== this.#process) throw systemError('EIO', 'the process has crashed');
    this.fingerprint = crc32c(Buffer.from(call.name + call.path), this.fingerprint);
    return effect();
  }

  #sync(call: Call, name: 'sync' | 'syncDirectory', path: string, target: Inode | Directory): Promise<void> {
    const covered = new Set<unknown>(target.pending);
    // Asked at once, so that the stack still shows who called.
    const isSkipped = this.skipSync({ name, path });
    return call(name, path, () => {
      if (!isSkipped) target.persist(covered);
    });
  }

  #open(call: Call, path: string, mode: 'create' | 'read' | 'write'): DiskFile {
    if (mode === 'create') {
      if (this.#directory(dirname(path)).cached.has(basename(path))) throw systemError('EEXIST', path);
      this.#name(path, new Inode());
    }
    const inode = this.#inode(path);
    const process = this.#process;
    let closed = false;
    this.openFiles++;
    const use: Call = (name, _, effect) =>
      call(name, path, () => {
        if (closed || (mode === 'read' && name === 'write')) throw systemError('EBADF', path);
        return effect();
      });
    return {
      size: () => use('size', path, () => inode.cached.length),
      read: (target, position) =>
        use('read', path, () => {
          const bytes = inode.cached.subarray(position).copy(target);
          this.readBytes += bytes;
          return bytes;
        }),
      write: (parts, position) =>
        use('write', path, () => {
          const whole = Buffer.concat(parts);
          const data = whole.subarray(0, Math.max(inode.cached.length + this.#freeBytes(dirname(path)) - position, 0));
          this.writtenBytes += data.length;
          if (basename(path) !== RESERVE_NAME) this.fingerprint = crc32c(data, this.fingerprint);
          if (data.length > 0) inode.change({ position, data });
          if (data.length < whole.length) throw this.#noSpace(path);
        }),
      truncate: (size) => use('truncate', path, () => inode.change({ size })),
      sync: () =>
        this.#sync(use, 'sync', path, inode).catch((error) => {
          if (process === this.#process) inode.pending = inode.pending.filter((change) => 'size' in change);
          throw error;
        }),
      close: async () => {
        if (!closed && process === this.#process) this.openFiles--;
        closed = true;
      },
    };
  }

  #name(path: string, inode: Inode, oldPath?: string): void {
    if (this.#freeBytes(dirname(path)) === 0) throw this.#noSpace(path);
    this.#directory(dirname(path)).change({ add: [basename(path), inode], remove: oldPath && basename(oldPath) });
  }

  #noSpace(path: string): Error {
    this.tally.add('ENOSPC');
    return systemError('ENOSPC', path);
  }

  #deviceOf(directory: string): number {
    return this.hardLinks ? 0 : [...this.#directories.keys()].indexOf(directory);
  }

  #bytesOn(device: number): number {
    const directories = [...this.#directories].filter(([path]) => this.#deviceOf(path) === device);
    return bytesOf(directories.flatMap(([, { cached }]) => [...cached.values()]));
  }

  #freeBytes(directory: string): number {
    const device = this.#deviceOf(directory);
    const capacity = this.#capacities.get(device);
    return capacity === undefined ? 2 ** 40 : Math.max(capacity - this.#bytesOn(device), 0);
  }

  #directory(path: string): Directory {
    const directory = this.#directories.get(path);
    if (directory === undefined) throw systemError('ENOENT', path);
    return directory;
  }

  #inode(path: string): Inode {
    const inode = this.#directory(dirname(path)).cached.get(basename(path));
    if (inode === undefined) throw systemError('ENOENT', path);
    return inode;
  }
}

const bytesOf = (inodes: Inode[]): number => [...new Set(inodes)].reduce((sum, { cached }) => sum + cached.length, 0);

export interface DiskCall {
  readonly name: keyof Disk | keyof DiskFile;
  /** For a call on an open file, the path that it was opened by. */
  readonly path: string;
}

type Call = <T>(name: DiskCall['name'], path: string, effect: () => T) => Promise<T>;

/** How often each thing happened, so that a run can show what it covered. */
export class Tally {
  readonly counts: Record<string, number> = {};

  add(name: string, count = 1): void {
    this.counts[name] = (this.counts[name] ?? 0) + count;
  }
}

export function systemError(code: string, detail: string): Error {
  return Object.assign(new Error(`${code}: ${detail}`), { code });
}

/** Numbers from 0 up to 1, from a Weyl sequence and MurmurHash3's finaliser. */
export function seededRandom(seed: number): () => number {
  let state = Math.imul(seed, 0x2545f491);
  return () => {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };
}
