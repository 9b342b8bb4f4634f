import { bookKeeperShell, startBookKeeper } from '../../peers/bookkeeper.ts';
import { uniqueName } from '../../support/target.ts';

/** Holds `host:port` of a running ZooKeeper that has at least four bookies under `/ledgers`. */
export const ZOOKEEPER_VARIABLE = 'COMPAT_ZOOKEEPER';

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

/** A path for `--zookeeper-root` that no other test or run uses. */
export function uniqueRoot(): string {
  return `/${uniqueName('headrace')}`;
}
