/** Fixed when the data directory is created, because state is stored by bundle. */
export const DEFAULT_BUNDLE_COUNT = 16;

export interface BrokerNode {
  readonly id: number;
}

/**
 * Partitions, coordinators and virtual hosts hash into bundles, and each bundle belongs to one broker. A handler asks
 * before it serves any of them.
 */
export interface Ownership {
  /** 22 URL-safe characters, the same for the life of the data. */
  readonly clusterId: string;
  readonly self: BrokerNode;
  readonly bundleCount: number;
  brokers(): readonly BrokerNode[];
  bundleOf(key: string): number;
  ownerOf(bundle: number): BrokerNode;
}

/** The key by which a partition hashes into a bundle. */
export function partitionKey(topicId: string, partition: number): string {
  return `${topicId}-${partition}`;
}

/** 32-bit FNV-1a over UTF-16 code units. Stored state is found by this hash, so it can never change. */
function hashKey(key: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}

/** The case in which one broker owns every bundle. */
export function singleNodeOwnership(clusterId: string, bundleCount: number): Ownership {
  const self: BrokerNode = { id: 1 };
  return {
    clusterId,
    self,
    bundleCount,
    brokers: () => [self],
    bundleOf: (key) => hashKey(key) % bundleCount,
    ownerOf: () => self,
  };
}
