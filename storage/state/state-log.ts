import type { Durability } from '../ledger/ledger-store.ts';

export interface StateChange {
  /** Stored as UTF-8. */
  readonly key: string;
  /** Null deletes the key. The state log keeps the buffer, so it should not be a view of a large one. */
  readonly value: Buffer | null;
}

/** A small table that is held in memory and kept in an internal log, which compacts itself. */
export interface StateLog {
  /** Reads see a write once it has resolved. */
  get(key: string): Buffer | undefined;
  entries(): IterableIterator<[key: string, value: Buffer]>;
  /**
   * Applies all of the changes or, after a crash, none. Writes apply and resolve in call order. `durability` defaults
   * to the broker's.
   */
  write(changes: readonly StateChange[], durability?: Durability): Promise<void>;
  /** Resolves once the writes made so far are on disk, whatever their durability. */
  sync(): Promise<void>;
}
