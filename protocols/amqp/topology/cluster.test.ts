import t from 'tap';
import { InProcessCluster } from '../../../src/test-support/in-process-cluster.ts';
import { StorageError } from '../../../storage/errors.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import { api, connectTo, depthOf, send, startCluster, take } from '../test-support/cluster-rig.ts';
import { until } from '../test-support/harness.ts';
import { MAX_DELETIONS_PER_COMMIT } from './topology-store.ts';

const unavailable = () => Promise.reject(new StorageError('UNAVAILABLE', 'on purpose'));

async function keysUnder(cluster: InProcessCluster, parent: string): Promise<string[]> {
  return (await cluster.stores.metadata.list(`amqp/${parent}`)).map(({ key }) => key);
}

t.test("brokers that start together serve each other's virtual hosts", async (t) => {
  const cluster = new InProcessCluster({ bundles: 6 });
  t.teardown(() => cluster.stop());
  await Promise.all(['a', 'b'].map((own) => cluster.add({ amqpVirtualHosts: ['shared', own] })));
  await cluster.settled();
  for (const path of ['', '/shared', '/a', '/b']) {
    const [first, second] = await Promise.all(cluster.members.map((member) => connectTo(member, path)));
    await first.channel.assertQueue('q');
    await send(first, 'q', path);
    t.strictSame(await take(second, 'q'), [path]);
  }
});

t.test('permissions on the virtual hosts of other brokers outlast a start and a deletion', async (t) => {
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  const { cluster, owner } = await startCluster(t, 2, { amqpVirtualHosts: ['doomed'] });
  for (const virtualHost of names) {
    await api(owner, 'PUT', `/vhosts/${virtualHost}`);
    await owner.view.users.putPermission({ user: 'guest', virtualHost, configure: 'kept', write: '', read: '' });
  }
  t.equal(new Set(names.map((name) => cluster.ownerOf(`amqp:${name}`))).size, 2);
  const added = await cluster.add();
  await cluster.settled();
  t.equal((await api(added, 'DELETE', '/vhosts/doomed')).status, 204);
  for (const { view } of cluster.members) {
    t.strictSame(new Set(names.map((name) => view.users.permission('guest', name)?.configure)), new Set(['kept']));
  }
});

t.test('a virtual host is created and deleted through a broker that does not own it', async (t) => {
  const { cluster } = await startCluster(t);
  const [owner, other] = [cluster.ownerOf('amqp:shop'), cluster.otherThanOwnerOf('amqp:shop')];
  await t.rejects(connectTo(other, '/shop'), /ConnectionClose/);
  t.equal((await api(other, 'PUT', '/vhosts/shop')).status, 201);
  const clients = [await connectTo(owner, '/shop'), await connectTo(other, '/shop')];
  await clients[1].channel.assertQueue('q');
  t.equal((await api(other, 'DELETE', '/vhosts/shop')).status, 204);
  for (const { closed } of clients) t.match(await closed, { code: 320, message: /vhost 'shop' is deleted/ });
  await t.rejects(connectTo(other, '/shop'), /ConnectionClose/);
  await api(other, 'PUT', '/vhosts/shop');
  await t.rejects((await connectTo(other, '/shop')).channel.checkQueue('q'), /404/);
});

t.test('the next owner finishes a deletion that a crash cut short', async (t) => {
  const { cluster } = await startCluster(t);
  const [owner, other] = [cluster.ownerOf('amqp:shop'), cluster.otherThanOwnerOf('amqp:shop')];
  await api(other, 'PUT', '/vhosts/shop');
  await other.view.users.putPermission({ user: 'guest', virtualHost: 'shop', configure: 'q', write: '', read: '' });
  await (await connectTo(other, '/shop')).channel.assertQueue('q');
  const { metadata } = owner.stores;
  const { commit } = metadata;
  metadata.commit = (writes) => {
    metadata.commit = unavailable;
    return commit(writes);
  };
  t.equal((await api(other, 'DELETE', '/vhosts/shop')).status, 204);
  t.equal((await keysUnder(cluster, 'queues/shop')).length, 1);
  await owner.crash();
  await until(async () => (await keysUnder(cluster, 'deleted-vhosts')).length === 0);
  t.strictSame(await keysUnder(cluster, 'queues/shop'), []);
  t.not(other.view.users.permission('guest', 'shop')?.configure, 'q');
});

for (const ending of ['stop', 'crash'] as const) {
  t.test(`after a ${ending}, messages expire and leave their delay on the next owner`, async (t) => {
    const { owner, other } = await startCluster(t);
    const client = await connectTo(owner);
    const { channel } = client;
    await channel.assertQueue('out');
    await channel.assertQueue('in', { messageTtl: 400, deadLetterExchange: '', deadLetterRoutingKey: 'out' });
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    await channel.bindQueue('out', 'later', '');
    channel.publish('later', '', Buffer.from('delayed'), { persistent: true, headers: { 'x-delay': 400 } });
    await send(client, 'in', 'expired');
    await channel.waitForConfirms();
    await owner[ending]();
    t.match(await client.closed, { code: 320 });
    t.strictSame((await take(await connectTo(other), 'out', 2)).sort(), ['delayed', 'expired']);
  });
}

t.test('a bundle that comes back is opened afresh', async (t) => {
  const { cluster, owner, other } = await startCluster(t);
  const first = await connectTo(owner);
  await first.channel.assertQueue('q', { autoDelete: true });
  await first.channel.assertQueue('transient', { durable: false });
  await first.channel.consume('q', () => {});
  await send(first, 'q', 'one');
  await owner.stores.expire();
  const second = await connectTo(other);
  await second.channel.assertQueue('new');
  await send(second, 'q', 'two');
  await owner.stores.reconnect();
  await cluster.settled();
  await other.stop();
  const third = await connectTo(owner);
  t.strictSame([await take(third, 'q'), await depthOf(third, 'new')], [['one', 'two'], 0]);
  await t.rejects(depthOf(third, 'transient'), /404/);
});

t.test('a virtual host that cannot be read is refused with 320, and opened once it can be', async (t) => {
  const { cluster, owner, other } = await startCluster(t);
  await (await connectTo(owner)).channel.assertQueue('unused', { expires: 300 });
  const { metadata } = other.stores;
  const { list } = metadata;
  metadata.list = (parent) => (parent.startsWith('amqp/bindings/') ? unavailable() : list(parent));
  await owner.stop();
  await t.rejects(connectTo(other), /ConnectionClose/);
  metadata.list = list;
  const queuesKey = metadataKey('queues', '/');
  t.equal((await keysUnder(cluster, queuesKey)).length, 1);
  await until(async () => (await keysUnder(cluster, queuesKey)).length === 0);
});

t.test('a broker that joins is given the bundles that have no clients', async (t) => {
  const names = Array.from({ length: 30 }, (_, index) => `host-${index}`);
  const { cluster, owner } = await startCluster(t, 1, { amqpVirtualHosts: names });
  const { ownership } = owner.view;
  const busy = [0, 2, 5].map((bundle) => names.find((name) => ownership.bundleOf(`amqp:${name}`) === bundle));
  await Promise.all(busy.map((name) => connectTo(owner, `/${name}`)));
  await cluster.add();
  await cluster.settled();
  t.strictSame([0, 1, 2, 3, 4, 5].filter(ownership.owns), [0, 2, 5]);
});

t.test('a queue with more bindings than fit in a commit is deleted with all of them', async (t) => {
  const { cluster, owner } = await startCluster(t, 1, { amqpVirtualHosts: ['shop'] });
  const { channel } = await connectTo(owner, '/shop');
  await channel.assertQueue('q');
  for (let key = 0; key < MAX_DELETIONS_PER_COMMIT + 50; key++) await channel.bindQueue('q', 'amq.direct', `${key}`);
  const { metadata } = owner.stores;
  const { commit } = metadata;
  metadata.commit = (writes) => (writes.length > MAX_DELETIONS_PER_COMMIT + 10 ? unavailable() : commit(writes));
  await channel.deleteQueue('q');
  t.strictSame([await keysUnder(cluster, 'bindings/shop'), await keysUnder(cluster, 'queues/shop')], [[], []]);
});
