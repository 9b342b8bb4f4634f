import { hashKey } from '../../../broker/ownership.ts';
import { type BrokerStatus, type ClusterStatus, readClusterStatus } from '../../../src/cli/cluster/status.ts';
import { createLogger } from '../../../src/logging.ts';
import { connectZooKeeper, type ZooKeeperClient } from '../../../storage/zookeeper/client.ts';
import { LEDGERS_ROOT } from '../../peers/bookkeeper.ts';
import { eventually } from '../../support/eventually.ts';

export async function withZooKeeper<T>(hosts: string, use: (client: ZooKeeperClient) => Promise<T>): Promise<T> {
  const client = await connectZooKeeper({
    hosts,
    sessionTimeoutMs: 30_000,
    logger: createLogger('silent', process.stderr),
  });
  return use(client).finally(() => client.close());
}

function isBalanced({ brokers, bundles }: ClusterStatus, brokerCount: number): boolean {
  const counts = brokers.map(({ id }) => bundles.filter(({ brokerId }) => brokerId === id).length);
  const isAllOwned = counts.reduce((sum, count) => sum + count, 0) === bundles.length;
  return brokers.length === brokerCount && isAllOwned && Math.max(...counts) - Math.min(...counts) <= 1;
}

/** Waits until this many brokers share every bundle evenly, after which none moves of its own accord. */
export function untilBalanced(zookeeper: string, zookeeperRoot: string, brokerCount: number): Promise<ClusterStatus> {
  return withZooKeeper(zookeeper, (client) => {
    const balanced = async (): Promise<ClusterStatus | false> => {
      const status = await readClusterStatus(client, { zookeeperRoot, ledgersRoot: LEDGERS_ROOT });
      return isBalanced(status, brokerCount) && status;
    };
    return eventually(balanced, `${brokerCount} brokers to share the bundles`, { intervalMs: 50 });
  });
}

/** The endpoints of a broker that does not own the virtual host `/`, and so must relay the connections to it. */
export function relayingEndpoints({ brokers, bundles }: ClusterStatus): { amqp: string; http: string } {
  const { brokerId } = bundles[hashKey('amqp:/') % bundles.length];
  const { addresses } = brokers.find(({ id }) => id !== brokerId) as BrokerStatus;
  return { amqp: `amqp://${addresses.amqp}`, http: `http://${addresses.http}` };
}
