import { once } from 'node:events';
import amqplib from 'amqplib';
import t from 'tap';
import { Together } from './test-support/joins.ts';

const numbers = (from, to) => Array.from({ length: to - from }, (_, index) => `${from + index}`);
const refusal = (reason) => ({ status: 400, body: { reason } });

t.test('a policy joins a queue in use and takes it off again, and order is kept across restarts', async (t) => {
  const together = await Together.start(t);
  await together.declare('orders');
  await together.publish('', 'orders', ['before', 'also before'], { persistent: true });
  await together.putPolicy('^orders$', { topic: 'app.{queue}' });
  await together.publish('', 'orders', ['joined']);
  await together.produce('app.orders', ['kafka']);
  await together.restart();
  t.equal(`${(await together.channel.get('orders', { noAck: true })).content}`, 'before');
  await together.deletePolicy();
  await together.produce('app.orders', ['not for the queue']);
  await together.publish('', 'orders', ['left'], { persistent: true });
  await together.restart();
  t.same(await together.drain('orders'), ['also before', 'joined', 'kafka', 'left']);
  t.equal(await together.recordCount('app.orders'), 3);
});

t.test('no message is lost or repeated while the policy changes under a publisher', async (t) => {
  const together = await Together.start(t);
  await together.declare('busy');
  let [sent, isChanging] = [0, true];
  const publisher = async () => {
    while (isChanging) {
      sent += 3;
      await together.publish('', 'busy', numbers(sent - 3, sent));
    }
  };
  const publishing = Promise.all([publisher(), publisher(), publisher()]);
  for (const topic of ['one', 'two', 'one', undefined, 'two', undefined]) {
    await (topic ? together.putPolicy('', { topic }) : together.deletePolicy());
  }
  isChanging = false;
  await publishing;
  t.ok(await together.recordCount('two'));
  const received = await together.drain('busy');
  t.same(
    received.sort((a, b) => a - b),
    numbers(0, sent),
  );
});

t.test('a policy must not mix queues with different bindings, or join a priority queue', async (t) => {
  const together = await Together.start(t);
  const { channel } = together;
  for (const [queue, key] of Object.entries({ a1: 'x', a2: 'x', b: 'y' })) {
    await together.declare(queue);
    await channel.bindQueue(queue, 'amq.direct', key);
  }
  await together.declare('urgent', { 'x-max-priority': 2 });
  t.match(await together.putPolicy('^[ab]', { topic: 'all' }), refusal(/different bindings/));
  t.match(await together.putPolicy('', { topic: '{queue}' }), refusal(/it is a priority queue/));
  t.match(await together.putPolicy('^a', { topic: 'a b' }), refusal(/not a valid topic name/));
  t.same(await together.admin.listTopics(), []);

  t.match(await together.putPolicy('^a', { topic: 'all' }), { status: 201 });
  await together.declare('a3');
  await t.rejects((await together.newChannel()).bindQueue('a3', 'amq.direct', 'y'), /different bindings/);
  await t.rejects((await together.newChannel()).assertQueue('a4', { maxPriority: 2 }), /it is a priority queue/);
  await channel.bindQueue('a3', 'amq.direct', 'x');
  await together.publish('amq.direct', 'x', ['once']);
  t.same(await together.drain('a3'), ['once']);
});

t.test('bindings are alike when they match the same messages, and unbinding cannot make them differ', async (t) => {
  const together = await Together.start(t);
  const { channel } = together;
  await channel.assertExchange('hash', 'x-consistent-hash');
  for (const queue of ['fan1', 'fan2', 'shard1', 'shard2']) await together.declare(queue);
  for (const queue of ['shard1', 'shard2']) await channel.bindQueue(queue, 'hash', '1');
  t.match(await together.putPolicy('^shard', { topic: 'all' }), refusal(/different bindings/));
  // As pika binds when it is given no key.
  for (const queue of ['fan1', 'fan2']) await channel.bindQueue(queue, 'amq.fanout', queue);
  t.match(await together.putPolicy('^fan', { topic: 'all' }), { status: 201 });

  await channel.bindQueue('fan1', 'amq.fanout', 'spare');
  await t.resolves(channel.unbindQueue('fan1', 'amq.fanout', 'spare'));
  await t.rejects((await together.newChannel()).unbindQueue('fan1', 'amq.fanout', 'fan1'), /different bindings/);
  await channel.deleteQueue('fan2');
  await t.resolves(channel.unbindQueue('fan1', 'amq.fanout', 'fan1'));
});

t.test('a policy names no topic after a temporary queue', async (t) => {
  const together = await Together.start(t);
  await together.declare('earlier', {}, { exclusive: true });
  await together.putPolicy('', { topic: '{queue}' });
  const { queue: serverNamed } = await together.declare('');
  await together.declare('exclusive', {}, { exclusive: true, maxPriority: 2 });
  await together.declare('auto-delete', {}, { autoDelete: true });
  await together.declare('expiring', { 'x-expires': 60_000 });
  await together.declare('asked', { 'x-topic': 'asked' }, { exclusive: true });
  await together.declare('lasting');
  await together.publish('', serverNamed, ['reply']);
  t.same(await together.drain(serverNamed), ['reply']);
  t.same((await together.admin.listTopics()).sort(), ['asked', 'lasting']);

  await together.putPolicy('^earlier$', { topic: 'lasting' });
  await together.produce('lasting', ['news']);
  t.same(await together.drain('earlier'), ['news'], 'it can still be given a topic by name');
});

t.test('a catch-all policy gives any queue a legal topic, and leaves the aliveness test alone', async (t) => {
  const together = await Together.start(t);
  await together.putPolicy('', { topic: '{queue}' });
  t.match(await together.api.request('GET', '/aliveness-test/%2F'), { status: 200 });
  await together.declare('apart', { 'x-topic': '' });
  for (const queue of ['a b', 'a/b', 'a_b']) await together.declare(queue);
  const topics = (await together.admin.listTopics()).map((name) => name.replace(/[\da-f]{12}$/, 'DIGEST'));
  t.same(topics.sort(), ['a_b', 'a_b-DIGEST', 'a_b-DIGEST']);
});

t.test('a policy gives nobody a topic that `x-topic` would not', async (t) => {
  const together = await Together.start(t);
  const { api, broker } = together;
  await api.put('/users/app', { password: 'secret', tags: 'policymaker' });
  await api.put('/permissions/%2F/app', { configure: '^app', write: '^app', read: '^app' });
  const ownApi = api.as('app', 'secret');
  const channel = await together.newChannel(broker.endpoints.amqp.replace('//', '//app:secret@'));
  await channel.assertQueue('app-old');
  t.match(await together.putPolicy('^app', { topic: 'payroll' }, ownApi), { body: { reason: /topic 'payroll'/ } });
  t.match(await together.putPolicy('^app', { topic: '{queue}' }, ownApi), { status: 201 });
  await together.putPolicy('^app', { topic: 'payroll' });
  await t.resolves(channel.assertQueue('app-old'), 'an administrator has chosen to join this one');
  await t.rejects(channel.assertQueue('app-new'), /read access to topic 'payroll'/);
});

t.test('at the backlog limit publishers are refused, unless the queue is transient, deleted or drained', async (t) => {
  const together = await Together.start(t, { backlogLimit: '1MiB' });
  const publish = (queue, count) => together.publish('', queue, Array(count).fill('x'.repeat(400_000)));
  const isAccepted = async (queue) => (await publish(queue, 1))[0];
  await together.declare('transient', { 'x-topic': 'limited' }, { durable: false });
  await publish('transient', 4);
  t.ok(await isAccepted('transient'));
  await together.declare('slow', { 'x-topic': 'limited' });
  await publish('slow', 3);
  t.notOk(await isAccepted('slow'));
  const connection = await amqplib.connect(together.broker.endpoints.amqp);
  (await connection.createChannel()).sendToQueue('slow', Buffer.from('with no confirm to refuse it in'));
  t.match(await once(connection, 'error'), [{ code: 506, message: /backlog limit/ }]);
  await together.drain('slow');
  t.same(await publish('slow', 3), [true, true, true]);
  t.notOk(await isAccepted('transient'));
  await together.channel.deleteQueue('slow');
  t.ok(await isAccepted('transient'));
});
