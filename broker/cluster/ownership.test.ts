import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { InProcessCluster } from '../../src/test-support/in-process-cluster.ts';
import { StorageError } from '../../storage/errors.ts';
import { putJson } from '../../storage/metadata/json.ts';
import { buildBatch } from '../../storage/records/batch-builder.ts';
import { readRecords } from '../../storage/records/record-reader.ts';
import { partitionKey } from '../ownership.ts';

const batchOf = (text) => buildBatch([{ timestampMs: 0, key: null, value: Buffer.from(text), headers: [] }]);
const bundlesOf = ({ view: { ownership } }) =>
  Array.from({ length: ownership.bundleCount }, (_, bundle) => bundle).filter((bundle) => ownership.owns(bundle));

async function start(t, count) {
  const cluster = await InProcessCluster.start(count);
  t.teardown(() => cluster.stop());
  const topic = await cluster.members[0].view.topics.create({ name: 'orders' });
  const key = partitionKey(topic.id, 0);
  const logAtOwner = () => cluster.ownerOf(key).view.topics.log(topic, 0);
  const stored = async () => {
    const log = await logAtOwner();
    const values = [];
    while (values.length < log.endOffset) {
      const batches = await log.read(values.length, 1 << 20);
      values.push(...batches.flatMap((batch) => readRecords(batch)).map(({ value }) => String(value)));
    }
    return values;
  };
  return { cluster, topic, key, logAtOwner, stored };
}

t.test('a broker that joins takes its share, and nothing else moves', async (t) => {
  const { cluster } = await start(t, 3);
  const before = cluster.members.map(bundlesOf);
  const newcomer = await cluster.add();
  t.equal(bundlesOf(newcomer).length, 3, 'it has its share by the time that it is ready');
  await cluster.settled();
  for (const [index, had] of before.entries()) {
    t.same(
      bundlesOf(cluster.members[index]),
      had.filter((bundle) => !newcomer.view.ownership.owns(bundle)),
    );
  }
});

t.test('brokers that start together agree on one cluster', async (t) => {
  const cluster = new InProcessCluster();
  t.teardown(() => cluster.stop());
  const members = await Promise.all([1, 2, 3, 4, 5].map(() => cluster.add()));
  await cluster.settled();
  t.same(members.map(({ id }) => id).sort(), [1, 2, 3, 4, 5]);
  t.equal(new Set(members.map(({ view }) => view.ownership.clusterId)).size, 1);
});

t.test('a broker that is pointed at other bookies is refused before it takes a bundle', async (t) => {
  const { cluster, logAtOwner, stored } = await start(t, 1);
  await (await logAtOwner()).append(batchOf('kept'));
  await cluster.stop();
  cluster.stores.ledgerStoreId = 'another';
  await t.rejects(cluster.add(), {
    name: 'StartupError',
    message: /instance memory, and --ledgers-root holds another/,
  });
  cluster.stores.ledgerStoreId = 'memory';
  await cluster.add();
  t.same(await stored(), ['kept']);
});

t.test('the bundles that cost least to move are handed over', async (t) => {
  const { cluster } = await start(t, 1);
  const costOfMoving = (bundle) => (bundle < 6 ? 1 : 0);
  cluster.members[0].view.ownership.addTenant({ release: async () => {}, costOfMoving });
  t.same(bundlesOf(await cluster.add()), [6, 7, 8, 9, 10, 11]);
});

for (const ending of ['stop', 'crash']) {
  t.test(`after a ${ending} the next owner has every record, at a higher epoch`, async (t) => {
    const { cluster, topic, key, logAtOwner, stored } = await start(t, 3);
    const first = await logAtOwner();
    await first.append(batchOf('before'));
    await cluster.ownerOf(key)[ending]();
    await cluster.settled();
    const second = await logAtOwner();
    await second.append(batchOf('after'));
    t.same(await stored(), ['before', 'after']);
    t.ok(first.closed && second.epoch > first.epoch);
    t.equal(await cluster.otherThanOwnerOf(key).view.topics.epoch(topic, 0), second.epoch);
    await t.rejects(cluster.otherThanOwnerOf(key).view.topics.log(topic, 0), { code: 'NOT_OWNER' });
  });
}

t.test(
  'while no ledger can be created, appends that wait together fail together, and later ones succeed',
  async (t) => {
    const { cluster, logAtOwner, stored } = await start(t, 1);
    const { ledgers } = cluster.members[0].stores;
    const { create } = ledgers;
    const log = await logAtOwner();
    let tries = 0;
    ledgers.create = () => Promise.reject(new StorageError('UNAVAILABLE', `no bookies at try ${++tries}`));
    await Promise.all([1, 2, 3].map(() => t.rejects(log.append(batchOf('refused')), /at try 1/)));
    ledgers.create = create;
    await log.append(batchOf('kept'));
    t.same(await stored(), ['kept']);
  },
);

t.test('a tenant can still write while its bundle is handed over', async (t) => {
  const { cluster } = await start(t, 2);
  const [leaver, stayer] = cluster.members;
  const [bundle] = bundlesOf(leaver);
  const state = await leaver.view.stateLog('notes', bundle);
  leaver.view.ownership.addTenant({
    release: async (released) => released === bundle && state.write([{ key: 'last', value: Buffer.from('words') }]),
  });
  await leaver.stop();
  await cluster.settled();
  t.equal(String((await stayer.view.stateLog('notes', bundle)).get('last')), 'words');
});

t.test('a broker without a session serves nothing, and takes a share again with a new one', async (t) => {
  const { cluster, key, logAtOwner, stored } = await start(t, 2);
  const [cut, other] = [cluster.ownerOf(key), cluster.otherThanOwnerOf(key)];
  const log = await logAtOwner();
  await log.append(batchOf('kept'));
  await cut.stores.expire();
  t.same(bundlesOf(cut), []);
  await t.rejects(log.append(batchOf('refused')));
  t.same(await (await fetch(`${cut.endpoints.http}/readyz`)).json(), { status: 'disconnected' });
  t.equal((await fetch(`${cut.endpoints.http}/healthz`)).status, 200);
  await cluster.settled([other]);
  await cut.stores.reconnect();
  await cluster.settled();
  t.same(await stored(), ['kept']);
  t.equal((await fetch(`${cut.endpoints.http}/readyz`)).status, 200);
});

t.test('a replaced broker that believes in its session', async (t) => {
  const replace = async (t) => {
    const rig = await start(t, 2);
    const [zombie, successor] = [rig.cluster.ownerOf(rig.key), rig.cluster.otherThanOwnerOf(rig.key)];
    const expire = async () => {
      await zombie.stores.expire({ isUnaware: true });
      await rig.cluster.settled([successor]);
    };
    return { ...rig, zombie, successor, expire, bundle: zombie.view.ownership.bundleOf(rig.key) };
  };

  await t.test('cannot append to a log that its successor has opened', async (t) => {
    const { zombie, successor, topic, expire } = await replace(t);
    const stale = await zombie.view.topics.log(topic, 0);
    await stale.append(batchOf('a'));
    await expire();
    await stale.append(batchOf('still safe, since nobody has looked'));
    const log = await successor.view.topics.log(topic, 0);
    await t.rejects(stale.append(batchOf('b')), { code: 'FENCED' });
    await t.rejects(stale.append(batchOf('c')), { code: 'NOT_OWNER' }, 'nor start another ledger');
    t.equal(log.endOffset, 2);
  });

  await t.test('cannot commit', async (t) => {
    const { zombie, bundle, expire } = await replace(t);
    const metadata = zombie.view.metadataOf(bundle);
    await metadata.commit([putJson('plugins/spy/a', 1)]);
    await t.rejects(metadata.commit([putJson('plugins/spy/a', 2, 7)]), { code: 'VERSION_CONFLICT' });
    await expire();
    await t.rejects(metadata.commit([putJson('plugins/spy/a', 3)]), { code: 'NOT_OWNER' });
    t.notOk(zombie.view.ownership.owns(bundle), 'and learns from that');
  });

  await t.test('cannot write to a ledger that it creates after its successor has dropped it', async (t) => {
    const { zombie, successor, topic, expire } = await replace(t);
    const { create } = zombie.stores.ledgers;
    zombie.stores.ledgers.create = async (id) => {
      await expire();
      await successor.view.topics.log(topic, 0);
      return eventually(() => create(id).catch(() => undefined), 'the deletion');
    };
    await t.rejects((await zombie.view.topics.log(topic, 0)).append(batchOf('lost')), { code: 'NOT_OWNER' });
  });

  await t.test('cannot call on behalf of its bundle', async (t) => {
    const { zombie, successor, bundle, expire } = await replace(t);
    const method = { name: 'ping' };
    successor.view.peers.serve(method, async () => 'pong');
    const call = () => zombie.view.peers.call(successor.view.ownership.self, method, null, { onBehalfOf: bundle });
    t.equal(await call(), 'pong');
    await expire();
    await t.rejects(call(), { code: 'FENCED' });
  });
});
