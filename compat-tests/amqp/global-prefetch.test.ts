import t from 'tap';
import { useAmqp } from './test-support/fixture.ts';
import { consume, fill, readyCount } from './test-support/messages.ts';

const amqp = await useAmqp(t);
const ofType = (type: string) => ({ arguments: { 'x-queue-type': type } });

for (const type of ['quorum', 'stream']) {
  t.test(`consuming a ${type} queue under a global prefetch closes the connection`, async (t) => {
    const queue = await amqp.queue(t, await amqp.channel(t), ofType(type));
    const client = await amqp.raw(t);
    await client.call('BasicQos', { prefetchCount: 1 });
    await client.call('BasicQos', { prefetchCount: 1, global: true });
    client.send(1, 'BasicConsume', { queue });
    t.equal(
      await client.connectionRefusal(),
      `540 basic.consume: NOT_IMPLEMENTED - queue '${queue}' in vhost '/' does not support global qos`,
    );
  });
}

t.test('a global prefetch that was lifted refuses nothing', async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel, ofType('quorum'));
  await channel.prefetch(1, true);
  await channel.prefetch(0, true);
  await t.resolves(consume(channel, queue));
});

t.test("a global prefetch that comes later does not hold back a quorum queue's consumer", async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel, ofType('quorum'));
  await channel.prefetch(3);
  const inbox = await consume(channel, queue);
  await channel.prefetch(1, true);
  await fill(channel, queue, ['a', 'b', 'c', 'd']);
  t.strictSame(await inbox.received(3), ['a', 'b', 'c']);
  t.equal(await readyCount(channel, queue), 1);
});
