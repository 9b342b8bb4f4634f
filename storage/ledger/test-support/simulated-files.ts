/** What the simulated disk keeps of a file and of a directory: as the cache shows it, as it is on disk, and the changes between. */

/** Far below a real one, in keeping with the size of the files. */
const SECTOR_BYTES = 64;

type Write = { position: number; data: Buffer };
type FileChange = Write | { size: number };
type NameChange = { add?: [string, Inode]; remove?: string };

/** What a power cut did to each change that was not synced. `reordered`: it was kept, though an earlier one was not. */
export type Loss = 'dropped write' | 'torn write' | 'reordered write' | 'dropped name' | 'reordered name';

export interface PowerCut {
  readonly random: () => number;
  readonly note: (loss: Loss) => void;
}

/** Each file and directory has its own luck, and some lose all or keep all. */
const keptShare = ({ random }: PowerCut): number => random() * 1.5 - 0.25;

class Contents {
  #buffer = Buffer.alloc(0);
  #size = 0;

  get bytes(): Buffer {
    return this.#buffer.subarray(0, this.#size);
  }

  set bytes(bytes: Buffer) {
    this.#buffer = Buffer.from(bytes);
    this.#size = bytes.length;
  }

  apply(change: FileChange): void {
    const size = 'size' in change ? change.size : Math.max(this.#size, change.position + change.data.length);
    if (size > this.#buffer.length) this.#buffer = Buffer.concat([this.bytes], 2 * size);
    else if (size > this.#size) this.#buffer.fill(0, this.#size, size);
    this.#size = size;
    if ('data' in change) change.data.copy(this.#buffer, change.position);
  }
}

export class Inode {
  pending: FileChange[] = [];
  readonly #cached = new Contents();
  readonly #durable = new Contents();

  get cached(): Buffer {
    return this.#cached.bytes;
  }

  change(change: FileChange): void {
    this.#cached.apply(change);
    this.pending.push(change);
  }

  replace(bytes: Buffer): void {
    this.#cached.bytes = bytes;
    this.#durable.bytes = bytes;
    this.pending = [];
  }

  persist(covered: Set<unknown>): void {
    for (const change of this.pending) if (covered.has(change)) this.#durable.apply(change);
    this.pending = this.pending.filter((change) => !covered.has(change));
  }

  losePower(cut: PowerCut): void {
    const share = keptShare(cut);
    let hasLost = false;
    for (const change of this.pending.splice(0)) {
      if (cut.random() < share) {
        this.#durable.apply(change);
        if (hasLost) cut.note('reordered write');
        continue;
      }
      hasLost = true;
      const isTorn = 'data' in change && share > 0 && cut.random() < 0.5;
      cut.note(isTorn ? 'torn write' : 'dropped write');
      if (isTorn) for (const piece of tear(change, cut.random)) this.#durable.apply(piece);
    }
    this.#cached.bytes = this.#durable.bytes;
  }
}

/** A write's head, its tail, some of its sectors, or only the size that it gave the file. */
function tear({ position, data }: Write, random: () => number): Write[] {
  const piece = (start: number, end: number): Write => ({
    position: position + start,
    data: data.subarray(start, end),
  });
  const at = Math.floor(random() * data.length);
  const way = random();
  if (way < 0.3) return [piece(0, at)];
  if (way < 0.6) return [piece(at, data.length)];
  if (way < 0.7) return [piece(data.length, data.length)];
  const starts = Array.from({ length: Math.ceil(data.length / SECTOR_BYTES) }, (_, sector) => sector * SECTOR_BYTES);
  return starts.filter(() => random() < 0.8).map((start) => piece(start, start + SECTOR_BYTES));
}

export class Directory {
  cached = new Map<string, Inode>();
  pending: NameChange[] = [];
  readonly #durable = new Map<string, Inode>();

  change(change: NameChange): void {
    applyToNames(this.cached, change);
    this.pending.push(change);
  }

  persist(covered: Set<unknown>): void {
    for (const change of this.pending) if (covered.has(change)) applyToNames(this.#durable, change);
    this.pending = this.pending.filter((change) => !covered.has(change));
  }

  losePower(cut: PowerCut): void {
    const share = keptShare(cut);
    let hasLost = false;
    for (const change of this.pending.splice(0)) {
      if (cut.random() < share) {
        applyToNames(this.#durable, change);
        if (hasLost) cut.note('reordered name');
      } else {
        hasLost = true;
        cut.note('dropped name');
      }
    }
    this.cached = new Map(this.#durable);
  }
}

function applyToNames(names: Map<string, Inode>, { add, remove }: NameChange): void {
  if (remove !== undefined) names.delete(remove);
  if (add !== undefined) names.set(...add);
}
