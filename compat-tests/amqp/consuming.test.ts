import t, { type Test } from 'tap';
import { eventually } from '../support/eventually.ts';
import { range } from '../support/target.ts';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { consume, drain, fill, publish, readyCount, take } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const amqp = await useAmqp(t);

async function setUp(t: Test) {
  const connection = await amqp.connect(t);
  const channel = await openChannel(connection);
  return { connection, channel, queue: await amqp.queue(t, channel) };
}

t.test('a consumer gets the backlog, then what is published later', async (t) => {
  const { channel, queue } = await setUp(t);
  await channel.bindQueue(queue, 'amq.topic', `${queue}.*`);
  await fill(channel, queue, ['backlog']);
  const inbox = await consume(channel, queue);
  await publish(channel, ['amq.topic', `${queue}.new`], 'live');
  t.strictSame(await inbox.received(2), ['backlog', 'live']);
  const { consumerTag } = inbox;
  t.match(consumerTag, /^amq\.ctag-[\w-]{22}$/);
  t.same(
    inbox.messages.map(({ fields }) => fields),
    [
      { consumerTag, deliveryTag: 1, redelivered: false, exchange: '', routingKey: queue },
      { consumerTag, deliveryTag: 2, redelivered: false, exchange: 'amq.topic', routingKey: `${queue}.new` },
    ],
  );
  t.same(await channel.checkQueue(queue), { queue, messageCount: 0, consumerCount: 1 });
});

t.test('get returns one message and the number left, or nothing', async (t) => {
  const { channel, queue } = await setUp(t);
  t.equal(await channel.get(queue), false);
  await fill(channel, queue, ['a', 'b']);
  const expected = { redelivered: false, exchange: '', routingKey: queue };
  t.same((await take(channel, queue)).fields, { ...expected, deliveryTag: 1, messageCount: 1 });
  t.same((await take(channel, queue)).fields, { ...expected, deliveryTag: 2, messageCount: 0 });
  t.equal(await channel.get(queue), false);
});

t.test('delivery tags count for each channel, across queues, gets and no-ack', async (t) => {
  const { connection, channel, queue } = await setUp(t);
  const other = await amqp.queue(t, channel);
  await fill(channel, queue, ['a', 'b', 'c']);
  await fill(channel, other, ['d']);
  await take(channel, queue);
  t.equal((await (await consume(channel, other, { noAck: true })).at(0)).fields.deliveryTag, 2);
  t.equal((await take(channel, queue)).fields.deliveryTag, 3);
  t.equal((await take(await openChannel(connection), queue)).fields.deliveryTag, 1);
});

t.test('consumers of one queue take turns', async (t) => {
  const { channel, queue } = await setUp(t);
  const inboxes = [await consume(channel, queue), await consume(await amqp.channel(t), queue)];
  for (const index of range(6)) await fill(channel, queue, [String(index)]);
  t.strictSame(await Promise.all(inboxes.map((inbox) => inbox.received(3))), [
    ['0', '2', '4'],
    ['1', '3', '5'],
  ]);
});

t.test('a new consumer waits its turn behind those that are there', async (t) => {
  const { channel, queue } = await setUp(t);
  const first = await consume(channel, queue);
  await fill(channel, queue, ['0']);
  await first.at(0);
  const second = await consume(channel, queue);
  await fill(channel, queue, ['1', '2']);
  t.strictSame([await first.received(2), await second.received(1)], [['0', '1'], ['2']]);
});

t.test('consumers that were passed over line up again in the order of their acks', async (t) => {
  const { channel, queue } = await setUp(t);
  await channel.prefetch(1);
  const [first, second] = [await consume(channel, queue), await consume(channel, queue)];
  await fill(channel, queue, ['0', '1', 'finds both full']);
  const held = [await second.at(0), await first.at(0)];
  await channel.purgeQueue(queue);
  for (const message of held) {
    channel.ack(message);
    await channel.checkQueue(queue);
  }
  await fill(channel, queue, ['2', '3']);
  t.strictSame(
    [await first.received(2), await second.received(2)],
    [
      ['0', '3'],
      ['1', '2'],
    ],
  );
});

t.test('competing workers handle each message of a backlog once', async (t) => {
  const { channel, queue } = await setUp(t);
  const sent = range(2000).map(String);
  await fill(channel, queue, sent);
  const handled: string[] = [];
  const work = async () => {
    const worker = await amqp.channel(t);
    await worker.prefetch(20);
    await worker.consume(queue, (message) => {
      if (!message) return;
      handled.push(String(message.content));
      worker.ack(message);
    });
    return worker;
  };
  const workers = await Promise.all(range(3).map(work));
  await eventually(() => handled.length >= sent.length, 'the backlog to be handled');
  await Promise.all(workers.map((worker) => worker.close()));
  t.strictSame(handled.sort(), sent.sort());
  t.strictSame(await drain(channel, queue), []);
});

t.test('what a no-ack consumer got is gone', async (t) => {
  const { channel, queue } = await setUp(t);
  await fill(channel, queue, ['a', 'b']);
  const consumer = await amqp.channel(t);
  await (await consume(consumer, queue, { noAck: true })).received(2);
  await consumer.close();
  await fill(channel, queue, ['c']);
  t.strictSame(await drain(channel, queue), ['c']);
});

t.test('cancel stops deliveries and requeues nothing', async (t) => {
  const { channel, queue } = await setUp(t);
  await fill(channel, queue, ['acked', 'nacked']);
  const inbox = await consume(channel, queue);
  await inbox.received(2);
  t.same(await channel.cancel(inbox.consumerTag), { consumerTag: inbox.consumerTag });
  await fill(channel, queue, ['later']);
  t.same(await channel.checkQueue(queue), { queue, messageCount: 1, consumerCount: 0 });
  channel.ack(await inbox.at(0));
  channel.nack(await inbox.at(1));
  t.strictSame(await drain(channel, queue), ['nacked*', 'later']);
});

t.test('cancelling an unknown tag is no error', async (t) => {
  t.same(await (await amqp.channel(t)).cancel('unknown'), { consumerTag: 'unknown' });
});

t.test('an exclusive consumer must be alone', async (t) => {
  const { connection, channel, queue } = await setUp(t);
  const join = (exclusive: boolean) => refusal(connection, (other) => consume(other, queue, { exclusive }));
  const inUse = `403 basic.consume: ACCESS_REFUSED - queue '${queue}' in vhost '/' in exclusive use`;
  const shared = await consume(channel, queue);
  t.equal(await join(true), inUse);
  await channel.cancel(shared.consumerTag);
  const exclusive = await consume(channel, queue, { exclusive: true });
  t.strictSame([await join(false), await join(true)], [inUse, inUse]);
  await channel.cancel(exclusive.consumerTag);
  t.equal(await join(false), 'accepted');
});

t.test('no-local is ignored', async (t) => {
  const { channel, queue } = await setUp(t);
  const inbox = await consume(channel, queue, { noLocal: true });
  await fill(channel, queue, ['my own']);
  t.strictSame(await inbox.received(1), ['my own']);
  t.equal(await readyCount(channel, queue), 0);
});
