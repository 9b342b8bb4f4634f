/**
 * Keys are paths such as `topics/abc`: segments of printable ASCII joined by `/`, built with `metadataKey`. A key may
 * have both a value and children, and needs no parent.
 */
export const MAX_KEY_BYTES = 1900;

/** Below ZooKeeper's limit of 1 MiB, so that what fits on one node fits in a cluster. */
export const MAX_VALUE_BYTES = 512 * 1024;

/** The version of a key that does not exist. A key's first version is 1, and each put adds one. */
export const ABSENT = 0;

export interface MetadataEntry {
  readonly key: string;
  readonly value: Buffer;
  readonly version: number;
}

export type MetadataWrite =
  | {
      readonly type: 'put';
      readonly key: string;
      readonly value: Buffer;
      readonly ifVersion?: number;
      /** The key vanishes when this store is closed or its process dies. */
      readonly ephemeral?: boolean;
    }
  | { readonly type: 'delete'; readonly key: string; readonly ifVersion?: number }
  | { readonly type: 'check'; readonly key: string; readonly ifVersion: number };

/** Reads that need no waiting. */
export interface ImmediateReads {
  get(key: string): MetadataEntry | undefined;
  /** What `list` would give, from the child after `afterKey` on and with at most `limit` entries. */
  page(parent: string, afterKey: string | undefined, limit: number): MetadataEntry[];
}

/** Holds definitions, never per-message state. Failures are `StorageError`s; a key or value out of bounds is a `RangeError`. */
export interface MetadataStore {
  /** Set once the store has stopped taking commits for good. */
  readonly failure: unknown;
  /** Offered by a store on this machine's disk, so that a start need not read what may never be asked for. */
  readonly immediate?: ImmediateReads;
  get(key: string): Promise<MetadataEntry | undefined>;
  /** The direct children of `parent` that have a value, in key order. */
  list(parent: string): Promise<MetadataEntry[]>;
  /**
   * Applies all of the writes or, with `VERSION_CONFLICT`, none. Resolves once they are on disk. Commits apply and
   * settle in call order, and those made together share a sync. Deleting a missing key is no error.
   */
  commit(writes: readonly MetadataWrite[]): Promise<void>;
  /** Calls back with the key after each committed change to a direct child of `parent`. Returns the way to stop. */
  watch(parent: string, listener: (key: string) => void): () => void;
  close(): Promise<void>;
}
