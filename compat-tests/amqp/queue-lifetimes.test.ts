import type { Channel } from 'amqplib';
import t from 'tap';
import { uniqueName } from '../support/target.ts';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { consume, drain, fill } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const amqp = await useAmqp(t);

t.test('other connections may only publish to an exclusive queue', async (t) => {
  const [owner, stranger] = [await amqp.connect(t), await amqp.connect(t)];
  const declarer = await openChannel(owner);
  const { queue } = await declarer.assertQueue('', { exclusive: true });
  await declarer.bindQueue(queue, 'amq.direct', 'key');
  const uses: [string, (channel: Channel) => unknown][] = [
    ['queue.declare', (channel) => channel.checkQueue(queue)],
    ['queue.bind', (channel) => channel.bindQueue(queue, 'amq.direct', 'key')],
    ['queue.unbind', (channel) => channel.unbindQueue(queue, 'amq.direct', 'key')],
    ['queue.purge', (channel) => channel.purgeQueue(queue)],
    ['queue.delete', (channel) => channel.deleteQueue(queue)],
    ['basic.consume', (channel) => consume(channel, queue)],
    ['basic.get', (channel) => channel.get(queue)],
  ];
  const locked = `RESOURCE_LOCKED - cannot obtain exclusive access to locked queue '${queue}' in vhost '/'`;
  for (const [method, use] of uses) t.match(await refusal(stranger, use), `405 ${method}: ${locked}`);
  await fill(await openChannel(stranger), queue, ['a reply']);
  t.strictSame(await drain(await openChannel(owner), queue), ['a reply'], 'any channel of the owner may use it');
});

t.test('an exclusive queue outlives its channel but not its connection, even if durable', async (t) => {
  const queue = uniqueName('queue');
  const [owner, stranger] = [await amqp.connect(t), await amqp.connect(t)];
  const channel = await openChannel(owner);
  await channel.assertQueue(queue, { exclusive: true, durable: true });
  await channel.close();
  const claim = () => refusal(stranger, (other) => other.assertQueue(queue, { exclusive: true }));
  t.match(await claim(), /^405 /);
  await owner.close();
  await amqp.untilDeleted('queue', queue);
  t.equal(await claim(), 'accepted');
});

t.test('an exclusive queue goes when its connection is lost', async (t) => {
  const client = await amqp.raw(t);
  const queue = String((await client.call('QueueDeclare', { exclusive: true })).queue);
  t.equal(await amqp.exists('queue', queue), true);
  client.socket.destroy();
  await amqp.untilDeleted('queue', queue);
});

t.test('an auto-delete queue goes with its last consumer, and not before it has had one', async (t) => {
  const [declarer, channel] = [await amqp.channel(t), await amqp.channel(t)];
  const queue = await amqp.queue(t, declarer, { autoDelete: true });
  await fill(declarer, queue, ['a']);
  await drain(declarer, queue);
  await declarer.close();
  t.equal(await amqp.exists('queue', queue), true, 'basic.get is not a consumer');

  const [first, second] = [await consume(channel, queue), await consume(channel, queue)];
  await channel.cancel(first.consumerTag);
  t.equal((await channel.checkQueue(queue)).consumerCount, 1);
  await channel.cancel(second.consumerTag);
  await amqp.untilDeleted('queue', queue);
});

t.test("an auto-delete queue goes when its consumer's channel closes or its connection is lost", async (t) => {
  const [channel, client] = [await amqp.channel(t), await amqp.raw(t)];
  const options = { autoDelete: true, durable: false };
  const [closed, lost] = [await amqp.queue(t, channel, options), await amqp.queue(t, channel, options)];
  await consume(channel, closed);
  await client.call('BasicConsume', { queue: lost });
  await channel.close();
  await t.resolves(amqp.untilDeleted('queue', closed));
  client.socket.destroy();
  await t.resolves(amqp.untilDeleted('queue', lost));
});

t.test("a channel that deletes its own consumer's queue is answered before it is told of the cancel", async (t) => {
  const raw = await amqp.raw(t, { startOk: { clientProperties: { capabilities: { consumer_cancel_notify: true } } } });
  const queue = await amqp.queue(t, await amqp.channel(t));
  const { consumerTag } = await raw.call('BasicConsume', { queue });
  await raw.call('QueueDelete', { queue });
  t.match(await raw.expect('BasicCancel'), { consumerTag });
});

t.test('deleting a queue cancels its consumers, and tells those that can take it', async (t) => {
  const [channel, deleter, unaware] = [await amqp.channel(t), await amqp.channel(t), await amqp.raw(t)];
  const queue = await amqp.queue(t, channel);
  const inbox = await consume(channel, queue, { consumerTag: 'mine' });
  await unaware.call('BasicConsume', { queue });
  await deleter.deleteQueue(queue);
  await inbox.untilCancelled();
  await t.resolves(unaware.call('BasicQos'), 'without consumer_cancel_notify no basic.cancel comes first');

  await channel.assertQueue(queue);
  await fill(channel, queue, ['new']);
  t.strictSame(await (await consume(channel, queue, { consumerTag: 'mine' })).received(1), ['new'], 'the tag is free');
});
