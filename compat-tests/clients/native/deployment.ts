import { Brokers } from '../../cluster/test-support/brokers.ts';
import { untilBalanced } from '../../cluster/test-support/status.ts';
import { requestedCluster, rootInPlaceOf } from '../../cluster/test-support/storage.ts';
import { type HeadraceProcess, spawnHeadrace } from '../../support/headrace-process.ts';

/** A start after a kill waits this out. */
const SESSION_TIMEOUT = '4s';

/** One broker, or all of a cluster's, of which the first gives the endpoints and the exit. */
export type Deployment = Pick<HeadraceProcess, 'endpoints' | 'stop' | 'kill'>;

/** Starts a cluster if the environment asks for one. Either way the same `dataDir` finds the same data. */
export async function startDeployment(
  { dataDir, entry, args }: { dataDir: string; entry: string | undefined; args: string[] },
  nativePort: string,
): Promise<Deployment> {
  const portFlags = ['--native-port', nativePort];
  const requested = requestedCluster();
  if (!requested) return spawnHeadrace({ dataDir, entry, args: [...args, ...portFlags] });

  const { count, zookeeper } = requested;
  const options = { zookeeper, entry, args: [...args, '--zookeeper-timeout', SESSION_TIMEOUT] };
  const brokers = new Brokers(options, rootInPlaceOf(dataDir));
  const all = await Promise.all(
    Array.from({ length: count }, (_, index) => brokers.add({ args: index === 0 ? portFlags : [] })),
  );
  await untilBalanced(zookeeper, brokers.root, count);
  return {
    endpoints: all[0].endpoints,
    stop: () => brokers.stop().then(() => all[0].exited),
    kill: () => brokers.kill().then(() => all[0].exited),
  };
}
