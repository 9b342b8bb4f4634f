import type { SharedBackend } from './backend.ts';
import { StorageError } from './errors.ts';

export async function openClusterBackend(_options: object): Promise<SharedBackend> {
  throw new StorageError('UNAVAILABLE', 'this build has no BookKeeper client');
}
