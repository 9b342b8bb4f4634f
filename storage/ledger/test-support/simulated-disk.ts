import { basename, dirname } from 'node:path';
import type { Disk, DiskFile } from '../../disk/disk.ts';

/**
 * A file system in memory, driven by one seed. The faults that it can cause:
 *
 * - Calls that overlap finish in any order, and a sync covers only what had finished before it began.
 * - A power cut keeps, drops or tears each unsynced write, and keeps or drops each unsynced change of a name or a size,
 *   all independently.
 * - A killed process leaves its unsynced changes in the cache, where a later power cut can still lose them.
 * - Any call can be made to fail. A failed sync forgets the writes that it covered, but they can still be read, as on Linux.
 */
export class SimulatedDisk {
  /** Runs before each call takes effect. It may throw to fail the call, or return a promise to hold it up. */
  intercept: (call: DiskCall) => unknown = () => {};
  /** Makes a sync succeed without doing anything, as if the code had left it out. */
  skipSync: (call: DiskCall) => boolean = () => false;
  hardLinks = true;
  openFiles = 0;
  writtenBytes = 0;
  readBytes = 0;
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
    const inodes = new Set<Inode>();
    for (const directory of this.#directories.values()) {
      directory.losePower(this.#random);
      for (const inode of directory.cached.values()) inodes.add(inode);
    }
    for (const inode of inodes) inode.losePower(this.#random);
  }

  paths(suffix = ''): string[] {
    const all = [...this.#directories].flatMap(([path, { cached }]) => [...cached.keys()].map((n) => `${path}/${n}`));
    return all.filter((path) => path.endsWith(suffix)).sort();
  }

  get usedBytes(): number {
    return [...new Set(this.paths().map((path) => this.#inode(path)))].reduce((sum, i) => sum + i.cached.length, 0);
  }

  contents(path: string): Buffer {
    return Buffer.from(this.#inode(path).cached);
  }

  /** Changes a file behind the store's back, for good. */
  overwrite(path: string, contents: Buffer): void {
    Object.assign(this.#inode(path), { cached: Buffer.from(contents), durable: Buffer.from(contents), pending: [] });
  }

  flipBit(path: string, position: number): void {
    const contents = this.contents(path);
    contents.writeUInt8(contents.readUInt8(position) ^ 1, position);
    this.overwrite(path, contents);
  }

  remove(path: string): void {
    this.#directory(dirname(path)).change({ remove: basename(path) });
  }

  async #call<T>(process: number, call: DiskCall, effect: () => T): Promise<T> {
    for (let turns = Math.floor(this.#random() ** 4 * 20); turns > 0; turns--) await undefined;
    if (process === this.#process) await this.intercept(call);
    if (process !== this.#process) throw systemError('EIO', 'the process has crashed');
    return effect();
  }

  #sync(call: Call, name: 'sync' | 'syncDirectory', path: string, target: Inode | Directory): Promise<void> {
    const covered = new Set<unknown>(target.pending);
    return call(name, path, () => {
      if (!this.skipSync({ name, path })) target.persist(covered);
    });
  }

  #open(call: Call, path: string, mode: 'create' | 'read' | 'write'): DiskFile {
    if (mode === 'create') {
      if (this.paths().includes(path)) throw systemError('EEXIST', path);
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
          const data = Buffer.concat(parts);
          this.writtenBytes += data.length;
          inode.change({ position, data });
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
    this.#directory(dirname(path)).change({ add: [basename(path), inode], remove: oldPath && basename(oldPath) });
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

export interface DiskCall {
  readonly name: keyof Disk | keyof DiskFile;
  /** For a call on an open file, the path that it was opened by. */
  readonly path: string;
}

type Call = <T>(name: DiskCall['name'], path: string, effect: () => T) => Promise<T>;
type FileChange = { position: number; data: Buffer } | { size: number };
type NameChange = { add?: [string, Inode]; remove?: string };

class Inode {
  cached: Buffer = Buffer.alloc(0);
  durable: Buffer = Buffer.alloc(0);
  pending: FileChange[] = [];

  change(change: FileChange): void {
    this.cached = applyToFile(this.cached, change);
    this.pending.push(change);
  }

  persist(covered: Set<unknown>): void {
    this.durable = this.pending.filter((change) => covered.has(change)).reduce(applyToFile, this.durable);
    this.pending = this.pending.filter((change) => !covered.has(change));
  }

  losePower(random: () => number): void {
    const keepShare = random() * 1.2;
    for (const change of this.pending.splice(0)) {
      if (random() < keepShare) this.durable = applyToFile(this.durable, change);
      else if ('data' in change && random() < 0.5) {
        const cut = Math.floor(random() * change.data.length);
        const head = { position: change.position, data: change.data.subarray(0, cut) };
        const tail = { position: change.position + cut, data: change.data.subarray(cut) };
        this.durable = applyToFile(this.durable, random() < 0.5 ? head : tail);
      }
    }
    this.cached = Buffer.from(this.durable);
  }
}

function applyToFile(contents: Buffer, change: FileChange): Buffer {
  const size = 'size' in change ? change.size : Math.max(contents.length, change.position + change.data.length);
  const result = size === contents.length ? contents : Buffer.concat([contents, Buffer.alloc(0)], size);
  if ('data' in change) change.data.copy(result, change.position);
  return result;
}

class Directory {
  cached = new Map<string, Inode>();
  durable = new Map<string, Inode>();
  pending: NameChange[] = [];

  change(change: NameChange): void {
    applyToNames(this.cached, change);
    this.pending.push(change);
  }

  persist(covered: Set<unknown>): void {
    for (const change of this.pending) if (covered.has(change)) applyToNames(this.durable, change);
    this.pending = this.pending.filter((change) => !covered.has(change));
  }

  losePower(random: () => number): void {
    for (const change of this.pending.splice(0)) if (random() < 0.5) applyToNames(this.durable, change);
    this.cached = new Map(this.durable);
  }
}

function applyToNames(names: Map<string, Inode>, { add, remove }: NameChange): void {
  if (remove !== undefined) names.delete(remove);
  if (add !== undefined) names.set(...add);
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
