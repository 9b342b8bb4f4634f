import t from 'tap';
import { valuesIn } from '../../../protocols/kafka/test-support/kafka-fixture.ts';
import { CopyFailure } from './client/failure.ts';
import { copyRig, holdAt, isRecordWrite, numbered } from './test-support/copy-rig.ts';

const CHANGES = /Create|Alter|InitProducerId|AddPartitions|Produce$|EndTxn|OffsetCommit/;
const TAKEN_OVER = { kind: 'conflict', message: /another run of this command has taken over/ };

/** Two partitions that take two rounds each, start above 0, and need a config relaxed. */
async function seed(source) {
  const topic = 'orders';
  await source.create(topic, { 'message.timestamp.type': 'LogAppendTime', 'max.message.bytes': '200' }, 2);
  for (const partition of [0, 1]) {
    for (const from of [0, 5, 10]) await source.send(topic, numbered(from, from + 5), { partition });
    await source.trim(topic, 7, partition);
  }
  await source.commit('billing', topic, 12);
}

async function assertCopied(t, target) {
  const topic = 'orders';
  const partitions = await (await target.session()).fetchAll({ name: topic }, [{}, {}]);
  const { 'message.timestamp.type': type } = await target.configs(topic);
  t.same(
    [await Promise.all(partitions.map(valuesIn)), await target.offsetOf('billing', topic), type],
    [[numbered(7, 15), numbered(7, 15)], 5, 'LogAppendTime'],
  );
}

t.test('a run that dies after any of its changes is finished by the next', async (t) => {
  const { source, target, copy } = await copyRig(t);
  await seed(source);
  let deaths = 0;
  for (let hasDied = true; hasDied; deaths++) {
    let changesLeft = deaths;
    const around = async (api, request, send) => {
      if (changesLeft < 0) throw new Error('dead');
      if (!CHANGES.test(api) || request.validateOnly || changesLeft-- > 0) return send();
      await send();
      throw new Error('dead');
    };
    hasDied = await copy({ around }).then(
      () => false,
      (error) => t.equal(error.message, 'dead'),
    );
    t.ok((await copy()).isComplete);
    await assertCopied(t, target);
    await target.admin.deleteTopics({ topics: ['orders'] });
  }
  t.ok(deaths > 15, `${deaths} points`);
});

t.test('each reply may be lost once', async (t) => {
  const { source, target, copy } = await copyRig(t);
  await seed(source);
  const lastWasLost = new Map();
  const around = async (api, request, send) => {
    const response = await send();
    if (!CHANGES.test(api) || request.validateOnly) return response;
    lastWasLost.set(api, !lastWasLost.get(api));
    if (lastWasLost.get(api)) throw new CopyFailure('unreachable', 'lost');
    return response;
  };
  t.match(await copy({ around }), { isComplete: true, topics: [{ recordsThisRun: 16 }] });
  await assertCopied(t, target);
});

t.test('a run that is overtaken stops, wherever it was, and spoils nothing', async (t) => {
  const points = [
    isRecordWrite,
    (api, request) => api === 'Produce' && request.transactionalId !== null,
    (api) => api === 'EndTxn',
    (api) => api === 'OffsetCommit',
  ];
  for (const point of points) {
    const { source, target, copy } = await copyRig(t);
    await seed(source);
    const { around, reached, release } = holdAt(point);
    const earlier = copy({ around });
    await reached;
    t.ok((await copy()).isComplete);
    release();
    await t.rejects(earlier, TAKEN_OVER);
    await assertCopied(t, target);
  }
});

t.test("an overtaken run's batch may still get in first, though it holds other records", async (t) => {
  for (const added of [['v3'], ['v3', 'v4']]) {
    const { source, target, copy } = await copyRig(t);
    await source.create('orders');
    await source.send('orders', numbered(0, 3));
    const [first, second] = [holdAt(isRecordWrite), holdAt(isRecordWrite)];
    const earlier = copy(first);
    await first.reached;
    await source.trim('orders', 1);
    await source.send('orders', added);
    await source.commit('billing', 'orders', 2);
    const later = copy(second);
    await second.reached;
    first.release();
    await t.rejects(earlier, TAKEN_OVER);
    second.release();
    t.match(await later, { topics: [{ status: 'copied' }] });
    t.same(await target.valuesOf('orders'), [[...numbered(0, 3), ...added]]);
    t.equal(await target.offsetOf('billing', 'orders'), 2);
  }
});

t.test('a run that follows an idle source stops too when it is overtaken', async (t) => {
  const { copy } = await copyRig(t);
  const { around, reached, release } = holdAt((api) => api === 'ListGroups');
  const following = copy({ around, follow: { pauseMs: 1, until: new AbortController().signal } });
  await reached;
  await copy();
  release();
  await t.rejects(following, TAKEN_OVER);
});
