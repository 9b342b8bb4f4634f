import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { runProgram } from '../../compat-tests/support/programs.ts';

/** A broker may keep the newest part of a log in its own memory. */
const MIN_COLD_SHARE = 0.9;
/** With no blocks to copy, `nocache` asks the kernel to drop the whole file, which needs no privilege. */
const EVICT_FILES = 'for file; do dd if="$file" iflag=nocache count=0 status=none || test ! -e "$file" || exit; done';

/** Drops every file under `directory` from the page cache. Only clean pages can go, so it syncs first. */
export async function evictFromPageCache(directory: string): Promise<void> {
  await runProgram({ command: 'sync', args: ['--file-system', directory] });
  await runProgram({ command: 'sh', args: ['-c', EVICT_FILES, 'sh', ...(await listFiles(directory))] });
}

/** A running broker may remove a directory at any moment. */
async function listFiles(directory: string): Promise<string[]> {
  const entries = await readdir(directory, { withFileTypes: true }).catch((error) => {
    if (existsSync(directory)) throw error;
    return [];
  });
  const files = entries.map((entry) => {
    const path = join(directory, entry.name);
    return entry.isDirectory() ? listFiles(path) : [path];
  });
  return (await Promise.all(files)).flat();
}

export function requireColdRead(diskReadBytes: number, backlogBytes: number): void {
  const share = diskReadBytes / backlogBytes;
  if (share >= MIN_COLD_SHARE) return;
  const finding = `The backlog was not cold: only ${Math.floor(share * 100)}% of it came from the disk`;
  throw new Error(`${finding}. TMPDIR must be on a disk, and --max-mib far above a broker's own cache.`);
}
