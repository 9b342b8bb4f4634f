/** The tombstones below `endOffset` that are in no earlier group, and when they were first compacted. */
export interface TombstoneGroup {
  readonly endOffset: number;
  readonly compactedAtMs: number;
}

/** How far compaction has come. It is kept in the metadata, so that it can be judged without opening the log. */
export interface CompactionProgress {
  /** Below this offset no key has two records. */
  readonly cleanedOffset: number;
  /** Oldest first. */
  readonly tombstones: readonly TombstoneGroup[];
  /** When the first marker that has outlived its transaction's records may go. */
  readonly markerHorizonMs?: number;
}

export const NEVER_COMPACTED: CompactionProgress = { cleanedOffset: 0, tombstones: [] };
