import t from 'tap';
import { bundleRootKey } from '../../../broker/cluster/records.ts';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { deferred } from '../../../storage/deferred.ts';
import { api, connectTo, depthOf, send, take } from '../test-support/cluster-rig.ts';
import { startWithDistantTopic } from './test-support/distant-topic.ts';

/** Each record has a ledger to itself. */
const large = (...values: string[]): string[] => values.map((value) => value.padEnd(1024));
/** Two fit the smallest backlog limit. */
const huge = (...values: string[]): string[] => values.map((value) => value.padEnd(400_000));
const startSweeping = (t, options = {}) =>
  startWithDistantTopic(
    t,
    { retentionCheckInterval: '10ms', ...options },
    { 'retention.ms': '1', 'segment.bytes': '1024' },
  );

/** Resolves once the partition's owner has applied retention from beginning to end. */
async function swept(t, log): Promise<void> {
  const deletions = t.capture(log, 'deleteLedgers', log.deleteLedgers);
  await eventually(() => deletions.calls.length > 2, 'two sweeps');
  deletions.restore();
}

async function storedCount({ members: [{ view }] }): Promise<number> {
  const bundles = Array.from({ length: view.ownership.bundleCount }, (_, bundle) => bundleRootKey(bundle));
  const parents = bundles.flatMap((root) => [`${root}/holds`, `${root}/subscriptions`]);
  return (await Promise.all(parents.map((parent) => view.metadata.list(parent)))).flat().length;
}

t.test('retention keeps what a queue has not acknowledged, whichever owner changes', async (t) => {
  const { cluster, join, produce, log, partitionOwner, hostOwner, subscriptions } = await startSweeping(t);
  const client = await join();
  await produce(large('a', 'b', 'c'));
  client.channel.ack(await client.channel.get('q'));
  await eventually(async () => (await log()).startOffset === 1, 'retention');
  for (const owner of [partitionOwner, hostOwner]) {
    await owner().crash();
    await cluster.settled();
    await swept(t, await log());
    t.equal((await log()).startOffset, 1);
    t.match(subscriptions(), [{ owner: 'amqp-queue' }]);
  }
  t.same(await take(await connectTo(hostOwner()), 'q'), large('b', 'c'));
  await eventually(async () => (await log()).startOffset === 3, 'retention');
});

t.test("nothing is deleted while the queue's broker does not answer, or is still creating it", async (t) => {
  const { join, produce, log, partitionOwner, hostOwner, subscriptions } = await startSweeping(t);
  const { metadata } = hostOwner().stores;
  const { commit } = metadata;
  const resumed = deferred();
  let isHeldUp = false;
  metadata.commit = async (writes) => {
    if (writes.some(({ key }) => key.includes('/subscriptions/'))) {
      isHeldUp = true;
      await resumed.promise;
    }
    return commit(writes);
  };
  const { peers } = partitionOwner().view;
  const callOwner = peers.callOwner.bind(peers);
  peers.callOwner = (bundle, method, request, options) =>
    callOwner(bundle, method, request, { ...options, timeoutMs: 20 });
  const joining = join();
  await eventually(() => isHeldUp, 'the subscription to be on its way');
  await produce(large('a', 'b'));
  await swept(t, await log());
  t.same([(await log()).startOffset, subscriptions().length], [0, 1]);
  resumed.resolve();
  t.same(await take(await joining, 'q'), large('a', 'b'));
});

t.test('nothing stays of the subscriptions when the queue, forwarder, virtual host or topic goes', async (t) => {
  const { cluster, join, hostOwner, topic } = await startSweeping(t);
  const gone = (what) => eventually(async () => (await storedCount(cluster)) === 0, `nothing to be left of ${what}`);
  const client = await join();
  t.equal(await storedCount(cluster), 2);
  await client.channel.deleteQueue('q');
  await gone('the queue');
  const value = { topic: 't', exchange: 'amq.topic' };
  await api(hostOwner(), 'PUT', '/parameters/forwarder/%2F/f', { value });
  t.equal(await storedCount(cluster), 2);
  await api(hostOwner(), 'DELETE', '/parameters/forwarder/%2F/f');
  await gone('the forwarder');
  await join();
  await hostOwner().view.topics.delete(topic);
  await gone('the topic');
  await hostOwner().view.topics.create({ name: 't', partitionCount: 6 });
  await eventually(async () => (await storedCount(cluster)) > 6, 'the queue to follow');
  await api(hostOwner(), 'DELETE', '/vhosts/%2F');
  await gone('the virtual host');
});

t.test(
  'at the backlog limit AMQP publishers are refused at once and Kafka producers soon, until it is drained',
  async (t) => {
    const { join, producer } = await startWithDistantTopic(t, { backlogLimit: '1MiB' });
    const [client, kafka] = [await join(), await producer({ retry: { retries: 0 } })];
    const isTaken = () => kafka.send({ topic: 't', messages: [{ value: 'kafka' }] }).then(Boolean, () => false);
    for (const body of huge('a', 'b', 'c')) t.ok(await send(client, 'q', body));
    t.notOk(await send(client, 'q', 'over'));
    await client.channel.purgeQueue('q');
    await eventually(isTaken, 'a record to be taken');
    for (const value of huge('a', 'b', 'c')) await kafka.send({ topic: 't', messages: [{ value }] });
    await eventually(async () => !(await isTaken()), 'a refusal');
    await client.channel.purgeQueue('q');
    t.ok(await send(client, 'q', 'again'));
    await kafka.disconnect();
  },
);

t.test('a backlog limit that says to drop moves a queue on', async (t) => {
  const { join, produce } = await startSweeping(t, { backlogLimit: '1MiB', backlogLimitAction: 'drop' });
  const client = await join();
  await produce(huge('a', 'b', 'c', 'd', 'e'));
  await eventually(async () => (await depthOf(client, 'q')) === 2, 'the oldest to be dropped');
  t.same(
    (await take(client, 'q')).map((body) => body.trim()),
    ['d', 'e'],
  );
});
