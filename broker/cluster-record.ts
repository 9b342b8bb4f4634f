import { randomBytes } from 'node:crypto';
import { isStorageError } from '../storage/errors.ts';
import { parseJson } from '../storage/metadata/json.ts';
import { ABSENT, type MetadataEntry, type MetadataStore } from '../storage/metadata/metadata-store.ts';
import { DEFAULT_BUNDLE_COUNT } from './ownership.ts';

export const CLUSTER_KEY = 'cluster';

/** What is decided once for a body of data. */
export interface ClusterRecord {
  readonly id: string;
  readonly bundleCount: number;
}

/** For a key that never changes. Of brokers that start together, the first to write decides its value. */
export async function getOrCreate(metadata: MetadataStore, key: string, create: () => Buffer): Promise<MetadataEntry> {
  for (;;) {
    const stored = await metadata.get(key);
    if (stored) return stored;
    await metadata.commit([{ type: 'put', key, value: create(), ifVersion: ABSENT }]).catch((error: unknown) => {
      if (!isStorageError(error, 'VERSION_CONFLICT')) throw error;
    });
  }
}

export async function loadOrCreateClusterRecord(
  metadata: MetadataStore,
  bundleCount = DEFAULT_BUNDLE_COUNT,
): Promise<ClusterRecord> {
  const create = (): Buffer => {
    // Command-line tools would take an id that starts with a dash for a flag.
    const id = randomBytes(16).toString('base64url').replace(/^-/, 'A');
    return Buffer.from(JSON.stringify({ id, bundleCount } satisfies ClusterRecord));
  };
  return parseJson<ClusterRecord>(await getOrCreate(metadata, CLUSTER_KEY, create));
}
