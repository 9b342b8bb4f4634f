import { randomInt } from 'node:crypto';
import type { Clock } from '../../clock.ts';
import type { Disk } from '../../disk/disk.ts';
import { nodeDisk } from '../../disk/node-disk.ts';
import type { Logger } from '../../logger.ts';

const MIB = 1024 * 1024;

/** Positions within a file are stored in 32 bits, and a file may pass its target size by one group. */
const MAX_FILE_BYTES = 1024 * MIB;

export interface Tuning {
  readonly maxEntryBytes: number;
  /** A journal file is sealed once it has this many bytes, or `fileRecords` records. */
  readonly fileBytes: number;
  /** Bounds the journal's index, which is in memory, and the pause for sorting it. */
  readonly fileRecords: number;
  /** Appends wait while more sealed journal files than this are still to be flushed. Bounds the replay at start-up. */
  readonly maxSealedFiles: number;
  /** Descriptors for reading ledger files. */
  readonly maxOpenFiles: number;
  /** A journal file is adopted, not copied, if it stays with one ledger for this many bytes on average. */
  readonly adoptStretchBytes: number;
  /** The journal file in use is not sealed early for fewer deleted bytes than this. */
  readonly minReclaimBytes: number;
  /** The reading thread starts after this much of large reads. */
  readonly readThreadAfterBytes: number;
  /** The least that is held in reserve on each file system. */
  readonly reserveBytes: number;
}

const DEFAULT_TUNING: Tuning = {
  maxEntryBytes: 128 * MIB,
  fileBytes: 64 * MIB,
  fileRecords: 65_536,
  maxSealedFiles: 16,
  maxOpenFiles: 64,
  adoptStretchBytes: 8 * 1024,
  minReclaimBytes: 64 * 1024,
  readThreadAfterBytes: 32 * MIB,
  reserveBytes: 4 * MIB,
};

export interface LocalLedgerStoreOptions extends Partial<Tuning> {
  readonly ledgerDirectory: string;
  readonly journalDirectory: string;
  readonly logger: Logger;
  /** Paces the reclaiming of space. */
  readonly clock: Clock;
  /** Shared between the write under way, the copy buffer and the index cache. One larger entry is still taken whole. */
  readonly bufferBytes: number;
  readonly disk?: Disk;
  /** For a store that does not exist yet. Random by default. */
  readonly newStoreId?: number;
}

export interface Settings extends Required<LocalLedgerStoreOptions> {
  readonly groupBytes: number;
  readonly copyBytes: number;
  readonly indexCacheBytes: number;
}

export function resolveSettings(options: LocalLedgerStoreOptions): Settings {
  const tuning = { ...DEFAULT_TUNING };
  for (const name of Object.keys(tuning) as (keyof Tuning)[]) tuning[name] = options[name] ?? tuning[name];
  for (const [name, value] of Object.entries({ ...tuning, bufferBytes: options.bufferBytes })) {
    if (!(value >= 1)) throw new RangeError(`${name} must be at least 1, not ${value}`);
  }
  if (Math.max(tuning.fileBytes, tuning.maxEntryBytes) > MAX_FILE_BYTES) {
    throw new RangeError(`fileBytes and maxEntryBytes must be at most ${MAX_FILE_BYTES}`);
  }
  const quarterBytes = Math.ceil(options.bufferBytes / 4);
  return {
    ...options,
    ...tuning,
    disk: options.disk ?? nodeDisk,
    // Clients cannot know it, so no payload can pass for a group header when recovery searches a torn tail.
    newStoreId: options.newStoreId ?? randomInt(2 ** 32),
    groupBytes: Math.min(quarterBytes, 4 * MIB),
    copyBytes: Math.min(2 * quarterBytes, 16 * MIB),
    indexCacheBytes: Math.min(quarterBytes, 8 * MIB),
  };
}
