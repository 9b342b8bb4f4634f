import type { Disk } from './disk.ts';

/** Replaces any file of that name, and syncs the new one. The caller syncs the directory. */
export async function writeSyncedFile(disk: Disk, path: string, parts: readonly Buffer[]): Promise<void> {
  await disk.remove(path);
  const file = await disk.open(path, 'create');
  try {
    await file.write(parts, 0);
    await file.sync();
  } finally {
    await file.close();
  }
}
