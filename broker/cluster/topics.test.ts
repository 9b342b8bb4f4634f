import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { InProcessCluster } from '../../src/test-support/in-process-cluster.ts';
import { StorageError } from '../../storage/errors.ts';
import { buildBatch } from '../../storage/records/batch-builder.ts';
import { partitionKey } from '../ownership.ts';

const cluster = await InProcessCluster.start(3);
t.teardown(() => cluster.stop());
const all = () => cluster.members.map(({ view }) => view.topics);
const [a, b] = all();

t.test('a change is known to every broker when it is answered', async (t) => {
  const deleted = [];
  for (const topics of all()) t.teardown(topics.onDeleted(({ name }) => deleted.push(name)));
  const topic = await a.create({ name: 'known' });
  t.same(
    all().map((topics) => topics.get('known')?.id),
    [topic.id, topic.id, topic.id],
  );
  await b.update(topic, () => ({ partitionCount: 4 }));
  t.same(
    all().map((topics) => topics.get('known')?.partitionCount),
    [4, 4, 4],
  );
  await b.delete(topic);
  t.same(
    all().map((topics) => topics.get('known')),
    [undefined, undefined, undefined],
  );
  t.same(deleted, ['known', 'known', 'known']);
});

t.test('of racing creations one wins, and the others see it', async (t) => {
  const outcomes = await Promise.allSettled(all().map((topics) => topics.create({ name: 'raced' })));
  t.same(outcomes.map(({ reason }) => reason?.code ?? 'created').sort(), ['EXISTS', 'EXISTS', 'created']);
  t.equal(new Set(all().map((topics) => topics.get('raced').id)).size, 1);
});

t.test('racing updates all take effect', async (t) => {
  const topic = await a.create({ name: 'grown' });
  await Promise.all(all().map((topics) => topics.update(topic, (now) => ({ partitionCount: now.partitionCount + 1 }))));
  t.equal(a.get('grown').partitionCount, 4);
});

t.test("a deleted topic's ledgers go, on every owner", async (t) => {
  const topic = await a.create({ name: 'doomed', partitionCount: 9 });
  const logs = [];
  for (let partition = 0; partition < 9; partition++) {
    logs.push(await cluster.ownerOf(partitionKey(topic.id, partition)).view.topics.log(topic, partition));
    await logs[partition].append(buildBatch([{ timestampMs: 0, key: null, value: Buffer.alloc(100), headers: [] }]));
  }
  t.ok(cluster.stores.ledgers.sizeBytes > 900);
  await b.delete(topic);
  await eventually(() => cluster.stores.ledgers.sizeBytes === 0, 'the ledgers to be deleted');
  t.ok(logs.every(({ closed }) => closed));
});

for (const isStored of [false, true]) {
  t.test(
    `records can be deleted straight after a failed append that was ${isStored ? '' : 'not '}stored`,
    async (t) => {
      const topic = await a.create({ name: `failed-${isStored}` });
      const { view, stores } = cluster.ownerOf(partitionKey(topic.id, 0));
      const log = await view.topics.log(topic, 0);
      const append = () => log.append(buildBatch([{ timestampMs: 0, key: null, value: Buffer.alloc(1), headers: [] }]));
      await Promise.all([append(), append()]);
      stores.appendFault = () => ({ error: new StorageError('WRITE_FAILED', 'on purpose'), isStored });
      await t.rejects(append(), { code: 'WRITE_FAILED' });
      stores.appendFault = undefined;
      await log.deleteBefore(1);
      t.same([log.startOffset, log.endOffset], [1, isStored ? 3 : 2]);
    },
  );
}

t.test('a broker catches up with what it missed between sessions', async (t) => {
  const old = await a.create({ name: 'replaced' });
  const [, , absent] = cluster.members;
  await absent.stores.expire();
  await cluster.settled(cluster.members.slice(0, 2));
  await a.delete(old);
  const fresh = await a.create({ name: 'replaced' });
  await absent.stores.reconnect();
  await eventually(() => absent.view.topics.get('replaced')?.id === fresh.id, 'the new topic');
  t.equal(absent.view.topics.getById(old.id), undefined);
});
