import { StorageError } from '../errors.ts';
import { ABSENT, type MetadataWrite } from './metadata-store.ts';

/** What a key becomes. `null` stands for its removal. */
export type Change = { readonly value: Buffer; readonly version: number; readonly ephemeral: boolean } | null;

/**
 * Works out a commit's effect on each key without applying it, or throws `VERSION_CONFLICT`. Each write sees the ones
 * before it, as in a ZooKeeper multi.
 */
export function planChanges(
  writes: readonly MetadataWrite[],
  storedVersionOf: (key: string) => number,
): Map<string, Change> {
  const changes = new Map<string, Change>();
  for (const write of writes) {
    const { key, ifVersion } = write;
    const version = changes.has(key) ? (changes.get(key)?.version ?? ABSENT) : storedVersionOf(key);
    if (ifVersion !== undefined && ifVersion !== version) {
      throw new StorageError('VERSION_CONFLICT', `the metadata key ${key} has version ${version}, not ${ifVersion}`);
    }
    if (write.type === 'put') {
      changes.set(key, { value: write.value, version: version + 1, ephemeral: write.ephemeral === true });
    } else if (write.type === 'delete' && version !== ABSENT) {
      changes.set(key, null);
    }
  }
  return changes;
}

export function parentOf(key: string): string {
  return key.slice(0, Math.max(key.lastIndexOf('/'), 0));
}
