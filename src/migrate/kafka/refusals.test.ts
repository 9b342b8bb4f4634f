import t from 'tap';
import { copyBetween, copyRig, holdAt, isRecordWrite, numbered } from './test-support/copy-rig.ts';

const failed = (detail) => ({ isComplete: false, topics: [{ status: 'failed', detail }] });
const OTHERS_WROTE = failed(/something else has written to partition 0/);

async function withOrders(t) {
  const rig = await copyRig(t);
  await rig.source.create('orders', { 'segment.ms': '5000' });
  await rig.source.send('orders', numbered(0, 3));
  return rig;
}

t.test('a topic that Headrace has already is used only if it is empty, and no wider', async (t) => {
  const { target, copy } = await withOrders(t);
  await target.create('orders');
  await target.send('orders', ['theirs']);
  t.match(await copy({ isDryRun: true }), OTHERS_WROTE);
  t.match(await copy(), OTHERS_WROTE);
  t.same([await target.valuesOf('orders'), await target.configs('orders')], [[['theirs']], {}]);

  await target.admin.deleteTopics({ topics: ['orders'] });
  await target.create('orders', {}, 2);
  t.match(await copy(), failed(/2 partitions in Headrace and 1 in the source/));

  await target.admin.deleteTopics({ topics: ['orders'] });
  await target.create('orders');
  t.ok((await copy()).isComplete);
  t.same(await target.configs('orders'), { 'segment.ms': '5000' });
});

t.test('a copy that someone has written to since is not added to', async (t) => {
  const { source, target, copy } = await withOrders(t);
  await source.commit('billing', 'orders', 1);
  await copy();
  await target.send('orders', ['theirs']);
  await source.send('orders', ['v3']);
  await source.commit('billing', 'orders', 2);
  t.match(await copy(), { ...OTHERS_WROTE, groups: [{ status: 'failed', offsets: [{ target: 1 }] }] });
  t.same(await target.valuesOf('orders'), [['v0', 'v1', 'v2', 'theirs']]);
});

t.test("a stranger's records are not taken for a batch that was about to be written", async (t) => {
  const { target, copy } = await withOrders(t);
  const around = (api, request, send) => (isRecordWrite(api, request) ? Promise.reject(new Error('dead')) : send());
  await t.rejects(copy({ around }), /dead/);
  await target.send('orders', numbered(0, 3, 'theirs'));
  t.match(await copy(), OTHERS_WROTE);
});

t.test('a write in the middle of a run ends the copy of that topic for good', async (t) => {
  const { target, copy } = await withOrders(t);
  const { around, reached, release } = holdAt(isRecordWrite);
  const copying = copy({ around });
  await reached;
  await target.send('orders', ['theirs']);
  release();
  t.match(await copying, OTHERS_WROTE);
  t.match(await copy(), OTHERS_WROTE);
});

t.test('a source topic that was created again is refused, between runs or within one', async (t) => {
  const { source, target, copy } = await withOrders(t);
  const recreate = async () => {
    await source.admin.deleteTopics({ topics: ['orders'] });
    await source.create('orders');
    await source.send('orders', numbered(0, 5, 'new'));
  };
  await copy();
  await recreate();
  t.match(await copy(), failed(/created again on the source since the last run/));
  t.same(await target.valuesOf('orders'), [numbered(0, 3)]);

  await target.admin.deleteTopics({ topics: ['orders'] });
  const { around, reached, release } = holdAt((api, { topics }) => api === 'Fetch' && topics[0].topic === 'orders');
  const copying = copy({ around });
  await reached;
  await recreate();
  release();
  t.match(await copying, failed(/created again on the source/));
});

t.test('so is a topic of the same name from another cluster, and a cluster as its own source', async (t) => {
  const [one, other] = [await withOrders(t), await withOrders(t)];
  await one.copy();
  t.match(await copyBetween(other.source, one.target), failed(/has a copy of it from the cluster/));
  await t.rejects(copyBetween(one.source, one.source), { kind: 'usage', message: /same cluster/ });
});

t.test('a source that has lost its end is refused', async (t) => {
  const { copy } = await withOrders(t);
  await copy();
  let hasSeenTarget = false;
  const around = async (api, _request, send) => {
    const response = await send();
    // Groups are listed between the target's offsets and the source's.
    if (api === 'ListGroups') hasSeenTarget = true;
    if (api === 'ListOffsets' && hasSeenTarget) response.topics[0].partitions[0].offset &&= 2;
    return response;
  };
  t.match(await copy({ around }), failed(/ends before what was already copied/));
});

t.test('records that the source removes before they are copied are reported once', async (t) => {
  const { source, target, copy } = await withOrders(t);
  await copy();
  await source.send('orders', numbered(3, 6));
  await source.trim('orders', 5);
  t.match(await copy(), { isComplete: false, problems: [/removed offsets 3 to 4 of partition 0 of orders/] });

  await source.send('orders', numbered(6, 9));
  const { around, reached, release } = holdAt((api, { topics }) => api === 'Fetch' && topics[0].topic === 'orders');
  const copying = copy({ around });
  await reached;
  await source.trim('orders', 8);
  release();
  t.match(await copying, { isComplete: false, problems: [/removed offsets 6 to 7/] });
  t.ok((await copy()).isComplete);
  t.same(await target.valuesOf('orders'), [['v0', 'v1', 'v2', 'v5', 'v8']]);
});

t.test('filters choose topics and groups, and a dry run changes nothing', async (t) => {
  const { source, target, copy } = await withOrders(t);
  for (const name of ['orders.eu', 'ordersXeu', 'orders.us', '__hidden']) await source.create(name);
  for (const group of ['billing', 'billing-test', 'audit']) await source.commit(group, 'orders', 1);
  t.match(await copy({ isDryRun: true }), {
    isComplete: true,
    topics: [{ name: 'orders', status: 'planned', offsetsLeft: 3 }],
    groups: [{ id: 'audit', status: 'planned' }],
    notCopied: [{ kind: 'topic', name: '__hidden' }],
  });
  t.same([await target.admin.listTopics(), (await target.admin.listGroups()).groups], [[], []]);

  const { problems } = await copy({
    topics: { include: ['orders', 'o*s.*', '__hid*', 'odrers'], exclude: ['*us'] },
    groups: { include: ['billing*'], exclude: ['*-test'] },
  });
  t.same(problems, ['no topic of the source matches odrers']);
  t.same((await target.admin.listTopics()).sort(), ['__headrace_migration', '__hidden', 'orders', 'orders.eu']);
  t.same(
    (await target.admin.listGroups()).groups.map(({ groupId }) => groupId),
    ['billing'],
  );
});
