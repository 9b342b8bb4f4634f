import t from 'tap';
import { buildBatch } from '../../storage/records/batch-builder.ts';
import { readAll, StorageRig } from '../../storage/test-support/storage-rig.ts';
import { singleNodeOwnership } from '../ownership.ts';
import { RetentionSweeper } from './retention-sweeper.ts';
import { openSubscriptions } from './test-support/subscriptions-rig.ts';
import { partitionLogId, TopicRegistry } from './topic-registry.ts';

const openTopics = async (opening) => TopicRegistry.open(await opening, { partitionCount: 1, config: new Map() });
const compacted = (entries) => ({
  name: 'a',
  config: new Map(Object.entries({ 'cleanup.policy': 'compact', ...entries })),
});

t.test('configs are checked as Kafka checks them', async (t) => {
  const topics = await openTopics(new StorageRig().open());
  t.has(topics.validate(compacted({})).settings, { deleteRetentionMs: 86_400_000, minCleanableDirtyRatio: 0.5 });
  t.equal(topics.validate(compacted({ 'min.cleanable.dirty.ratio': '1.0E-4' })).settings.minCleanableDirtyRatio, 1e-4);
  for (const entries of [
    { 'delete.retention.ms': '-1' },
    { 'max.compaction.lag.ms': '0' },
    { 'min.compaction.lag.ms': '2', 'max.compaction.lag.ms': '1' },
    { 'min.cleanable.dirty.ratio': '1.1' },
    { 'min.cleanable.dirty.ratio': '' },
    { 'compression.type': 'none' },
  ]) {
    t.throws(() => topics.validate(compacted(entries)), { code: 'INVALID_CONFIG' }, JSON.stringify(entries));
  }
});

t.test('the sweeper opens a compacted log only when there is work in it', async (t) => {
  const rig = new StorageRig();
  const { clock, logger } = rig;
  const ownership = singleNodeOwnership('cluster', 4);
  let topics = await openTopics(rig.open());
  const topic = await topics.create(compacted({ 'max.compaction.lag.ms': '1500', 'delete.retention.ms': '1500' }));
  const record = (key, value) => ({ timestampMs: clock.nowMs(), key: Buffer.from(key), value, headers: [] });
  const records = [record('a', Buffer.from('old')), record('b', Buffer.from('kept')), record('a', null)];
  await (await topics.log(topic, 0)).append(buildBatch(records));

  const seen = [];
  for (let sweep = 0; sweep < 5; sweep++) {
    topics = await openTopics(rig.restart());
    const { logs } = rig.storage;
    const subscriptions = await openSubscriptions(rig, topics);
    const sweeper = new RetentionSweeper({ topics, subscriptions, ownership, clock, logger, intervalMs: 1000 });
    const linesBefore = logger.lines.length;
    clock.advance(1000);
    await rig.settle();
    const log = await logs.opened(partitionLogId(topic, 0));
    for (let turn = 0; log && turn < 100 && logger.lines.length === linesBefore; turn++) await rig.settle();
    seen.push(log ? `${await readAll(log)}` : 'unopened');
    await sweeper.stop();
  }
  t.same(seen, ['unopened', '1:kept,2:null', 'unopened', '1:kept', 'unopened']);
});

t.test('a sweep that is under way deletes nothing by a config that has since been changed', async (t) => {
  const rig = new StorageRig();
  const { clock, logger } = rig;
  const topics = await openTopics(rig.open());
  const logs = [];
  for (const name of ['a', 'b']) {
    const log = await topics.log(await topics.create({ name, config: new Map([['retention.ms', '1']]) }), 0);
    const record = { timestampMs: clock.nowMs(), key: Buffer.from('key'), value: Buffer.from(name), headers: [] };
    await log.append(buildBatch([record]));
    logs.push(log);
  }
  const ownership = singleNodeOwnership('cluster', 4);
  const subscriptions = await openSubscriptions(rig, topics);
  const sweeper = new RetentionSweeper({
    topics,
    subscriptions,
    ownership,
    clock,
    logger,
    intervalMs: 1000,
  });
  // Both change while the sweep is closing the first one's ledger.
  const change = () => Promise.all(topics.all().map((topic) => topics.update(topic, () => compacted({}))));
  rig.before = (operation) => (operation === 'close' ? change() : undefined);
  clock.advance(1000);
  await rig.settle();
  await sweeper.stop();
  t.same(await Promise.all(logs.map((log) => readAll(log))), [['0:a'], ['0:b']]);
});
