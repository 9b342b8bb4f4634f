import { spawnSync } from 'node:child_process';
import t from 'tap';
import type { ClusterStatus } from '../../src/cli/cluster/status.ts';
import { KafkaFixture } from '../kafka/test-support/fixture.ts';
import { startBookKeeper } from '../peers/bookkeeper.ts';
import { eventually } from '../support/eventually.ts';
import { headraceCommand } from '../support/headrace-process.ts';
import { ENTRY_VARIABLE, startBrokers } from './test-support/brokers.ts';
import { untilBalanced, withZooKeeper } from './test-support/status.ts';

// With no spare bookie AutoRecovery cannot repair a ledger, so the mark that it sets stays.
const storage = await startBookKeeper({ bookies: 3, bookie: { properties: { zkTimeout: 5000 } } });
t.teardown(() => storage.destroy());
const { address: zookeeper } = storage.zooKeeper;
const brokers = await startBrokers(2, { zookeeper }, '/headrace');
t.teardown(() => brokers.kill());

function status(...args: string[]): { code: number | null; stdout: string; stderr: string } {
  const cli = headraceCommand(['cluster', 'status', ...args], process.env[ENTRY_VARIABLE] || undefined);
  const { status: code, stdout, stderr } = spawnSync(cli.command, cli.args, { encoding: 'utf8', timeout: 60_000 });
  return { code, stdout, stderr };
}

function statusAsJson(): ClusterStatus & { code: number | null } {
  const { code, stdout } = status('--zookeeper', zookeeper, '--json');
  return { code, ...JSON.parse(stdout) };
}

t.test('a sound cluster is shown as Kafka clients and BookKeeper see it', async (t) => {
  await untilBalanced(zookeeper, brokers.root, 2);
  const kafka = new KafkaFixture(...brokers.running.map(({ endpoints }) => endpoints.kafka));
  await (await kafka.producer(t)).send({ topic: 'kept', messages: [{ value: 'on every bookie' }] });
  const seen = await (await kafka.admin(t)).describeCluster();

  const shown = statusAsJson();
  t.hasStrict(shown, { code: 0, clusterId: seen.clusterId });
  t.strictSame([shown.problems, shown.underReplicatedLedgers], [[], []]);
  t.strictSame(
    shown.brokers.map(({ id, addresses }) => `${id} ${addresses.kafka}`),
    seen.brokers.map(({ nodeId, host, port }) => `${nodeId} ${host}:${port}`).sort(),
  );
  t.strictSame(
    shown.brokers.map(({ id }) => shown.bundles.filter(({ brokerId }) => brokerId === id).length),
    [16, 16],
  );
  const bookieIds = storage.bookies.map(({ id }) => id).sort();
  t.strictSame(
    shown.bookies,
    bookieIds.map((id) => ({ id, state: 'writable' })),
  );
  t.match(status('--zookeeper', zookeeper), { code: 0, stdout: new RegExp(`^${bookieIds[0]} +writable$`, 'm') });
});

t.test('a mistake gets one line with its remedy, and creates nothing', async (t) => {
  const line = (text: string) => new RegExp(`^headrace: .*${text}.*\n$`);
  t.match(status(), { code: 2, stderr: line('add --zookeeper') });
  t.match(status('--zookeeper', 'a b'), { code: 2, stderr: line('--zookeeper must be HOST:PORT') });
  t.match(status('--zookeeper', zookeeper, '--zookeeper-root', '/typo'), {
    code: 1,
    stderr: line('no Headrace cluster at /typo; give the --zookeeper-root'),
  });
  t.match(status('--zookeeper', zookeeper, '--ledgers-root', '/typo'), {
    code: 1,
    stderr: line('no BookKeeper cluster at /typo; .*--ledgers-root'),
  });
  t.equal(await withZooKeeper(zookeeper, (client) => client.get('/typo')), undefined);
});

t.test('with every broker down and a bookie lost, it says what is wrong', async (t) => {
  await brokers.stop();
  const [lost] = storage.bookies;
  await storage.loseBookie(lost);
  const isGone = async (client) => !(await client.children('/ledgers/available')).includes(lost.id);
  await withZooKeeper(zookeeper, (client) =>
    eventually(() => isGone(client), 'its session to end', { intervalMs: 100 }),
  );
  await storage.startAutoRecovery();
  const marked = () => [statusAsJson()].find(({ underReplicatedLedgers }) => underReplicatedLedgers.length > 0);
  await eventually(marked, 'AutoRecovery to mark the ledgers', { intervalMs: 500, timeoutMs: 60_000 });

  const shown = statusAsJson();
  const listed = [...(await storage.shell(['listunderreplicated'])).matchAll(/^\d+$/gm)].map(Number);
  t.equal(shown.code, 3);
  t.strictSame(
    shown.underReplicatedLedgers,
    listed.sort((a, b) => a - b).map((id) => ({ id, missing: [lost.id] })),
  );
  t.strictSame(shown.problems, [
    'No broker is running.',
    'Bundles with no owner: 32 of 32.',
    `Bookie ${lost.id} is lost.`,
    `Ledgers that wait for AutoRecovery: ${listed.length}.`,
  ]);
});

t.test('without ZooKeeper it gives up in time, and names the address', async (t) => {
  storage.zooKeeper.pause();
  t.match(status('--zookeeper', zookeeper, '--zookeeper-timeout', '500ms'), {
    code: 1,
    stderr: new RegExp(`^headrace: no ZooKeeper server of ${zookeeper} .*\n$`),
  });
});
