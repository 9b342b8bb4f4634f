import type { MetadataSession } from '../../storage/metadata/shared-metadata-store.ts';
import type { ClusterRecord } from '../cluster-record.ts';
import { type BrokerNode, hashKey, NO_BROKER, type Ownership } from '../ownership.ts';
import type { Directory } from './directory.ts';
import type { Holdings } from './holdings.ts';

/** Of its own bundles a broker goes by what it holds, and of the others by what the metadata last said. */
export function clusterOwnership(
  { id: clusterId, bundleCount }: ClusterRecord,
  self: BrokerNode,
  directory: Directory,
  holdings: Holdings,
  session: MetadataSession,
): Ownership {
  session.onChange(() => directory.changed());
  const owns = (bundle: number): boolean => holdings.serving(bundle) !== undefined;
  return {
    clusterId,
    isCluster: true,
    self,
    bundleCount,
    isConnected: () => session.isLive,
    brokers: () =>
      [self, ...[...directory.brokers.values()].filter(({ id }) => id !== self.id)].sort((a, b) => a.id - b.id),
    bundleOf: (key) => hashKey(key) % bundleCount,
    ownerOf(bundle) {
      if (owns(bundle)) return self;
      const owner = directory.owners.get(bundle);
      if (!owner || owner.brokerId === self.id || owner.epoch !== directory.epochOf(bundle)) return NO_BROKER;
      return directory.brokers.get(owner.brokerId) ?? NO_BROKER;
    },
    owns,
    epochOf: (bundle) => holdings.serving(bundle)?.epoch ?? directory.epochOf(bundle) ?? 0,
    addTenant(tenant) {
      holdings.tenants.add(tenant);
      return () => holdings.tenants.delete(tenant);
    },
    onChange: (listener) => directory.onChange(listener),
  };
}
