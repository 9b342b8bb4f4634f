import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { batchesIn, valuesIn } from '../../../protocols/kafka/test-support/kafka-fixture.ts';
import { recordCountOf } from '../../../storage/records/batch.ts';
import { copyRig, holdAt, numbered } from './test-support/copy-rig.ts';

const CLEANING = { retentionCheckInterval: '10ms' };
const COMPACTED = { 'cleanup.policy': 'compact', 'segment.bytes': '1024', 'min.cleanable.dirty.ratio': '0' };

async function transact(side, producer, topic, values, ending) {
  const transaction = await producer.transaction();
  await side.send(topic, values, { through: transaction });
  if (ending) await transaction[ending]();
  return transaction;
}

const transactional = (side, transactionalId) => side.newProducer({ transactionalId, maxInFlightRequests: 1 });

t.test('every offset, in a gap or out of range, leads to the record that it led to', async (t) => {
  const { source, target, copy } = await copyRig(t);
  await source.create('orders');
  const [one, other] = [await transactional(source, 'one'), await transactional(source, 'other')];
  await source.send('orders', ['trimmed', 'trimmed', 'at 2']);
  const doomed = await transact(source, one, 'orders', ['aborted', 'aborted']);
  await transact(source, other, 'orders', ['at 5', 'at 6'], 'commit');
  await doomed.abort();
  await transact(source, one, 'orders', ['at 9'], 'commit');
  await transact(source, one, 'orders', ['aborted'], 'abort');
  await source.trim('orders', 2);
  const expected = [0, 0, 0, 1, 1, 1, 2, 3, 3, 3, 4, 4, 4, 4];
  for (const offset of expected.keys()) await source.commit(`group-${offset}`, 'orders', offset, { metadata: 'mine' });

  t.match(await copy(), { isComplete: true, topics: [{ records: 4, hasSameOffsets: false }] });
  t.same(await target.valuesOf('orders'), [['at 2', 'at 5', 'at 6', 'at 9']]);
  t.same(await Promise.all(expected.map((_, offset) => target.offsetOf(`group-${offset}`, 'orders'))), expected);
  t.match(await target.admin.fetchOffsets({ groupId: 'group-6' }), [{ partitions: [{ metadata: 'mine' }] }]);
});

t.test('an offset committed later is found in a long map, even once the source has lost the records', async (t) => {
  const { source, target, copy } = await copyRig(t, { source: CLEANING });
  await source.create('state', { ...COMPACTED, 'cleanup.policy': 'compact,delete', 'max.compaction.lag.ms': '1' });
  const session = await source.session();
  for (const [from, to] of [
    [0, 140],
    [140, 280],
    [280, 290],
  ]) {
    // Each even offset is replaced by the odd one after it.
    const messages = numbered(from, to).flatMap((key) => [
      { key, value: 'old' },
      { key, value: 'new' },
    ]);
    await source.send('state', messages);
    const values = async () => valuesIn(await session.fetch({ name: 'state' }));
    await eventually(async () => !(await values()).includes('old'), 'compaction');
    await copy();
  }
  await source.trim('state', 580);
  const offsets = [0, 1, 2, 278, 279, 280, 281, 282, 559, 560, 561, 562, 579, 580];
  for (const offset of offsets) await source.commit(`group-${offset}`, 'state', offset);
  t.ok((await copy()).isComplete);
  t.same(
    await Promise.all(offsets.map((offset) => target.offsetOf(`group-${offset}`, 'state'))),
    offsets.map((offset) => Math.floor(offset / 2)),
  );
  const journal = await (await target.session()).fetch({ name: '__headrace_migration' });
  t.equal(journal.records.toString('latin1').split('/page/').length - 1, 2, 'two pages were read back');
});

t.test('compaction on both sides, and retention in the target, leave the copy and its offsets whole', async (t) => {
  const { source, target, copy } = await copyRig(t, { source: CLEANING, target: CLEANING });
  await source.create('state', COMPACTED);
  const write = (key) => source.send('state', [{ key, value: key.padEnd(1100) }]);
  const keysIn = async (side) => {
    return (await valuesIn(await side.fetch({ name: 'state' }))).map((value) => value.trim()).join();
  };
  const [from, to] = [await source.session(), await target.session()];
  for (const key of ['a', 'b', 'b', 'b', 'c', 'd']) await write(key);
  await eventually(async () => (await keysIn(from)) === 'a,b,c,d', 'compaction of the source');
  await source.commit('billing', 'state', 2);
  await copy();
  t.equal(await target.offsetOf('billing', 'state'), 1);

  for (const key of ['a', 'e', 'f']) {
    await write(key);
    await copy();
  }
  await eventually(async () => (await keysIn(to)) === 'b,c,d,a,e,f', 'compaction of the target');
  await source.commit('billing', 'state', 5);
  t.match(await copy(), { isComplete: true, groups: [{ offsets: [{ source: 5, target: 3 }] }] });

  await target.configure('state', { ...COMPACTED, 'cleanup.policy': 'compact,delete' });
  await target.trim('state', 7);
  await write('g');
  t.match(await copy(), { isComplete: false, problems: [/Headrace has removed 4 records .* billing has yet to read/] });
  t.equal(await target.offsetOf('billing', 'state'), 7);
  t.same(await keysIn({ fetch: (topic) => to.fetch(topic, { fetchOffset: 7 }) }), 'g');
});

t.test('an open transaction holds the copy, and a group beyond it, back', async (t) => {
  const { source, target, copy } = await copyRig(t);
  await source.create('orders');
  await source.send('orders', ['before']);
  const open = await transact(source, await transactional(source, 'one'), 'orders', ['inside', 'inside']);
  await source.commit('eager', 'orders', 2);
  t.match(await copy(), {
    isComplete: false,
    topics: [{ status: 'behind', records: 1, offsetsLeft: 2, detail: /transaction is open in partition 0/ }],
    groups: [{ status: 'behind', detail: /past what is copied/, offsets: [{ target: 1 }] }],
  });
  await open.commit();
  t.ok((await copy()).isComplete);
  t.equal(await target.offsetOf('eager', 'orders'), 2);
});

async function copiedGroup(t) {
  const rig = await copyRig(t);
  await rig.source.create('orders');
  await rig.source.send('orders', numbered(0, 10));
  await rig.source.commit('billing', 'orders', 3);
  await rig.copy();
  return rig;
}

t.test('a group that runs, or has run, on Headrace is never moved', async (t) => {
  const { source, target, copy } = await copiedGroup(t);
  const { consumer, messages } = await target.consume('billing', ['orders']);
  await eventually(() => messages.length >= 7, 'the rest of the topic');
  t.equal(String(messages[0].value), 'v3');
  t.match(await copy(), { isComplete: true, groups: [{ status: 'moved' }] });

  await source.commit('billing', 'orders', 5);
  t.match(await copy(), { isComplete: false, groups: [{ status: 'failed', detail: /has members on Headrace/ }] });
  t.equal(await target.offsetOf('billing', 'orders'), 3);

  await consumer.commitOffsets([{ topic: 'orders', partition: 0, offset: '4' }]);
  await consumer.disconnect();
  t.match(await copy(), { isComplete: false, groups: [{ status: 'failed', detail: /committed on Headrace too/ }] });
  t.equal(await target.offsetOf('billing', 'orders'), 4);

  await target.admin.deleteGroups(['billing']);
  t.ok((await copy()).isComplete);
  t.equal(await target.offsetOf('billing', 'orders'), 5, 'deleting the group asks for the offsets again');
});

t.test('nor is one that comes alive just before the commit', async (t) => {
  const { source, target, copy } = await copiedGroup(t);
  await source.commit('billing', 'orders', 5);
  const { around, reached, release } = holdAt((api) => api === 'OffsetCommit');
  const copying = copy({ around });
  await reached;
  await target.consume('billing', ['orders']);
  release();
  const failed = { groups: [{ status: 'failed', detail: /has members on Headrace/, offsets: [{ target: 3 }] }] };
  t.match(await copying, failed);
  t.match(await copy(), failed);
});

t.test('what happens on the source during the copy shows in the reconciliation', async (t) => {
  const { source, copy } = await copiedGroup(t);
  await source.commit('billing', 'orders', 4);
  const { around, reached, release } = holdAt((api) => api === 'OffsetCommit');
  const copying = copy({ around });
  await reached;
  await source.commit('billing', 'orders', 5);
  await source.commit('newcomer', 'orders', 1);
  await source.send('orders', ['late']);
  await source.create('unseen');
  release();
  t.match(await copying, {
    isComplete: false,
    topics: [{ status: 'behind', offsetsLeft: 1 }, { status: 'behind' }],
    groups: [{ status: 'behind' }, { id: 'newcomer', status: 'behind' }],
  });
  await source.consume('billing', ['orders']);
  t.match((await copy()).groups, [{ status: 'behind', detail: /members on the source/ }, { status: 'copied' }]);
});

t.test('a partition that compaction has emptied is copied to its end', async (t) => {
  const { source, copy } = await copyRig(t, { source: CLEANING });
  await source.create('state', { ...COMPACTED, 'max.compaction.lag.ms': '1', 'delete.retention.ms': '0' });
  for (const value of ['value', null]) await source.send('state', [{ key: 'key', value }]);
  const session = await source.session();
  const isEmpty = async () =>
    batchesIn((await session.fetch({ name: 'state' })).records).every((batch) => recordCountOf(batch) === 0);
  await eventually(isEmpty, 'the tombstone to go');
  await source.commit('billing', 'state', 2);
  t.match(await copy(), { isComplete: true, topics: [{ records: 0 }], groups: [{ offsets: [{ target: 0 }] }] });
});
