import type { ShortageSignal } from '../storage/disk/disk-reserve.ts';
import { nodeDisk } from '../storage/disk/node-disk.ts';
import type { LedgerStore } from '../storage/ledger/ledger-store.ts';
import type { AlarmOptions } from './alarms.ts';

export type FreeSpace = Pick<AlarmOptions, 'measureFreeBytes' | 'freeLimitBytes' | 'store'>;

/** A small in-memory store would never be free of the alarm if the limit for disks applied to it. */
const MAX_KEPT_FREE_SHARE = 1 / 8;

/** What this user may still write on the fullest of the directories' file systems. */
export function diskSpace(directories: readonly string[], freeLimitBytes: number, store?: ShortageSignal): FreeSpace {
  const measureFreeBytes = async (): Promise<number> => {
    const systems = await Promise.all(directories.map((directory) => nodeDisk.space(directory)));
    return Math.min(...systems.map(({ freeBytes }) => freeBytes));
  };
  return { measureFreeBytes, freeLimitBytes, store };
}

/** Bookies watch their own disks, and stop taking writes before they are full. */
export const noOwnSpace: FreeSpace = { measureFreeBytes: async () => Number.MAX_SAFE_INTEGER, freeLimitBytes: 0 };

export async function memorySpace(store: LedgerStore, maxBytes: number, freeLimitBytes: number): Promise<FreeSpace> {
  const { MemoryLedgerStore } = await import('../storage/ledger/memory/memory-ledger-store.ts');
  if (!(store instanceof MemoryLedgerStore)) throw new TypeError('the store is not in memory');
  return {
    measureFreeBytes: async () => Math.max(maxBytes - store.sizeBytes, 0),
    freeLimitBytes: Math.min(freeLimitBytes, maxBytes * MAX_KEPT_FREE_SHARE),
  };
}
