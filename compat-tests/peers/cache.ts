import { existsSync } from 'node:fs';
import { mkdir, open, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { eventually } from '../support/eventually.ts';
import { requireProgram } from '../support/programs.ts';

export const INSTALL_TIMEOUT_MS = 15 * 60_000;

export function cachePath(name: string): string {
  const { HEADRACE_PEER_CACHE, XDG_CACHE_HOME } = process.env;
  return resolve(HEADRACE_PEER_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'headrace'), name);
}

/**
 * Fills a directory of the cache once, and returns its path.
 *
 * A conda environment cannot be moved, which rules out building elsewhere and renaming. Instead a marker is written
 * last, and a directory without it is thrown away. The lock is the kernel's, so a killed installer releases it.
 */
export async function installOnce(
  name: string,
  installer: { program: string; remedy: string },
  install: (directory: string) => Promise<void>,
): Promise<string> {
  const directory = cachePath(name);
  const marker = join(directory, '.installed');
  if (existsSync(marker)) return directory;
  requireProgram(installer.program, installer.remedy);

  const { tryLock }: { tryLock(fd: number): boolean } = createRequire(import.meta.url)('fs-native-extensions');
  await mkdir(cachePath('.'), { recursive: true });
  const lock = await open(`${directory}.lock`, 'a');
  try {
    const patience = { timeoutMs: INSTALL_TIMEOUT_MS, intervalMs: 250 };
    await eventually(() => tryLock(lock.fd), `another process to finish installing ${name}`, patience);
    if (existsSync(marker)) return directory;
    console.error(`Installing ${name} in ${directory}`);
    await rm(directory, { recursive: true, force: true });
    await install(directory);
    await writeFile(marker, '');
    return directory;
  } finally {
    await lock.close();
  }
}
