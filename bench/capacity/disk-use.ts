import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';

/** Longer than any pause between the steps in which a broker gives space back. */
const STILL_SECONDS = 6;
const MAX_WAIT_SECONDS = 60;

export interface DiskUse {
  files: number;
  bytes: number;
}

export function diskUse(directory: string): DiskUse {
  const use = { files: 0, bytes: 0 };
  for (const name of entriesOf(directory)) {
    const path = join(directory, name);
    const stats = statSync(path, { throwIfNoEntry: false });
    const part = stats?.isDirectory() ? diskUse(path) : { files: stats ? 1 : 0, bytes: stats?.size ?? 0 };
    use.files += part.files;
    use.bytes += part.bytes;
  }
  return use;
}

/** Waits until the use has stopped changing, but not for ever. */
export async function settledDiskUse(directory: string): Promise<DiskUse> {
  let use = diskUse(directory);
  for (let waited = 0, still = 0; still < STILL_SECONDS && waited < MAX_WAIT_SECONDS; waited++) {
    await delay(1000);
    const now = diskUse(directory);
    still = now.bytes === use.bytes && now.files === use.files ? still + 1 : 0;
    use = now;
  }
  return use;
}

/** The broker may remove a folder while it is being counted. */
function entriesOf(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
    throw error;
  }
}
