import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { InProcessCluster } from '../../test-support/in-process-cluster.ts';
import { copyBetween, isRecordWrite, numbered, Side } from './test-support/copy-rig.ts';

t.test('following outlasts the loss of a broker in each cluster', async (t) => {
  const clusters = [await InProcessCluster.start(3, { bundles: 6 }), await InProcessCluster.start(3, { bundles: 6 })];
  const [source, target] = await Promise.all(clusters.map(({ members }) => Side.at(members[2].endpoints.kafka)));
  t.teardown(async () => {
    await Promise.all([source.close(), target.close()]);
    await Promise.all(clusters.map((cluster) => cluster.stop()));
  });
  await source.create('orders', { 'max.message.bytes': '200' }, 12);
  const partitions = [...Array(12).keys()];
  const write = async (from) => {
    const through = await source.newProducer();
    for (const partition of partitions) await source.send('orders', numbered(from, from + 10), { partition, through });
  };
  for (const from of [0, 10, 20]) await write(from);

  const victims = clusters.map(({ members }) => members[0]);
  const [from, to] = victims.map(({ endpoints }) => ({ endpoint: endpoints.kafka }));
  const stopping = new AbortController();
  const lines = [];
  const around = async (api, request, send) => {
    if (isRecordWrite(api, request)) await Promise.all(victims.splice(0).map((member) => member.crash()));
    return send();
  };
  const follow = { pauseMs: 1, until: stopping.signal };
  const copying = copyBetween(from, to, { around, follow, onProgress: (line) => lines.push(line()) });
  await eventually(() => lines.includes('copied 360 records; 0 offsets to go'), 'the first pass');
  await write(30);
  await source.commit('billing', 'orders', 35, { partition: 11 });
  stopping.abort();
  t.match(await copying, { isComplete: true, topics: [{ recordsThisRun: 480 }] });
  const after = await Side.at(target.endpoint);
  t.same(await after.valuesOf('orders'), Array(12).fill(numbered(0, 40)));
  t.equal(await after.offsetOf('billing', 'orders', 11), 35);
  await after.close();
});
