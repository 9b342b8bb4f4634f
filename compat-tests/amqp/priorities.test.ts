import t from 'tap';
import { QUEUE_TYPES } from './test-support/dead-letters.ts';
import { useAmqp } from './test-support/fixture.ts';
import { consume, drain, fill, publish, readyCount, take } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const amqp = await useAmqp(t);
const SINGLE = { 'x-single-active-consumer': true };

t.test('higher priorities leave first, and one above the maximum sorts as the maximum', async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel, { maxPriority: 5 });
  const priorities = { none: undefined, two: 2, five: 5, huge: 200, zero: 0, 'five again': 5 };
  for (const [body, priority] of Object.entries(priorities))
    channel.sendToQueue(queue, Buffer.from(body), { priority });
  await channel.waitForConfirms();
  t.equal(await readyCount(channel, queue), 6);
  const [five, huge] = [await take(channel, queue), await take(channel, queue)];
  t.equal(huge.properties.priority, 200);
  for (const message of [huge, five]) channel.nack(message);
  t.strictSame(await drain(channel, queue), ['five*', 'huge*', 'five again', 'two', 'none', 'zero']);
});

t.test('a length limit drops the head, whatever its priority, and a purge takes all levels', async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel, { maxPriority: 9, maxLength: 3 });
  for (const priority of [1, 9, 2, 3]) await publish(channel, ['', queue], `${priority}`, { priority });
  t.equal(`${(await take(channel, queue)).content}`, '3');
  t.equal((await channel.purgeQueue(queue)).messageCount, 2);
});

t.test('a queue without x-max-priority ignores priorities', async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel);
  for (const priority of [1, 9]) await publish(channel, ['', queue], `${priority}`, { priority });
  t.strictSame(await drain(channel, queue), ['1', '9']);
});

for (const type of QUEUE_TYPES) {
  t.test(`${type}: a consumer of lower priority gets only what the higher has no credit for`, async (t) => {
    const channel = await amqp.channel(t);
    const queue = await amqp.queue(t, channel, { arguments: { 'x-queue-type': type } });
    const low = await consume(channel, queue, { priority: -1 });
    await channel.prefetch(2);
    const high = await consume(channel, queue);
    await fill(channel, queue, ['a', 'b', 'c']);
    t.strictSame([await high.received(2), await low.received(1)], [['a', 'b'], ['c']]);
  });

  t.test(`${type}: a single active consumer gets everything, and the next follows it`, async (t) => {
    const [channel, other] = [await amqp.channel(t), await amqp.channel(t)];
    const queue = await amqp.queue(t, channel, { arguments: { 'x-queue-type': type, ...SINGLE } });
    await other.prefetch(1);
    const first = await consume(other, queue);
    const [second, third] = [await consume(channel, queue), await consume(channel, queue)];
    await fill(channel, queue, ['a', 'b', 'c']);
    other.ack(await first.at(0));
    t.strictSame([await first.received(2), await readyCount(channel, queue)], [['a', 'b'], 1]);
    await other.close();
    t.strictSame([(await second.received(2)).sort(), third.messages], [['b*', 'c'], []]);
  });
}

t.test("a classic queue's single active consumer keeps its place, and cannot be exclusive", async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel, { arguments: SINGLE });
  const exclusive = await refusal(await amqp.connect(t), (each) => consume(each, queue, { exclusive: true }));
  t.match(exclusive, /^403 .*in exclusive use/);
  const first = await consume(channel, queue, { noAck: true });
  await consume(channel, queue, { priority: 5 });
  await fill(channel, queue, ['a']);
  t.strictSame(await first.received(1), ['a']);
});

t.test('a waiting consumer never gets a message before an earlier one of higher priority', async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel, { maxPriority: 3 });
  const inbox = await consume(channel, queue);
  const send = (priority: number) =>
    channel.sendToQueue(queue, Buffer.from(`${priority}`), { priority, persistent: true });
  send(0);
  await inbox.at(0);
  for (const priority of [3, 2, 1, 0]) send(priority);
  t.strictSame(await inbox.received(5), ['0', '3', '2', '1', '0']);
});
