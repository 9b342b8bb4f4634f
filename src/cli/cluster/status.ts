import { BROKERS, type BrokerRecord, OWNERS, type OwnerRecord } from '../../../broker/cluster/records.ts';
import { CLUSTER_KEY, type ClusterRecord } from '../../../broker/cluster-record.ts';
import { checkFormatVersion, StorageError } from '../../../storage/errors.ts';
import { describeBookies, type UnderReplicatedLedger } from '../../../storage/ledger/bookkeeper/describe-bookies.ts';
import { parseJson } from '../../../storage/metadata/json.ts';
import { FORMAT_VERSION, keyOf, Layout } from '../../../storage/metadata/zookeeper/layout.ts';
import { readAll } from '../../../storage/metadata/zookeeper/read-all.ts';
import type { ZooKeeper } from '../../../storage/zookeeper/zookeeper.ts';
import { authorityOf } from '../../network/addresses.ts';

export interface BrokerStatus {
  readonly id: number;
  readonly state: 'serving' | 'leaving';
  readonly version: string;
  /** In ISO 8601. */
  readonly startedAt: string;
  /** `host:port` by protocol. */
  readonly addresses: Readonly<Record<string, string>>;
}

export interface BundleStatus {
  readonly bundle: number;
  /** Both are null while it has no owner. */
  readonly brokerId: number | null;
  readonly epoch: number | null;
}

export interface BookieStatus {
  readonly id: string;
  readonly state: 'writable' | 'read-only' | 'lost';
}

/** What `headrace cluster status --json` prints. */
export interface ClusterStatus {
  readonly clusterId: string;
  readonly brokers: readonly BrokerStatus[];
  readonly bundles: readonly BundleStatus[];
  readonly bookies: readonly BookieStatus[];
  readonly underReplicatedLedgers: readonly UnderReplicatedLedger[];
  /** The list above was cut short. */
  readonly hasMoreUnderReplicatedLedgers: boolean;
  /** One sentence each. None if all is well. */
  readonly problems: readonly string[];
}

export interface ClusterRoots {
  readonly zookeeperRoot: string;
  readonly ledgersRoot: string;
}

async function readRecord<Value>(zookeeper: ZooKeeper, layout: Layout, key: string): Promise<Value | undefined> {
  const node = await zookeeper.get(layout.pathOf(key));
  return node && parseJson<Value>({ key, value: node.data, version: node.version + 1 });
}

/** Without those that vanish while they are read. */
async function readRecords<Value>(zookeeper: ZooKeeper, layout: Layout, parent: string): Promise<Value[]> {
  const records: Value[] = [];
  await readAll((await zookeeper.children(layout.directoryOf(parent))) ?? [], async (name) => {
    const record = await readRecord<Value>(zookeeper, layout, keyOf(parent, name));
    if (record) records.push(record);
  });
  return records;
}

async function readClusterRecord(zookeeper: ZooKeeper, layout: Layout): Promise<ClusterRecord> {
  const format = await zookeeper.get(layout.format);
  if (format) checkFormatVersion(`the ZooKeeper root ${layout.root}`, Number(format.data.toString()), FORMAT_VERSION);
  const cluster = format && (await readRecord<ClusterRecord>(zookeeper, layout, CLUSTER_KEY));
  if (cluster) return cluster;
  const remedy = 'give the --zookeeper-root that its brokers have, or start the first one';
  throw new StorageError('UNAVAILABLE', `ZooKeeper has no Headrace cluster at ${layout.root}; ${remedy}`);
}

function brokerStatusOf({ id, isLeaving, version, startedAtMs, addresses }: BrokerRecord): BrokerStatus {
  return {
    id,
    state: isLeaving ? 'leaving' : 'serving',
    version,
    startedAt: new Date(startedAtMs).toISOString(),
    addresses: Object.fromEntries(Object.entries(addresses).map(([name, address]) => [name, authorityOf(address)])),
  };
}

function problemsOf(status: Omit<ClusterStatus, 'problems'>): string[] {
  const unowned = status.bundles.filter(({ brokerId }) => brokerId === null).length;
  const ledgers = `${status.hasMoreUnderReplicatedLedgers ? 'more than ' : ''}${status.underReplicatedLedgers.length}`;
  const problems = [
    status.brokers.length === 0 && 'No broker is running.',
    unowned > 0 && `Bundles with no owner: ${unowned} of ${status.bundles.length}.`,
    status.bookies.every(({ state }) => state !== 'writable') && 'No bookie takes writes.',
    ...status.bookies.map(({ id, state }) => state !== 'writable' && `Bookie ${id} is ${state}.`),
    status.underReplicatedLedgers.length > 0 && `Ledgers that wait for AutoRecovery: ${ledgers}.`,
  ];
  return problems.filter((problem) => problem !== false);
}

/** Only reads, and only ZooKeeper. It is no snapshot: a hand-over under way may be seen in part. */
export async function readClusterStatus(zookeeper: ZooKeeper, roots: ClusterRoots): Promise<ClusterStatus> {
  const layout = new Layout(roots.zookeeperRoot);
  // The server that answers may lag behind the others.
  await zookeeper.sync();
  const cluster = await readClusterRecord(zookeeper, layout);
  const [brokers, owners, storage] = await Promise.all([
    readRecords<BrokerRecord>(zookeeper, layout, BROKERS),
    readRecords<OwnerRecord>(zookeeper, layout, OWNERS),
    describeBookies(zookeeper, roots.ledgersRoot),
  ]);
  const ownerOf = new Map(owners.map((owner) => [owner.bundle, owner]));
  const status = {
    clusterId: cluster.id,
    brokers: brokers.map(brokerStatusOf).sort((a, b) => a.id - b.id),
    bundles: Array.from({ length: cluster.bundleCount }, (_, bundle) => {
      const { brokerId = null, epoch = null } = ownerOf.get(bundle) ?? {};
      return { bundle, brokerId, epoch };
    }),
    bookies: [
      ...storage.writable.map((id): BookieStatus => ({ id, state: 'writable' })),
      ...storage.readOnly.map((id): BookieStatus => ({ id, state: 'read-only' })),
      ...storage.lost.map((id): BookieStatus => ({ id, state: 'lost' })),
    ],
    underReplicatedLedgers: storage.underReplicated,
    hasMoreUnderReplicatedLedgers: storage.hasMoreUnderReplicated,
  };
  return { ...status, problems: problemsOf(status) };
}
