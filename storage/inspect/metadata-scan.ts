import { crc32c } from '../checksum/crc32c.ts';
import type { Disk } from '../disk/disk.ts';
import { checkFormatVersion, isStorageError } from '../errors.ts';
import { checkKey } from '../metadata/bounds.ts';
import { decodeEntry, entryKey, FORMAT_KEY, FORMAT_VERSION, keyOfEntry, keyOfMark } from '../metadata/lmdb/layout.ts';
import type { MetadataEntry } from '../metadata/metadata-store.ts';
import { FileWindow } from './file-window.ts';
import type { Findings } from './findings.ts';
import { isWithin, type KeyBounds, readSnapshots, type Snapshot, TreeWalk } from './lmdb-pages.ts';

const CHECKSUM_BYTES = 4;
/** The search for a flipped bit takes time with the square of a value's size. */
const MAX_MENDED_BYTES = 4096;

export interface MetadataScan {
  /** All that is intact, less the ephemeral keys. */
  readonly entries: Map<string, MetadataEntry>;
  /** Keys that are there, with a value that cannot be read. */
  readonly lostKeys: Set<string>;
  /** Keys that are damaged in the last commit, and were taken from the one before it. */
  readonly earlierKeys: Set<string>;
  /** Whether keys may be gone without trace. */
  mayLackKeys: boolean;
  isDamaged: boolean;
}

type Pair =
  | { readonly kind: 'format' | 'unknown' }
  | { readonly kind: 'mark' | 'lost'; readonly key: string }
  | { readonly kind: 'entry'; readonly entry: MetadataEntry };

function readPair(stored: Buffer, value: Buffer, path: string): Pair {
  if (stored.equals(FORMAT_KEY)) return { kind: 'format' };
  if (stored.toString('latin1', 0, 1) === 'e' && value.length === 0) return { kind: 'mark', key: keyOfMark(stored) };
  const key = keyOfEntry(stored);
  try {
    checkKey(key);
    if (!entryKey(key).equals(stored)) return { kind: 'unknown' };
    return { kind: 'entry', entry: decodeEntry(key, Buffer.from(value), path) };
  } catch (error) {
    return isStorageError(error, 'CORRUPT') ? { kind: 'lost', key } : { kind: 'unknown' };
  }
}

/** CRC-32C tells one flipped bit from two, so a flip that satisfies it is the value as it was written. */
function withOneBitMended(stored: Buffer, value: Buffer, path: string): MetadataEntry | undefined {
  if (value.length > MAX_MENDED_BYTES || value.length <= CHECKSUM_BYTES) return undefined;
  const trial = Buffer.from(value);
  const flip = (bit: number): number => trial.writeUInt8(trial.readUInt8(bit >>> 3) ^ (1 << (bit & 7)), bit >>> 3);
  const checked = trial.subarray(CHECKSUM_BYTES);
  for (let bit = 0; bit < 8 * trial.length; bit++) {
    flip(bit);
    const pair = trial.readUInt32BE(0) === crc32c(checked) ? readPair(stored, trial, path) : undefined;
    if (pair?.kind === 'entry') return pair.entry;
    flip(bit);
  }
  return undefined;
}

const describeBounds = ({ start, end }: KeyBounds): string =>
  `keys from ${start ? keyOfEntry(start) : 'the first'} to ${end ? keyOfEntry(end) : 'the last'} may be affected`;

class MetadataReader {
  readonly scan: MetadataScan = {
    entries: new Map(),
    lostKeys: new Set(),
    earlierKeys: new Set(),
    mayLackKeys: false,
    isDamaged: false,
  };
  readonly #path: string;
  readonly #findings: Findings;
  readonly #doubtful: KeyBounds[] = [];
  readonly #ephemeral: string[] = [];

  constructor(path: string, findings: Findings) {
    this.#path = path;
    this.#findings = findings;
  }

  async read(file: FileWindow): Promise<void> {
    const { snapshots, damagedAt } = await readSnapshots(file);
    const [latest, earlier] = snapshots;
    if (damagedAt !== undefined) {
      this.lose(latest ? 'a header is damaged, so the last commit may be lost' : 'both headers are damaged', damagedAt);
    }
    if (!latest) return;
    await this.#readLatest(file, latest);
    const damaged = (problem: string, position: number): void => this.#report(`${problem}, in the free list`, position);
    await new TreeWalk(file, latest, latest.free, { pair: () => {}, damaged }).run();
    if (earlier && this.scan.isDamaged) await this.#fillFrom(file, earlier);
    for (const key of this.#ephemeral) this.scan.entries.delete(key);
  }

  lose(problem: string, position?: number, bounds: KeyBounds = {}): void {
    this.scan.mayLackKeys = true;
    this.#doubtful.push(bounds);
    this.#report(problem, position);
  }

  async #readLatest(file: FileWindow, snapshot: Snapshot): Promise<void> {
    let format = '';
    await new TreeWalk(file, snapshot, snapshot.main, {
      pair: (stored, value, position) => {
        const pair = readPair(stored, value, this.#path);
        if (pair.kind === 'format') format = value.toString();
        else if (pair.kind === 'entry') this.scan.entries.set(pair.entry.key, pair.entry);
        else if (pair.kind === 'mark') this.#ephemeral.push(pair.key);
        else if (pair.kind !== 'lost') this.lose('a key is damaged', position);
        else this.#loseValue(pair.key, withOneBitMended(stored, value, this.#path), position);
      },
      damaged: (problem, position, bounds) => this.lose(`${problem}; ${describeBounds(bounds)}`, position, bounds),
    }).run();
    if (Number(format) > FORMAT_VERSION) checkFormatVersion(this.#path, Number(format), FORMAT_VERSION);
    const isEmpty = snapshot.main.entries === 0;
    if (format !== String(FORMAT_VERSION) && !isEmpty && !this.scan.mayLackKeys)
      this.#report('the format version is damaged');
  }

  #loseValue(key: string, mended: MetadataEntry | undefined, position: number): void {
    if (mended) this.scan.entries.set(key, mended);
    else this.scan.lostKeys.add(key);
    this.#report(
      mended ? 'one bit of the value is wrong, which can be mended' : 'the value fails its checksum',
      position,
      key,
    );
  }

  /** LMDB keeps the commit before the last whole, and it has its own copy of each page that the last one changed. */
  async #fillFrom(file: FileWindow, snapshot: Snapshot): Promise<void> {
    const { entries, lostKeys, earlierKeys } = this.scan;
    const pair = (stored: Buffer, value: Buffer): void => {
      const found = readPair(stored, value, this.#path);
      if (found.kind !== 'entry' || entries.has(found.entry.key)) return;
      const { key } = found.entry;
      if (!lostKeys.delete(key) && !this.#doubtful.some((bounds) => isWithin(stored, bounds))) return;
      entries.set(key, found.entry);
      earlierKeys.add(key);
    };
    await new TreeWalk(file, snapshot, snapshot.main, { pair, damaged: () => {} }).run();
  }

  #report(problem: string, position?: number, key?: string): void {
    this.scan.isDamaged = true;
    this.#findings.damage.add({ file: this.#path, position, key, problem });
  }
}

/** Reads every key of the LMDB file at `path`, and checks its value. Writes nothing, not even a lock. */
export async function scanMetadata(disk: Disk, path: string, findings: Findings): Promise<MetadataScan> {
  const reader = new MetadataReader(path, findings);
  try {
    await FileWindow.use(disk, path, (file) => reader.read(file), 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    reader.lose('the file is missing');
  }
  return reader.scan;
}
