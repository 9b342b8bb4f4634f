import type { Channel, Options } from 'amqplib';
import t from 'tap';
import { uniqueName } from '../support/target.ts';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { consume, drain, fill, publish, readyCount, take } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const amqp = await useAmqp(t);

for (const durable of [true, false]) {
  t.test(
    `a ${durable ? 'durable' : 'transient'} queue counts, outlives its connection, purges and is deleted`,
    async (t) => {
      const [first, channel, queue] = [await amqp.connect(t), await amqp.channel(t), amqp.name(t)];
      const declarer = await openChannel(first);
      t.same(await declarer.assertQueue(queue, { durable }), { queue, messageCount: 0, consumerCount: 0 });
      await fill(declarer, queue, ['a', 'b', 'c']);
      await first.close();
      t.same(await channel.assertQueue(queue, { durable }), { queue, messageCount: 3, consumerCount: 0 });
      t.same(await channel.purgeQueue(queue), { messageCount: 3 });
      await fill(channel, queue, ['d', 'e']);
      t.same(await channel.deleteQueue(queue), { messageCount: 2 });
      t.equal(await amqp.exists('queue', queue), false);
    },
  );
}

t.test('the broker names a queue that has no name', async (t) => {
  const channel = await amqp.channel(t);
  const declare = async () => (await channel.assertQueue('', { exclusive: true })).queue;
  const [first, second] = [await declare(), await declare()];
  t.match(first, /^amq\.gen-[\w-]{22}$/);
  t.not(first, second);
  await fill(channel, first, ['hello']);
  t.strictSame(await drain(channel, first), ['hello']);
});

t.test("an empty name means the channel's last declared queue", async (t) => {
  const connection = await amqp.connect(t);
  const channel = await openChannel(connection);
  await amqp.queue(t, channel);
  const queue = await amqp.queue(t, channel);
  await channel.bindQueue('', 'amq.direct', '');
  await publish(channel, ['amq.direct', queue], 'an empty binding key then means its name too');
  t.equal((await take(channel, '')).fields.routingKey, queue);
  await fill(channel, queue, ['purged']);
  t.same(await channel.purgeQueue(''), { messageCount: 1 });
  t.equal(
    await refusal(connection, (fresh) => fresh.get('')),
    '404 basic.get: NOT_FOUND - no previously declared queue',
  );
});

t.test('names may hold any text', async (t) => {
  const channel = await amqp.channel(t);
  for (const label of ['with spaces', 'größe 注文', '../up/and/out', 'a\0b', 'x'.repeat(242)]) {
    const queue = amqp.name(t, label);
    t.equal((await channel.assertQueue(queue)).queue, queue);
    await fill(channel, queue, [label]);
    t.strictSame(await drain(channel, queue), [label]);
  }
});

t.test('line breaks are stripped from a name', async (t) => {
  const [channel, queue] = [await amqp.channel(t), amqp.name(t)];
  t.equal((await channel.assertQueue(`\r${queue}\n`)).queue, queue);
});

t.test('the amq. prefix is reserved', async (t) => {
  const name = uniqueName('amq.mine');
  t.equal(
    await refusal(await amqp.connect(t), (channel) => channel.assertQueue(name)),
    `403 queue.declare: ACCESS_REFUSED - queue name '${name}' contains reserved prefix 'amq.*'`,
  );
});

t.test('a missing queue gets 404, except from delete and unbind', async (t) => {
  const [connection, queue] = [await amqp.connect(t), amqp.name(t)];
  const uses: Record<string, (channel: Channel) => unknown> = {
    'queue.declare': (channel) => channel.checkQueue(queue),
    'queue.bind': (channel) => channel.bindQueue(queue, 'amq.direct', 'key'),
    'queue.purge': (channel) => channel.purgeQueue(queue),
    'basic.consume': (channel) => consume(channel, queue),
    'basic.get': (channel) => channel.get(queue),
  };
  for (const [method, use] of Object.entries(uses)) {
    t.equal(await refusal(connection, use), `404 ${method}: NOT_FOUND - no queue '${queue}' in vhost '/'`);
  }
  t.same(await (await openChannel(connection)).deleteQueue(queue), { messageCount: 0 });
  t.equal(await refusal(connection, (channel) => channel.unbindQueue(queue, 'amq.direct', 'key')), 'accepted');
});

t.test('a reply text too long for its field is cut', async (t) => {
  const text = await refusal(await amqp.connect(t), (channel) => channel.checkQueue('q'.repeat(255)));
  t.match(text, /^404 queue\.declare: NOT_FOUND - no queue 'q{200}/);
});

t.test('a redeclare must agree on the flags, but not on unknown arguments', async (t) => {
  const connection = await amqp.connect(t);
  const queue = await amqp.queue(t, await openChannel(connection), { arguments: { 'x-unheard-of': 1 } });
  const redeclare = (options: Options.AssertQueue) =>
    refusal(connection, (channel) => channel.assertQueue(queue, options));
  const inequivalent = (flag: string, received: boolean) =>
    `406 queue.declare: PRECONDITION_FAILED - inequivalent arg '${flag}' for queue '${queue}' in vhost '/': ` +
    `received '${received}' but current is '${!received}'`;
  t.equal(await redeclare({ durable: false }), inequivalent('durable', false));
  t.equal(await redeclare({ autoDelete: true }), inequivalent('auto_delete', true));
  t.match(await redeclare({ exclusive: true }), /^405 queue\.declare: RESOURCE_LOCKED - /);
  t.equal(await redeclare({}), 'accepted');
  t.equal(await redeclare({ arguments: { 'x-unheard-of': 2, other: 'text' } }), 'accepted');
  t.equal(await redeclare({ arguments: { 'x-queue-type': 'classic' } }), 'accepted');
});

t.test('clients that declare one queue at once share it', async (t) => {
  const queue = amqp.name(t);
  const channels = await Promise.all([amqp.channel(t), amqp.channel(t), amqp.channel(t)]);
  await Promise.all(channels.map((channel) => channel.assertQueue(queue).then(() => fill(channel, queue, ['mine']))));
  t.equal(await readyCount(channels[0], queue), 3);
});

t.test('deprecated arguments that frameworks still send are accepted', async (t) => {
  const settings = { 'x-queue-master-locator': 'client-local', 'x-queue-mode': 'lazy', 'x-ha-policy': 'all' };
  t.equal(
    await refusal(await amqp.connect(t), (channel) => amqp.queue(t, channel, { arguments: settings })),
    'accepted',
  );
});

t.test('if-empty and if-unused guard a delete', async (t) => {
  const connection = await amqp.connect(t);
  const channel = await openChannel(connection);
  const queue = await amqp.queue(t, channel);
  const remove = (options: Options.DeleteQueue) => refusal(connection, (other) => other.deleteQueue(queue, options));
  const failed = `406 queue.delete: PRECONDITION_FAILED - queue '${queue}' in vhost '/'`;
  await fill(channel, queue, ['a']);
  t.equal(await remove({ ifEmpty: true }), `${failed} not empty`);
  const inbox = await consume(channel, queue, { noAck: true });
  t.strictSame(await inbox.received(1), ['a']);
  t.equal(await remove({ ifUnused: true }), `${failed} in use`);
  await channel.cancel(inbox.consumerTag);
  t.equal(await remove({ ifEmpty: true, ifUnused: true }), 'accepted');
  t.equal(await amqp.exists('queue', queue), false);
});

t.test('purge leaves unacknowledged messages alone', async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel);
  await fill(channel, queue, ['held', 'requeued', 'fresh']);
  const held = await take(channel, queue);
  channel.nack(await take(channel, queue));
  t.same(await channel.purgeQueue(queue), { messageCount: 2 });
  await fill(channel, queue, ['later']);
  channel.nack(held);
  t.strictSame(await drain(channel, queue), ['held*', 'later']);
});

t.test('a re-created queue has neither the messages nor the bindings of the old one', async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel);
  await channel.bindQueue(queue, 'amq.direct', queue);
  await fill(channel, queue, ['held', 'old']);
  const held = await take(channel, queue);
  await channel.deleteQueue(queue);
  await channel.assertQueue(queue, { durable: false });
  await publish(channel, ['amq.direct', queue], 'unbound');
  await fill(channel, queue, ['new']);
  channel.nack(held);
  t.strictSame(await drain(channel, queue), ['new']);
});

t.test('a queue that is neither durable nor exclusive is shared, and outlives its declarer', async (t) => {
  const declarer = await amqp.connect(t);
  const queue = await amqp.queue(t, await openChannel(declarer), { durable: false });
  await fill(await openChannel(declarer), queue, ['a']);
  await declarer.close();
  t.strictSame(await drain(await amqp.channel(t), queue), ['a']);
});
