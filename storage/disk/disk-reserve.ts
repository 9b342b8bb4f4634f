import { dirname } from 'node:path';
import { StorageError } from '../errors.ts';
import type { Logger } from '../logger.ts';
import type { Disk, DiskFile } from './disk.ts';
import { ReserveFile } from './reserve-file.ts';

/**
 * Why a write may use the reserve, weakest first. `copy`: compaction, which frees space only if it gets to its end.
 * `state`: acknowledgements, offsets and definitions. `freeing`: a deletion, or the upkeep that gives its space back.
 */
export const CLAIMS = ['copy', 'state', 'freeing'] as const;
export type Claim = (typeof CLAIMS)[number];

/** What each claim leaves for the stronger ones, as a share of the least reserve. */
const KEPT_SHARES: Record<Claim, number> = { copy: 1 / 2, state: 1 / 4, freeing: 0 };
/** The reserve is given up in steps this small, so that a program which goes on filling the disk gains little of it. */
const STEP_SHARE = 1 / 64;
/** Writes resume only with this much free beyond the reserve, or the first would be refused again. */
const RESUMING_SHARE = 1 / 4;
/** More data takes more acknowledgements to drain, and lies in larger files to rewrite. */
const STORED_BYTES_PER_RESERVED_BYTE = 16;
const MAX_GROWTH = 8;

export function isOutOfSpace(error: unknown): boolean {
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  return code === 'ENOSPC' || code === 'EDQUOT';
}

export interface ReserveOptions {
  readonly disk: Disk;
  readonly logger: Logger;
  /** The least that is held on each file system. */
  readonly reserveBytes: number;
}

/** Tells when a store refuses ordinary writes for lack of space. */
export interface ShortageSignal {
  /** What they are refused with: from the first write that finds no room, until the reserve is whole again. */
  readonly shortage: StorageError | undefined;
  onChange(listener: () => void): void;
}

/** Space that is set aside on each file system, so that a full broker can be drained. */
export class DiskReserve implements ShortageSignal {
  readonly #options: ReserveOptions;
  /** By directory. Those on one file system have the same. */
  readonly #files: ReadonlyMap<string, ReserveFile>;
  readonly #listeners: (() => void)[] = [];
  #shortage: StorageError | undefined;

  private constructor(options: ReserveOptions, files: ReadonlyMap<string, ReserveFile>) {
    this.#options = options;
    this.#files = files;
  }

  static async open(options: ReserveOptions, directories: readonly string[]): Promise<DiskReserve> {
    const byDevice = new Map<number, ReserveFile>();
    const files = new Map<string, ReserveFile>();
    for (const directory of directories) {
      const { device } = await options.disk.space(directory);
      const file = byDevice.get(device) ?? (await ReserveFile.find(options.disk, directory));
      byDevice.set(device, file);
      files.set(directory, file);
    }
    return new DiskReserve(options, files);
  }

  get shortage(): StorageError | undefined {
    return this.#shortage;
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** Begins a shortage, unless there is one already. */
  noteFull(cause: unknown): StorageError {
    if (this.#shortage !== undefined) return this.#shortage;
    const reason = cause instanceof Error ? cause.message : String(cause);
    const remedy = 'Consume or delete data, or free some space';
    const shortage = new StorageError('FULL', `The disk is full (${reason}). ${remedy}`, { cause });
    this.#options.logger.error({ err: shortage }, 'New messages are refused until there is room for them');
    this.#setShortage(shortage);
    return shortage;
  }

  /** Gives up at least `bytes`, or else all that `claim` may have. False if that is nothing. */
  async release(directory: string, claim: Claim, bytes: number): Promise<boolean> {
    const { reserveBytes, logger } = this.#options;
    const file = this.#fileFor(directory);
    try {
      return await file.shrinkBy(
        Math.max(bytes, this.#share(STEP_SHARE)),
        Math.floor(reserveBytes * KEPT_SHARES[claim]),
      );
    } catch (err) {
      logger.warn({ err, directory }, 'Could not draw on the reserve');
      return false;
    }
  }

  /** Repeats `attempt` with more and more of the reserve while it finds no room. Fails with `FULL` if that is in vain. */
  async spend<T>(directory: string, claim: Claim, attempt: () => Promise<T>): Promise<T> {
    for (let bytes = this.#share(STEP_SHARE); ; bytes *= 2) {
      try {
        return await attempt();
      } catch (error) {
        if (!isOutOfSpace(error)) throw error;
        const shortage = this.noteFull(error);
        if (!(await this.release(directory, claim, bytes))) throw shortage;
      }
    }
  }

  /** The disk for writes that free space. A sync is never repeated, and its failure is never `FULL`. */
  get freeingDisk(): Disk {
    const { disk } = this.#options;
    const spend = <T>(path: string, attempt: () => Promise<T>): Promise<T> =>
      this.spend(dirname(path), 'freeing', attempt);
    return {
      ...disk,
      open: async (path, mode) => this.freeingFile(path, await spend(path, () => disk.open(path, mode))),
      rename: (from, to) => spend(to, () => disk.rename(from, to)),
      link: (from, to) => spend(to, () => disk.link(from, to)),
    };
  }

  freeingFile(path: string, file: DiskFile): DiskFile {
    return {
      size: () => file.size(),
      read: (target, position) => file.read(target, position),
      write: (parts, position) => this.spend(dirname(path), 'freeing', () => file.write(parts, position)),
      truncate: (sizeBytes) => file.truncate(sizeBytes),
      sync: () => file.sync(),
      close: () => file.close(),
    };
  }

  /**
   * The largest file that could be copied to `directory` now, and leave room to record it. The reserve counts only if
   * removing the original would give it back.
   */
  async roomToMove(sourceDirectory: string, directory: string): Promise<number> {
    const file = this.#fileFor(directory);
    const keptShare = file === this.#fileFor(sourceDirectory) ? 2 * STEP_SHARE : 1;
    return (await this.#options.disk.space(directory)).freeBytes + file.bytes - this.#share(keptShare);
  }

  /** Fits the reserve to what is stored, as far as there is room. True if it is whole. */
  async replenish(storedBytes: number): Promise<boolean> {
    const { reserveBytes } = this.#options;
    const steps = Math.ceil(storedBytes / STORED_BYTES_PER_RESERVED_BYTE / reserveBytes);
    const wantedBytes = reserveBytes * Math.min(Math.max(steps, 1), MAX_GROWTH);
    let isWhole = true;
    for (const file of new Set(this.#files.values())) {
      try {
        // Not for one step, unless it is the last, so that a store whose size wavers does not write it over and over.
        const excessBytes = file.bytes - wantedBytes;
        if (excessBytes > (steps > 1 ? reserveBytes : 0)) await file.shrinkBy(excessBytes, wantedBytes);
        else if (excessBytes < 0) await file.growTo(wantedBytes);
      } catch (error) {
        if (!isOutOfSpace(error)) throw error;
        this.noteFull(error);
        isWhole = false;
      }
    }
    return isWhole;
  }

  /** For a reserve that is whole. */
  async endShortageIfRoom(): Promise<void> {
    const { disk, logger } = this.#options;
    for (const { directory } of new Set(this.#files.values())) {
      if ((await disk.space(directory)).freeBytes < this.#share(RESUMING_SHARE)) return;
    }
    logger.warn({}, 'The disk has room again, and new messages are taken');
    this.#setShortage(undefined);
  }

  #setShortage(shortage: StorageError | undefined): void {
    this.#shortage = shortage;
    for (const listener of this.#listeners) listener();
  }

  #share(share: number): number {
    return Math.ceil(this.#options.reserveBytes * share);
  }

  /** A directory that has no reserve of its own is taken to be beside the first. */
  #fileFor(directory: string): ReserveFile {
    return this.#files.get(directory) ?? (this.#files.values().next().value as ReserveFile);
  }
}
