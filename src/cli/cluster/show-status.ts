import { connectZooKeeper } from '../../../storage/zookeeper/client.ts';
import { ZooKeeperError } from '../../../storage/zookeeper/zookeeper.ts';
import { createLogger } from '../../logging.ts';
import { StartupError } from '../../startup-error.ts';
import { print, printJson } from '../output/print.ts';
import type { StatusSettings } from './settings.ts';
import { type ClusterStatus, readClusterStatus } from './status.ts';
import { statusText } from './status-text.ts';

async function fetchStatus(settings: StatusSettings): Promise<ClusterStatus> {
  const zookeeper = await connectZooKeeper({
    hosts: settings.zookeeper.replaceAll(/\s/g, ''),
    sessionTimeoutMs: settings.zookeeperTimeout,
    logger: createLogger('silent', process.stderr),
  });
  return readClusterStatus(zookeeper, settings).finally(() => zookeeper.close());
}

/** `headrace cluster status`. Resolves to whether all is well. */
export async function showClusterStatus(settings: StatusSettings): Promise<boolean> {
  const status = await fetchStatus(settings).catch((cause: unknown) => {
    throw cause instanceof ZooKeeperError ? new StartupError(cause.message, { cause }) : cause;
  });
  if (settings.json) printJson(status);
  else print(statusText(status));
  return status.problems.length === 0;
}
