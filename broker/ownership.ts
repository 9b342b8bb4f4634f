/** Fixed when the data directory is created, because state is stored by bundle. */
export const DEFAULT_BUNDLE_COUNT = 16;
/** Deleting a topic writes a key for each bundle that it is in, and all must fit one commit to ZooKeeper. */
export const MAX_BUNDLE_COUNT = 2048;

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface BrokerNode {
  readonly id: number;
  /** In a cluster: where its listeners are reached, by protocol. */
  readonly addresses?: Readonly<Record<string, Address>>;
}

/** The owner of a bundle that is between two brokers. */
export const NO_BROKER: BrokerNode = { id: -1 };

/** Whatever keeps state for bundles. On a single node nothing is ever acquired or released. */
export interface Tenant {
  /**
   * Reads what must be known before the bundle is served. Its storage is open, and its clients wait. After a failure the
   * bundle is let go again, with a `release` for every tenant.
   */
  prepare?(bundle: number): Promise<void>;
  /** The broker has gained a bundle, and serves it from now on. In a cluster it owns none while handlers start. */
  acquired?(bundle: number): void;
  /**
   * The broker no longer serves a bundle. Send its clients away, finish the writes under way and forget all of it, without
   * waiting for a client. Its storage stays open until this resolves, unless it was lost, and then every write fails.
   */
  release(bundle: number): Promise<void>;
  /** What moving the bundle would disturb, in client connections. The cheapest bundles are handed over first. */
  costOfMoving?(bundle: number): number;
}

/**
 * Partitions, coordinators and virtual hosts hash into bundles, and each bundle belongs to one broker. A handler asks
 * before it serves any of them.
 */
export interface Ownership {
  /** 22 URL-safe characters, the same for the life of the data. */
  readonly clusterId: string;
  readonly isCluster: boolean;
  readonly self: BrokerNode;
  readonly bundleCount: number;
  /** False while this broker is cut off from the metadata, and so does not know who owns what. `onChange` tells of it. */
  isConnected(): boolean;
  brokers(): readonly BrokerNode[];
  bundleOf(key: string): number;
  /** May be `NO_BROKER`. Another broker's ownership is known a moment late. */
  ownerOf(bundle: number): BrokerNode;
  owns(bundle: number): boolean;
  /** Rises with each change of owner. In a cluster it is also the epoch of the bundle's logs. */
  epochOf(bundle: number): number;
  /** Returns the way to stop. */
  addTenant(tenant: Tenant): () => void;
  /** Calls back after a broker has come or gone, or a bundle's owner has changed. Returns the way to stop. */
  onChange(listener: () => void): () => void;
}

/** The key by which a partition hashes into a bundle. */
export function partitionKey(topicId: string, partition: number): string {
  return `${topicId}-${partition}`;
}

/** 32-bit FNV-1a over UTF-16 code units. Stored state is found by this hash, so it can never change. */
export function hashKey(key: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}

/** The case in which one broker owns every bundle. */
export function singleNodeOwnership(clusterId: string, bundleCount: number): Ownership {
  const self: BrokerNode = { id: 1 };
  return {
    clusterId,
    isCluster: false,
    self,
    bundleCount,
    isConnected: () => true,
    brokers: () => [self],
    bundleOf: (key) => hashKey(key) % bundleCount,
    ownerOf: () => self,
    owns: () => true,
    epochOf: () => 0,
    addTenant: () => () => {},
    onChange: () => () => {},
  };
}
