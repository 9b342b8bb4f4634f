import t from 'tap';
import { resolveServeSettings } from '../cli/serve/settings.ts';
import { startBroker } from '../index.ts';
import { InProcessCluster } from '../test-support/in-process-cluster.ts';

const zookeeper = '127.0.0.1:1';

t.test('a setting that would do nothing, or that no cluster can run with, is refused by name', async (t) => {
  const cases = [
    [{ ackQuorum: 1 }, /--ack-quorum is for a cluster/],
    [{ bundles: 8 }, /--bundles is for a cluster/],
    [{ zookeeper, durability: 'os' }, /leave out --durability/],
    [{ zookeeper, dataDir: 'data' }, /leave out --data-dir/],
    [{ zookeeper, writeQuorum: 4 }, /as 2, 4 and 3 do/],
    [{ zookeeper, zookeeperRoot: '/ledgers/headrace' }, /may lie in the other/],
    [{ zookeeper, zookeeperRoot: '/a/../b' }, /zookeeperRoot must be a ZooKeeper path/],
    [{ zookeeper: 'zk://a:2181' }, /zookeeper must be HOST:PORT/],
    [{ zookeeper, host: '0.0.0.0', allowAnonymous: true }, /add --advertised-host/],
  ];
  for (const [options, message] of cases) await t.rejects(startBroker(options), { name: 'StartupError', message });
});

t.test('serve has no data directory in a cluster', async (t) => {
  t.equal((await resolveServeSettings({ zookeeper })).dataDir, undefined);
  await t.rejects(resolveServeSettings({ zookeeper, inMemory: true }), /both --zookeeper and --in-memory/);
});

t.test('the number of bundles cannot change', async (t) => {
  const cluster = await InProcessCluster.start(1, { bundles: 4 });
  t.teardown(() => cluster.stop());
  await t.rejects(cluster.add({ bundles: 5 }), /created with 4 bundles/);
  t.equal((await cluster.add({ bundles: undefined })).view.ownership.bundleCount, 4);
});
