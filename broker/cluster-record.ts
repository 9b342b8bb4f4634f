import { randomBytes } from 'node:crypto';
import { parseJson, putJson } from '../storage/metadata/json.ts';
import { ABSENT, type MetadataStore } from '../storage/metadata/metadata-store.ts';
import { DEFAULT_BUNDLE_COUNT } from './ownership.ts';

const CLUSTER_KEY = 'cluster';

/** What is decided once for a body of data. */
export interface ClusterRecord {
  readonly id: string;
  readonly bundleCount: number;
}

export async function loadOrCreateClusterRecord(metadata: MetadataStore): Promise<ClusterRecord> {
  const stored = await metadata.get(CLUSTER_KEY);
  if (stored) return parseJson<ClusterRecord>(stored);
  // Command-line tools would take an id that starts with a dash for a flag.
  const id = randomBytes(16).toString('base64url').replace(/^-/, 'A');
  const record: ClusterRecord = { id, bundleCount: DEFAULT_BUNDLE_COUNT };
  await metadata.commit([putJson(CLUSTER_KEY, record, ABSENT)]);
  return record;
}
