import type { BufferLoan } from '../buffer-loan.ts';
import type { Latencies } from '../latencies.ts';

/** A positive safe integer that a store never hands out twice, restarts included. */
export type LedgerId = number;

/**
 * What "acknowledged" means. `fsync`: on disk. `os`: written to the operating system, which survives the death of the
 * process but not a power cut.
 */
export type Durability = 'fsync' | 'os';

/** The CRC-32C of the last `bytes` of an entry's last part. A store may trust it, so a wrong one makes the entry unreadable. */
export interface TailChecksum {
  readonly bytes: number;
  readonly checksum: number;
}

/** The only writer that a ledger ever has. */
export interface LedgerWriter {
  /**
   * Appends one entry, the concatenation of `parts`. Entries are numbered from 0 in call order, and appends settle in
   * that order. Once this resolves, the entry and all before it in this ledger are as durable as asked, and readable.
   * After one append fails every later one does. The caller may reuse `parts` once the append has succeeded, and no
   * sooner, so a store copies what it needs for longer.
   */
  append(parts: readonly Buffer[], durability: Durability, tail?: TailChecksum): Promise<void>;
  /** Resolves once every entry appended so far is on disk, but for those refused with `FULL`, which are not stored. */
  sync(): Promise<void>;
  /** Syncs, and makes the ledger immutable. */
  close(): Promise<void>;
  /** Only in a store whose own repairs close ledgers. */
  readonly closure?: ClosureCheck | undefined;
}

/** Finds out that an idle ledger was closed behind its writer's back, which would otherwise take a failed append. */
export interface ClosureCheck {
  /** Whether there is reason to ask. It is cheap, and never true while an append is under way. */
  readonly isDue: boolean;
  /** False if it cannot tell. */
  wasClosed(): Promise<boolean>;
}

export interface LedgerOptions {
  /** The ledger's writes lead to space being freed, so they may use what a full store holds in reserve. */
  readonly usesReserve?: boolean;
  /** It frees space only once it is whole, and may be large, so it leaves some of the reserve to the others. */
  readonly isCopy?: boolean;
}

export interface ReadRange {
  readonly firstEntry: number;
  /** Inclusive. The caller knows that this entry exists. */
  readonly lastEntry: number;
  /** The read ends with the entry that reaches this many bytes, or sooner. */
  readonly maxBytes: number;
  /** The store may read into this. The entries are then good only until it is given back. */
  readonly loan?: BufferLoan;
}

/**
 * Stores ledgers: append-only sequences of opaque entries. After any crash a ledger holds a prefix of what was appended,
 * with no gap, and that prefix includes everything acknowledged at a durability that covers the crash.
 *
 * Failures are `StorageError`s. An idle ledger costs no file descriptor, timer or buffer.
 */
export interface LedgerStore {
  /** How long the journal's syncs have taken, for a store that has one. */
  readonly syncTimes?: Latencies;
  /** The largest entry that `append` takes. */
  readonly maxEntryBytes: number;
  /** Set once the store has stopped taking writes for good, as after a failed sync. */
  readonly failure: Error | undefined;
  /** Set while the store refuses, with `FULL`, every append to a ledger that does not use the reserve. */
  readonly shortage?: Error | undefined;
  /** Separate from `create` so that a ledger can be recorded in the metadata before it exists. */
  allocateId(): Promise<LedgerId>;
  create(id: LedgerId, options?: LedgerOptions): Promise<LedgerWriter>;
  /**
   * Consecutive entries from `firstEntry`, at least one, checked against their checksums. The caller must not change
   * the buffers, and may keep them.
   */
  read(id: LedgerId, range: ReadRange): Promise<Buffer[]>;
  /**
   * Fences the ledger's writer, closes the ledger and makes what it holds durable. Resolves to its number of entries,
   * which is the same on every later call. A ledger that was never created has none.
   */
  recover(id: LedgerId): Promise<number>;
  /** Deletes a ledger, open or not, for good. Its space comes back soon after. A missing ledger is no error. */
  delete(id: LedgerId): Promise<void>;
  /** Finishes and syncs the writes under way, and releases every handle. Open ledgers stay open, to be recovered. */
  close(): Promise<void>;
}
