import type { FileHandle } from 'node:fs/promises';
import { createRequire } from 'node:module';

interface Locks {
  tryLock(descriptor: number, options: { shared: boolean }): boolean;
}

/** The operating system's lock, which ends with the handle or its process. An exclusive one needs a writable handle. */
export function tryLock(file: FileHandle, mode: 'exclusive' | 'shared'): boolean {
  const locks = createRequire(import.meta.url)('fs-native-extensions') as Locks;
  return locks.tryLock(file.fd, { shared: mode === 'shared' });
}
