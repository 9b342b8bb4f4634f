import type { Channel, Message } from 'amqplib';
import t, { type Test } from 'tap';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { consume, drain, fill, label, take, untilReady } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const amqp = await useAmqp(t);

async function setUp(t: Test) {
  const connection = await amqp.connect(t);
  const channel = await openChannel(connection);
  const queue = await amqp.queue(t, channel);
  await fill(channel, queue, ['a', 'b', 'c', 'd']);
  return { connection, channel, queue };
}

async function takeThree(channel: Channel, queue: string) {
  return [await take(channel, queue), await take(channel, queue), await take(channel, queue)] as const;
}

const tagged = (deliveryTag: number) => ({ fields: { deliveryTag } }) as Message;

/** Each settles some of a, b and c. Then what is ready at once, and what is still held until a recover. */
const SETTLEMENTS: [string, (channel: Channel) => void, string[], string[]][] = [
  ['ack', (channel) => channel.ack(tagged(2)), ['d'], ['a*', 'c*']],
  ['ack multiple', (channel) => channel.ack(tagged(2), true), ['d'], ['c*']],
  ['ack multiple with tag 0', (channel) => channel.ackAll(), ['d'], []],
  ['nack with requeue', (channel) => channel.nack(tagged(2)), ['b*', 'd'], ['a*', 'c*']],
  ['nack multiple with requeue', (channel) => channel.nack(tagged(2), true), ['a*', 'b*', 'd'], ['c*']],
  ['nack multiple with tag 0', (channel) => channel.nackAll(), ['a*', 'b*', 'c*', 'd'], []],
  ['nack without requeue', (channel) => channel.nack(tagged(2), false, false), ['d'], ['a*', 'c*']],
  ['nack multiple without requeue', (channel) => channel.nack(tagged(2), true, false), ['d'], ['c*']],
  ['reject with requeue', (channel) => channel.reject(tagged(2)), ['b*', 'd'], ['a*', 'c*']],
  ['reject without requeue', (channel) => channel.reject(tagged(2), false), ['d'], ['a*', 'c*']],
];

for (const [name, settle, ready, held] of SETTLEMENTS) {
  t.test(name, async (t) => {
    const { channel, queue } = await setUp(t);
    await takeThree(channel, queue);
    settle(channel);
    t.strictSame(await drain(channel, queue), ready);
    await channel.recover();
    t.strictSame(await drain(channel, queue), held);
  });
}

t.test('requeued messages regain their places, whatever order they come back in', async (t) => {
  const { channel, queue } = await setUp(t);
  const [a, b, c] = await takeThree(channel, queue);
  for (const message of [c, a, b]) channel.nack(message);
  t.strictSame(await drain(channel, queue), ['a*', 'b*', 'c*', 'd']);
});

t.test('a multiple ack spans queues and steps over what is already settled', async (t) => {
  const { channel, queue } = await setUp(t);
  const other = await amqp.queue(t, channel);
  await fill(channel, other, ['x', 'y']);
  const [, b] = await takeThree(channel, queue);
  channel.nack(b);
  channel.ack(await take(channel, other), true);
  await channel.recover();
  t.strictSame([await drain(channel, queue), await drain(channel, other)], [['b*', 'd'], ['y']]);
});

t.test('recover redelivers to a running consumer, under new tags', async (t) => {
  const { channel, queue } = await setUp(t);
  const inbox = await consume(channel, queue);
  channel.ack(await inbox.at(1), true);
  await inbox.received(4);
  await channel.recover();
  t.strictSame(await inbox.received(6), ['a', 'b', 'c', 'd', 'c*', 'd*']);
  t.equal((await inbox.at(5)).fields.deliveryTag, 6);
});

t.test('what a closed channel held goes to another consumer', async (t) => {
  const { channel, queue } = await setUp(t);
  const first = await consume(channel, queue);
  await first.received(4);
  const second = await consume(await amqp.channel(t), queue);
  channel.ack(await first.at(1));
  await channel.close();
  t.strictSame(await second.received(3), ['a*', 'c*', 'd*']);
});

t.test('what a closed connection, a lost one or a refused channel held is requeued', async (t) => {
  const { connection, channel, queue } = await setUp(t);
  const [closing, lost] = [await amqp.connect(t), await amqp.raw(t)];
  await take(await openChannel(closing), queue);
  await lost.call('BasicGet', { queue });
  await refusal(connection, (doomed) => take(doomed, queue).then(() => doomed.get(`${queue}-missing`)));
  await closing.close();
  lost.socket.destroy();
  await untilReady(channel, queue, 4);
  t.strictSame(await drain(channel, queue), ['a*', 'b*', 'c*', 'd']);
});

t.test('a tag that is not outstanding closes the channel', async (t) => {
  const { connection, channel, queue } = await setUp(t);
  const unknown = (method: string, tag: number) =>
    `406 basic.${method}: PRECONDITION_FAILED - unknown delivery tag ${tag}`;
  for (const method of ['ack', 'nack', 'reject'] as const) {
    t.equal(await refusal(connection, (other) => other[method](tagged(77))), unknown(method, 77));
  }
  t.equal(await refusal(connection, (other) => other.ack(tagged(77), true)), unknown('ack', 77), 'with multiple');
  t.equal(await refusal(connection, (other) => other.ack(tagged(0))), unknown('ack', 0), 'tag 0 without multiple');
  t.equal(await refusal(connection, (other) => other.ackAll()), 'accepted', 'tag 0 with multiple');

  const ackTwice = async (other: Channel) => {
    const message = await take(other, queue);
    other.ack(message);
    other.ack(message);
  };
  t.equal(await refusal(connection, ackTwice), unknown('ack', 1), 'repeated');
  const ackNoAck = (other: Channel) => other.get(queue, { noAck: true }).then(() => other.ack(tagged(1)));
  t.equal(await refusal(connection, ackNoAck), unknown('ack', 1), 'delivered with no-ack');
  const held = await take(channel, queue);
  t.equal(label(held), 'c');
  t.equal(await refusal(connection, (other) => other.ack(held)), unknown('ack', 1), "another channel's");
});

t.test('settling after the queue was deleted is no error', async (t) => {
  const { connection, queue } = await setUp(t);
  const settleLate = async (channel: Channel) => {
    const [a, b] = await takeThree(channel, queue);
    await channel.deleteQueue(queue);
    channel.ack(a);
    channel.nack(b);
    await channel.recover();
  };
  t.equal(await refusal(connection, settleLate), 'accepted');
});
