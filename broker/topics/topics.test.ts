import t from 'tap';
import { batchOf, StorageRig } from '../../storage/test-support/storage-rig.ts';
import { singleNodeOwnership } from '../ownership.ts';
import { RetentionSweeper } from './retention-sweeper.ts';
import { openSubscriptions } from './test-support/subscriptions-rig.ts';
import { partitionLogId, TopicRegistry } from './topic-registry.ts';

const openTopics = async (opening) => TopicRegistry.open(await opening, { partitionCount: 2, config: new Map() });
const configOf = (entries) => new Map(Object.entries(entries));

t.test('topics keep their ids and configs across a restart, each namespace apart', async (t) => {
  const rig = new StorageRig();
  let topics = await openTopics(rig.open());
  const orders = await topics.create({ name: 'orders', config: configOf({ 'retention.ms': '5' }) });
  const other = await topics.create({ name: 'orders', namespace: 'a/b', partitionCount: 3 });
  topics = await openTopics(rig.open());
  t.strictSame([topics.list(), topics.get('orders', 'a/b')], [[orders], other]);
  t.equal(topics.get('b/orders', 'a'), undefined);
  t.match(orders, { partitionCount: 2, settings: { retentionMs: 5 } });
});

t.test('of racing creations one wins, and the others find its topic', async (t) => {
  const topics = await openTopics(new StorageRig().open());
  const attempt = () =>
    topics.create({ name: 'a' }).then(
      () => 'created',
      (error) => topics.get('a') && error.code,
    );
  t.same(await Promise.all([attempt(), attempt(), attempt()]), ['created', 'EXISTS', 'EXISTS']);
});

t.test('a topic that is created again is a new, empty one', async (t) => {
  const rig = new StorageRig();
  const topics = await openTopics(rig.open());
  const old = await topics.create({ name: 'a' });
  const log = await topics.log(old, 1);
  await log.append(batchOf(['x']));
  const [, fresh] = await Promise.all([topics.delete(old), topics.create({ name: 'a' })]);
  await rig.settle();
  t.not(fresh.id, old.id);
  t.same([log.closed, (await topics.log(fresh, 1)).endOffset, rig.ledgers.sizeBytes], [true, 0, 0]);
  await t.rejects(topics.log(old, 1), { code: 'CLOSED' });
  await t.rejects(topics.delete(old), { code: 'NOT_FOUND' });
});

t.test('only the delete policy turns retention on', async (t) => {
  const topics = await openTopics(new StorageRig().open());
  const retentionOf = (policy) =>
    topics.validate({ name: 'a', config: configOf({ 'cleanup.policy': policy }) }).settings.retentionMs;
  t.same(['delete', 'compact, delete', 'compact'].map(retentionOf), [
    604_800_000,
    604_800_000,
    Number.POSITIVE_INFINITY,
  ]);
});

t.test('the sweeper opens a log only once it has something to delete', async (t) => {
  const rig = new StorageRig();
  const { clock, logger } = rig;
  let topics = await openTopics(rig.open());
  const topic = await topics.create({ name: 'a', config: configOf({ 'retention.ms': '2500' }) });
  await (await topics.log(topic, 0)).append(batchOf(['x'], { timestampMs: clock.nowMs() }));

  topics = await openTopics(rig.restart());
  const { logs } = rig.storage;
  const ownership = singleNodeOwnership('cluster', 4);
  const subscriptions = await openSubscriptions(rig, topics);
  const sweeper = new RetentionSweeper({ topics, subscriptions, ownership, clock, logger, intervalMs: 1000 });
  const opened = [];
  for (let sweep = 0; sweep < 3; sweep++) {
    clock.advance(1000);
    await rig.settle();
    opened.push([0, 1].filter((partition) => logs.opened(partitionLogId(topic, partition))));
  }
  t.same(opened, [[], [], [0]]);
  t.same([(await topics.log(topic, 0)).startOffset, rig.ledgers.sizeBytes], [1, 0]);
  await sweeper.stop();
  t.equal(clock.pendingTimers, 0);
});

t.test('updates build on each other, reach open logs and survive a restart', async (t) => {
  const rig = new StorageRig();
  const topics = await openTopics(rig.open());
  const topic = await topics.create({ name: 'a' });
  const log = await topics.log(topic, 0);
  const set = (name, value) => topics.update(topic, ({ config }) => ({ config: new Map([...config, [name, value]]) }));
  await Promise.all([
    set('segment.bytes', '1024'),
    set('retention.ms', '5'),
    topics.update(topic, () => ({ partitionCount: 3 })),
  ]);
  await t.rejects(set('retention.ms', 'soon'), { code: 'INVALID_CONFIG' });
  await t.rejects(
    topics.update(topic, () => ({ partitionCount: 3 })),
    { code: 'INVALID_PARTITIONS' },
  );
  for (let count = 0; count < 2; count++) await log.append(batchOf(['x'.repeat(1000)]));
  t.equal(log.ledgers.length, 2);
  t.match((await openTopics(rig.open())).get('a'), {
    id: topic.id,
    partitionCount: 3,
    settings: { retentionMs: 5, segmentBytes: 1024 },
  });
});

t.test('the sweeper wakes a resting log only once it has something to delete', async (t) => {
  const rig = new StorageRig({ awakeLogBytes: 0 });
  const { clock, logger } = rig;
  const topics = await openTopics(rig.open());
  const topic = await topics.create({ name: 'a', config: configOf({ 'retention.ms': '2500' }) });
  const log = await topics.log(topic, 0);
  await log.append(batchOf(['x'], { timestampMs: clock.nowMs() - 1000 }));
  await rig.settle();
  const isResting = () => log.restingDueMs({}, () => 0) !== undefined;
  const ownership = singleNodeOwnership('cluster', 4);
  const options = { topics, subscriptions: await openSubscriptions(rig, topics), ownership };
  const sweeper = new RetentionSweeper({ ...options, clock, logger, intervalMs: 1000 });
  const woken = t.capture(log, 'deleteLedgers', log.deleteLedgers);
  const sweep = async () => {
    t.ok(isResting());
    clock.advance(1000);
    await rig.settle();
    return [woken().length, log.startOffset];
  };
  t.same(await sweep(), [0, 0]);
  t.same(await sweep(), [1, 1]);
  await sweeper.stop();
});
