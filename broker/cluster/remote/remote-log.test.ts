import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { InProcessCluster } from '../../../src/test-support/in-process-cluster.ts';
import { StorageError } from '../../../storage/errors.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { partitionKey } from '../../ownership.ts';
import { claim } from '../../topics/test-support/subscriptions-rig.ts';
import { ClusterPeers } from '../peers/cluster-peers.ts';

const realCallOwner = ClusterPeers.prototype.callOwner;
const batchOf = (value: string) => buildBatch([{ timestampMs: 0, key: null, value: Buffer.from(value), headers: [] }]);

/** Two brokers. `far` are the partitions of one bundle of the second, as a bundle of the first reaches them. */
async function start(t, callOwner = realCallOwner) {
  const cluster = await InProcessCluster.start(2, { bundles: 2 });
  t.teardown(() => cluster.stop());
  const [here, there] = cluster.members;
  const { topics, ownership } = here.view;
  const topic = await topics.create({ name: 'topic', partitionCount: 30 });
  const far = [...Array(30).keys()].filter((partition) => cluster.ownerOf(partitionKey(topic.id, partition)) === there);
  const calls = t.capture(ClusterPeers.prototype, 'callOwner', callOwner);
  const requests = () => calls().map(({ args: [, { name }, request] }) => ({ name, ...request }));
  const subscriptions = here.view.subscriptions.keptIn(ownership.owns(0) ? 0 : 1);
  const appendThere = async (value) => (await there.view.topics.log(topic, far[0])).append(batchOf(value));
  return { cluster, here, there, topic, far, requests, subscriptions, appendThere };
}

t.test('appends keep their order, and the log stays open, as the partition comes to this broker', async (t) => {
  const { there, topic, far, subscriptions } = await start(t);
  const log = await subscriptions.reach(topic, far[0]);
  const reader = await subscriptions.openReader(topic, far[0], 'earliest');
  const appends = [];
  let isStopped = false;
  await log.append(batchOf('first'));
  t.equal(log.endOffset, 1);
  void there.stop().then(() => {
    isStopped = true;
  });
  while (!isStopped) {
    appends.push(log.append(batchOf(String(appends.length))));
    await new Promise(setImmediate);
  }
  const offsets = (await Promise.all(appends)).map(({ baseOffset }) => baseOffset - 1);
  t.same(offsets, [...appends.keys()]);
  t.same(
    (await claim(reader)).map(({ value }) => String(value)),
    ['first', ...offsets.map(String)],
  );
});

t.test('the logs of a bundle share one long poll, which names only what changes', async (t) => {
  const { topic, far, requests, subscriptions, appendThere } = await start(t);
  const logs = await Promise.all(far.map((partition) => subscriptions.reach(topic, partition)));
  requests();
  const unwatch = logs.map((log) => log.watch(() => {}));
  await appendThere('a');
  await eventually(() => logs[0].endOffset === 1, 'the news');
  const [first, ...later] = requests();
  t.equal(first.added.length, far.length);
  t.same(new Set(later.map(({ name, added }) => `${name} ${added.length}`)), new Set(['logs.watch 0']));
  for (const stop of unwatch) stop();
  await appendThere('b');
  await logs[0].catchUp();
  t.same(
    requests().map(({ name, dropped }) => dropped?.length ?? name),
    [far.length, 'logs.look'],
  );
});

t.test('a watch that loses an answer misses nothing', async (t) => {
  let lostCount = 0;
  const { topic, far, subscriptions, appendThere } = await start(t, async function (...call) {
    const reply = await realCallOwner.apply(this, call);
    const isLost = call[1].name === 'logs.watch' && reply?.[0]?.state.endOffset === 2 && lostCount++ === 0;
    if (isLost) throw new StorageError('UNAVAILABLE', 'the connection was lost');
    return reply;
  });
  const log = await subscriptions.reach(topic, far[0]);
  log.watch(() => {});
  for (const end of [1, 2]) {
    await appendThere('a');
    await eventually(() => log.endOffset === end, 'the news');
  }
  t.equal(lostCount, 2);
});

t.test('a log that nobody uses is forgotten', async (t) => {
  const { topic, far, subscriptions } = await start(t);
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const use = async () => {
    const log = await subscriptions.reach(topic, far[0]);
    await log.append(batchOf('a'));
    (await subscriptions.openReader(topic, far[0], 'earliest')).close();
    return new WeakRef(log);
  };
  const used = await use();
  await eventually(() => collect() ?? used.deref() === undefined, 'the log to be collected');
  t.equal((await subscriptions.reach(topic, far[0])).endOffset, 1);
});

t.test('a waiting append fails with the tenure that made it', async (t) => {
  const { here, there, topic, far, subscriptions } = await start(t);
  const log = await subscriptions.reach(topic, far[0]);
  there.stores.appendFault = () => ({ error: new StorageError('UNAVAILABLE', 'too few bookies'), isStored: false });
  const refusal = t.rejects(log.append(batchOf('a')), { code: 'NOT_OWNER' });
  await here.crash();
  await refusal;
  t.ok(log.closed);
});
