import { createHash } from 'node:crypto';
import { bookKeeperShell, startBookKeeper } from '../../peers/bookkeeper.ts';
import { uniqueName } from '../../support/target.ts';

/** Holds `host:port` of a running ZooKeeper that has at least four bookies under `/ledgers`. */
export const ZOOKEEPER_VARIABLE = 'COMPAT_ZOOKEEPER';
/** Above 1, tests that start their own broker start this many on that ZooKeeper instead. */
export const BROKER_COUNT_VARIABLE = 'COMPAT_BROKER_COUNT';

export interface ClusterStorage {
  /** ZooKeeper's `host:port`. */
  zookeeper: string;
  /** Runs a command of BookKeeper's shell and returns what it printed. */
  shell(args: string[]): Promise<string>;
  /** Ends ZooKeeper and the bookies if they were started for this caller. */
  stop(): Promise<void>;
}

/**
 * ZooKeeper and four bookies, for a test that harms neither: those that the environment names, or else new ones.
 * Other tests may be using them, so keep to a root of your own and to your own ledgers.
 */
export async function openClusterStorage(): Promise<ClusterStorage> {
  const running = process.env[ZOOKEEPER_VARIABLE];
  if (running) return { zookeeper: running, shell: (args) => bookKeeperShell(running, args), stop: async () => {} };
  const peer = await startBookKeeper();
  return { zookeeper: peer.zooKeeper.address, shell: (args) => peer.shell(args), stop: () => peer.destroy() };
}

/** The cluster that the environment asks tests to start in place of one broker, if it does. */
export function requestedCluster(): { count: number; zookeeper: string } | undefined {
  const [count, zookeeper] = [Number(process.env[BROKER_COUNT_VARIABLE] ?? 1), process.env[ZOOKEEPER_VARIABLE]];
  if (count === 1) return undefined;
  if (!(count > 1 && zookeeper)) {
    throw new Error(`${BROKER_COUNT_VARIABLE} takes a number of brokers, and needs ${ZOOKEEPER_VARIABLE} beside it`);
  }
  return { count, zookeeper };
}

/** A path for `--zookeeper-root` that no other test or run uses. */
export function uniqueRoot(): string {
  return `/${uniqueName('headrace')}`;
}

const ROOT_OF_THIS_RUN = uniqueRoot();

/** The root of the cluster that stands in for a data directory, whose name may recur in another run. */
export function rootInPlaceOf(dataDir: string): string {
  return `${ROOT_OF_THIS_RUN}-${createHash('sha1').update(dataDir).digest('hex')}`;
}
