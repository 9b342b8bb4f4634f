import t from 'tap';
import { api, connectTo, send, startCluster, take } from '../test-support/cluster-rig.ts';
import { until } from '../test-support/harness.ts';
import { operate } from '../test-support/operations-rig.ts';

const QUERY = { limit: 10, maxValueBytes: 10 };

t.test('a broker that does not own the virtual host does everything through its owner', async (t) => {
  const { cluster, owner, other } = await startCluster(t);
  const { source, id, publish, peek, bodies, idsOf, describe } = await operate(other.view);
  const client = await connectTo(other);
  await other.view.topics.create({ name: 'orders', partitionCount: 6 });
  await source.create('broker', id('dead'), {});
  const args = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' };
  await source.create('broker', id('q'), { topic: 'orders', arguments: args });
  await publish(
    'topic',
    'orders',
    ...[...'abcdef'].map((body, partition) => ({ value: Buffer.from(body), partition })),
  );
  t.same(await bodies('q'), [...'abcdef']);
  await source.skip('broker', id('q'), await idsOf('q', ...'bcde'), {});
  for (const _ of 'af') client.channel.reject(await client.channel.get('q'), false);
  await until(async () => (await peek('dead')).length === 2);
  t.equal((await source.replay('broker', id('dead'), await idsOf('dead', 'a'))).done.length, 1);
  await source.seek(
    'broker',
    id('q'),
    [
      { partition: 2, to: 'earliest' },
      { partition: 3, to: { by: -1 } },
    ],
    {},
  );
  t.has(await describe('q'), { messages: 3, ownMessages: 1 });
  await publish('queue', 'dead', { value: Buffer.from('g'), attributes: { headers: { nothing: null } } });
  t.strictSame((await peek('dead'))[1].attributes?.headers, { nothing: null });

  const connections = await other.view.operations.connections.list();
  t.has(
    connections.find(({ protocol }) => protocol === 'amqp'),
    { user: 'guest', client: 'amqplib', virtualHost: '/' },
  );
  const local = async ({ view }) => (await (await operate(view)).source.list('broker', { localOnly: true })).length;
  t.same([await local(owner), await local(other), (await source.list('broker', {})).length], [2, 0, 2]);
  await t.rejects(describe('missing'), { code: 'not_found' });
  await client.connection.close();
  await owner.crash();
  await cluster.settled();
  t.same(await bodies('q'), [...'acd'], 'the next owner has the skips, the replay and the seek');
  t.same(await bodies('dead'), [...'fg']);
});

t.test('callers are held to the rights that the management API asks for', async (t) => {
  const { other } = await startCluster(t);
  const { source, id, idsOf } = await operate(other.view);
  const forwarders = await operate(other.view, 'forwarder');
  const client = await connectTo(other);
  for (const queue of ['mine', 'theirs']) {
    await client.channel.assertQueue(queue);
    await send(client, queue, 'a');
  }
  for (const name of ['ann', 'bob'])
    await api(other, 'PUT', `/users/${name}`, { password_hash: '', tags: 'management' });
  await api(other, 'PUT', '/permissions/%2F/ann', { configure: '^$', write: '^$', read: '^mine$' });
  const [ann, bob] = [{ name: 'ann' }, { name: 'bob' }];
  t.same([await source.scopes(ann), await source.scopes(bob)], [['/'], []]);
  t.same([(await source.list(ann, {})).length, await source.list(bob, {})], [2, []]);
  const ids = await idsOf('mine', 'a');
  const target = await other.view.operations.targets.get('queue');
  for (const attempt of [
    () => source.describe(bob, id('mine')),
    () => source.describe(bob, { ...id('mine'), scope: 'missing' }),
    () => source.peek(ann, id('theirs'), QUERY),
    () => source.purge(ann, id('theirs'), {}),
    () => source.skip(ann, id('theirs'), ids, {}),
    () => source.replay(ann, id('mine'), ids, 'theirs'),
    () => source.create(ann, id('new'), {}),
    () => source.configure(ann, id('mine'), { 'max-length': 0 }),
    () => source.delete(ann, id('mine')),
    () => target.publish(ann, '/', 'mine', [{ key: null, value: null, headers: [] }]),
    () => forwarders.source.create(ann, forwarders.id('f'), { topic: 'mine', exchange: '' }),
  ]) {
    await t.rejects(attempt, { code: 'forbidden' }, String(attempt));
  }
  t.equal((await source.peek(ann, id('mine'), QUERY)).messages.length, 1);
  t.same((await source.skip(ann, id('mine'), ids, {})).done, ids);
  t.same(await take(client, 'theirs'), ['a']);
  await client.connection.close();
});
