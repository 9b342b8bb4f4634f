import type { SharedBackend } from '../../storage/backend.ts';
import type { StorageOptions } from '../../storage/storage.ts';
import { loadOrCreateClusterRecord } from '../cluster-record.ts';
import type { Definitions } from '../definitions.ts';
import type { Ownership } from '../ownership.ts';
import type { PeerMethod, Peers } from '../peers.ts';
import type { Placement } from '../placement.ts';
import { Balancer } from './balancer.ts';
import { clusterOwnership } from './cluster-ownership.ts';
import { ClusterStorage } from './cluster-storage.ts';
import { Directory } from './directory.ts';
import { Followers } from './followers.ts';
import { Holdings } from './holdings.ts';
import { checkLedgerStore, newBrokerId, peerSecret } from './identity.ts';
import { Membership } from './membership.ts';
import { ClusterPeers } from './peers/cluster-peers.ts';
import type { Connector } from './peers/peer-link.ts';
import type { BrokerRecord } from './records.ts';

/** Enough to spread evenly over a handful of brokers. Each costs a few logs when it moves. */
const DEFAULT_BUNDLE_COUNT = 32;
const ANNOUNCE_TIMEOUT_MS = 1000;

const ANNOUNCE: PeerMethod<readonly string[], void> = { name: 'cluster.announce', isRepeatable: true };

export interface ClusterOptions extends Pick<BrokerRecord, 'version' | 'addresses'> {
  /** Used only by the first broker that a cluster ever has. */
  readonly bundleCount?: number | undefined;
  /** Opens TLS connections to other brokers. Without it they are plain. */
  readonly connectEncrypted?: Connector | undefined;
}

export interface Cluster extends Placement {
  readonly peers: ClusterPeers;
  readonly membership: Membership;
  /** The other brokers that have joined. */
  others(): BrokerRecord[];
}

/** The broker owns nothing, and is unknown to the others, until it joins. */
export async function openCluster(
  backend: SharedBackend,
  options: ClusterOptions,
  storageOptions: StorageOptions,
): Promise<Cluster> {
  const { metadata } = backend;
  const { livenessClock: clock, messageClock, logger } = storageOptions;
  await checkLedgerStore(backend);
  const record = await loadOrCreateClusterRecord(metadata, options.bundleCount ?? DEFAULT_BUNDLE_COUNT);
  const [selfId, secret] = await Promise.all([newBrokerId(metadata), peerSecret(metadata)]);
  const { version, addresses, connectEncrypted } = options;
  const encrypted = connectEncrypted && { isEncrypted: true as const };
  const self: BrokerRecord = { id: selfId, version, startedAtMs: messageClock.nowMs(), addresses, ...encrypted };

  const followers = new Followers(metadata, clock, logger);
  const directory = await Directory.open(metadata, followers, record.bundleCount);
  const storage = new ClusterStorage(backend, followers, storageOptions);
  const shared = { selfId, directory, clock, logger };
  const holdings = new Holdings({ ...shared, backend, storage });
  const peers = new ClusterPeers({ ...shared, secret, holdings, connect: connectEncrypted });
  const catchUp = (keys: readonly string[]): Promise<void> => followers.catchUp(keys);
  const balancer = new Balancer({ ...shared, session: metadata.session, holdings, peers, catchUp });
  const ownership = clusterOwnership(record, self, directory, holdings, metadata.session);
  return {
    storage,
    ownership,
    peers,
    definitions: sharedDefinitions(followers, ownership, peers),
    membership: new Membership({ ...shared, self, metadata, holdings, balancer }),
    others: () => [...directory.brokers.values()].filter(({ id }) => id !== selfId),
    async close(): Promise<void> {
      peers.close();
      followers.stop();
      await storage.close();
    },
  };
}

function sharedDefinitions(followers: Followers, ownership: Ownership, peers: Peers): Definitions {
  peers.serve(ANNOUNCE, (keys) => followers.catchUp(keys));
  return {
    follow: (parent, follower) => followers.follow(parent, follower),
    async announce(keys): Promise<void> {
      const others = ownership.brokers().filter(({ id }) => id !== ownership.self.id);
      await Promise.allSettled(
        others.map((node) => peers.call(node, ANNOUNCE, keys, { timeoutMs: ANNOUNCE_TIMEOUT_MS })),
      );
    },
  };
}
