import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { InProcessCluster } from '../../../src/test-support/in-process-cluster.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { partitionKey } from '../../ownership.ts';
import { claim } from '../../topics/test-support/subscriptions-rig.ts';
import { bundleRootKey } from '../records.ts';

const identity = { owner: 'test', name: 'name' };
const batchOf = (value, timestampMs = 0) =>
  buildBatch([{ timestampMs, key: null, value: Buffer.from(value.padEnd(1024)), headers: [] }]);
const valuesOf = (records) => records.map(({ value }) => String(value).trim());

async function start(t, options = {}) {
  const cluster = await InProcessCluster.start(3, { bundles: 6, retentionCheckInterval: '10ms', ...options });
  t.teardown(() => cluster.stop());
  const config = new Map([
    ['retention.ms', '1'],
    ['segment.bytes', '1024'],
  ]);
  const topic = await cluster.members[0].view.topics.create({ name: 'topic', config });
  const key = partitionKey(topic.id, 0);
  const owner = () => cluster.ownerOf(key);
  const log = () => owner().view.topics.log(topic, 0);
  const append = async (...values) => {
    for (const value of values) await (await log()).append(batchOf(value));
  };
  return { cluster, topic, key, owner, log, append };
}

for (const fault of ['stop', 'crash']) {
  t.test(`a subscription follows its partition after a ${fault}, and holds back retention`, async (t) => {
    const { cluster, topic, key, owner, log, append } = await start(t);
    await t.rejects(cluster.otherThanOwnerOf(key).view.subscriptions.open(topic, 0, identity, 'earliest'), {
      code: 'NOT_OWNER',
    });
    const first = await owner().view.subscriptions.open(topic, 0, identity, 'earliest');
    await append('a', 'b', 'c');
    await first.seek(1);
    await owner()[fault]();
    await cluster.settled();
    t.ok(first.closed);
    t.same(owner().view.subscriptions.list(topic, 0), [identity]);
    const second = await owner().view.subscriptions.open(topic, 0, identity, 'latest');
    second.acknowledgeRange(1, 2);
    const moved = await log();
    await eventually(() => moved.startOffset === 2, 'retention');
    t.same(valuesOf(await claim(second)), ['c']);
  });
}

t.test('a topic that is deleted while its bundle has no owner loses its subscriptions', async (t) => {
  const { cluster, topic, key, owner } = await start(t);
  await owner().view.subscriptions.open(topic, 0, identity, 'earliest');
  const { view } = cluster.otherThanOwnerOf(key);
  const records = () => view.metadata.list(`${bundleRootKey(view.ownership.bundleOf(key))}/subscriptions`);
  t.equal((await records()).length, 1);
  await Promise.all([owner().crash(), view.topics.delete(topic)]);
  await eventually(async () => (await records()).length === 0, 'the record to go');
});

t.test('latest means earliest in a partition that was added after the subscription began', async (t) => {
  const { cluster, topic, owner } = await start(t);
  await owner().view.subscriptions.open(topic, 0, identity, 'latest');
  const grown = await owner().view.topics.update(topic, () => ({ partitionCount: 8, config: new Map() }));
  for (let partition = 1; partition < 8; partition++) {
    const { topics, subscriptions } = cluster.ownerOf(partitionKey(topic.id, partition)).view;
    await (await topics.log(grown, partition)).append(batchOf('first', Date.now()));
    t.equal((await subscriptions.open(grown, partition, identity, 'latest')).readyCount, 1);
    t.equal((await subscriptions.open(grown, partition, { ...identity, name: 'new' }, 'latest')).readyCount, 0);
  }
});
