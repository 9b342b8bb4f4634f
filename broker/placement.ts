import type { Backend } from '../storage/backend.ts';
import { type BundleStorage, Storage, type StorageOptions } from '../storage/storage.ts';
import { loadOrCreateClusterRecord } from './cluster-record.ts';
import { type Definitions, singleNodeDefinitions } from './definitions.ts';
import { type Ownership, singleNodeOwnership } from './ownership.ts';
import { LocalPeers, type Peers } from './peers.ts';

/** All that differs between a single node and a broker in a cluster. */
export interface Placement {
  readonly storage: BundleStorage;
  readonly ownership: Ownership;
  readonly peers: Peers;
  readonly definitions: Definitions;
  /** Finishes the writes under way. The caller closes the backend. */
  close(): Promise<void>;
}

export async function openSingleNode(backend: Backend, options: StorageOptions): Promise<Placement> {
  const { id, bundleCount } = await loadOrCreateClusterRecord(backend.metadata);
  const storage = await Storage.open(backend, options);
  return {
    storage,
    ownership: singleNodeOwnership(id, bundleCount),
    peers: new LocalPeers(),
    definitions: singleNodeDefinitions,
    close: () => storage.close(),
  };
}
