import type { DiskFile } from '../../disk/disk.ts';
import type { LedgerId } from '../ledger-store.ts';

/** Where one entry's record lies in its file. */
export interface Slot {
  readonly position: number;
  readonly bytes: number;
}

/** The consecutive entries that one file holds of one ledger. */
export interface Run {
  readonly ledgerId: LedgerId;
  readonly firstEntry: number;
  readonly slots: Slot[];
}

/** A journal file or a ledger file. */
export interface RecordFile {
  readonly path: string;
  read(target: Buffer, position: number): Promise<number>;
  /** The handle stays open until `use` has settled. */
  withHandle<T>(use: (handle: DiskFile) => Promise<T>): Promise<T>;
}

export function bytesOf(slots: readonly Slot[]): number {
  let bytes = 0;
  for (const slot of slots) bytes += slot.bytes;
  return bytes;
}
