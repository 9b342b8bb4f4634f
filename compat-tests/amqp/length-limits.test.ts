import t from 'tap';
import { range } from '../support/target.ts';
import { awaitMessage, offer, QUEUE_TYPES, queueWithGrave } from './test-support/dead-letters.ts';
import { useAmqp } from './test-support/fixture.ts';
import { consume, drain, fill, publish, readyCount, take, untilReady } from './test-support/messages.ts';
import { openTransactional, tx } from './test-support/transactions.ts';

const amqp = await useAmqp(t);
const REJECTING = { 'x-overflow': 'reject-publish' };

for (const type of QUEUE_TYPES) {
  const typed = { 'x-queue-type': type };

  t.test(`${type}: the oldest messages make way, by count or by the bytes of their bodies`, async (t) => {
    for (const limit of [{ 'x-max-length': 3 }, { 'x-max-length-bytes': 5 }]) {
      const { channel, queue, grave } = await queueWithGrave(t, amqp, { ...typed, ...limit });
      await fill(channel, queue, ['aa', 'bb', 'cc', 'd', 'ee']);
      t.strictSame(await drain(channel, queue), ['cc', 'd', 'ee']);
      await untilReady(channel, grave, 2);
      t.equal((await take(channel, grave)).properties.headers['x-death'][0].reason, 'maxlen');
    }
  });

  t.test(`${type}: a limit leaves out unacknowledged messages, until they come back`, async (t) => {
    const { channel, queue, grave } = await queueWithGrave(t, amqp, { ...typed, 'x-max-length': 1 });
    await fill(channel, queue, ['held']);
    const held = await take(channel, queue);
    await fill(channel, queue, ['ready']);
    t.equal(await readyCount(channel, grave), 0);
    channel.nack(held);
    await untilReady(channel, grave, 1);
    t.strictSame([await drain(channel, grave), await drain(channel, queue)], [['held'], ['ready']]);
  });
}

t.test('reject-publish is exact, however many publishes are on their way', async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel, { arguments: { ...REJECTING, 'x-max-length': 700 } });
  const confirmed = await offer(
    channel,
    queue,
    range(2000).map((number) => `${number}`.padEnd(500)),
  );
  t.strictSame([confirmed.indexOf(false), confirmed.lastIndexOf(true)], [700, 699]);
  await take(channel, queue);
  t.strictSame(await offer(channel, queue, ['room', 'none']), [true, false]);
});

t.test('a small message fits where a larger one was refused, and reject-publish-dlx sends that on', async (t) => {
  const args = { 'x-overflow': 'reject-publish-dlx', 'x-max-length-bytes': 5 };
  const { channel, queue, grave } = await queueWithGrave(t, amqp, args);
  t.strictSame(await offer(channel, queue, ['aa', 'bb', 'cc', 'd', 'ee']), [true, true, false, true, false]);
  await untilReady(channel, grave, 2);
  t.strictSame(await drain(channel, queue), ['aa', 'bb', 'd']);
  t.strictSame(await drain(channel, grave), ['cc', 'ee']);
});

t.test('what goes straight to a waiting consumer is over no limit', async (t) => {
  for (const overflow of ['drop-head', 'reject-publish']) {
    const channel = await amqp.channel(t);
    const queue = await amqp.queue(t, channel, { arguments: { 'x-overflow': overflow, 'x-max-length': 1 } });
    const inbox = await consume(channel, queue);
    const bodies = range(20).map(String);
    t.notOk((await offer(channel, queue, bodies)).includes(false));
    t.strictSame(await inbox.received(20), bodies);
  }
});

t.test('one full queue refuses the publish, although the others keep their copies', async (t) => {
  const channel = await amqp.channel(t);
  const exchange = await amqp.exchange(t, channel, 'fanout');
  const full = await amqp.queue(t, channel, { arguments: { ...REJECTING, 'x-max-length': 0 } });
  const roomy = await amqp.queue(t, channel);
  for (const queue of [full, roomy]) await channel.bindQueue(queue, exchange, '');
  await t.rejects(publish(channel, [exchange, ''], 'copy'), /nacked/);
  await untilReady(channel, roomy, 1);
  t.equal(await readyCount(channel, full), 0);
});

t.test('without confirms, a refused message is dropped and the channel goes on', async (t) => {
  const channel = await (await amqp.connect(t)).createChannel();
  const queue = await amqp.queue(t, channel, { arguments: { ...REJECTING, 'x-max-length': 1 } });
  for (const body of ['kept', 'dropped']) channel.sendToQueue(queue, Buffer.from(body));
  t.strictSame(await drain(channel, queue), ['kept']);
});

t.test('a quorum queue refuses only once it is over its limit, and has no reject-publish-dlx', async (t) => {
  const channel = await amqp.channel(t);
  const declare = (overflow: string) =>
    amqp.queue(t, channel, { arguments: { 'x-queue-type': 'quorum', 'x-max-length': 1, 'x-overflow': overflow } });
  const [rejecting, dropping] = [await declare('reject-publish'), await declare('reject-publish-dlx')];
  for (const queue of [rejecting, dropping]) for (const body of 'ab') await fill(channel, queue, [body]);
  t.equal(await readyCount(channel, rejecting), 2);
  t.strictSame(await offer(await amqp.channel(t), rejecting, ['c']), [false]);
  t.strictSame(await drain(channel, dropping), ['b']);
});

t.test('a message that expires at once takes no room from those published with it', async (t) => {
  for (const limit of [{ 'x-max-length': 1 }, { 'x-max-length-bytes': 1 }]) {
    const { channel, queue, grave } = await queueWithGrave(t, amqp, { ...REJECTING, ...limit, 'x-message-ttl': 0 });
    t.strictSame(await offer(channel, queue, [...'abc']), [true, true, true]);
    await untilReady(channel, grave, 3);
  }
});

t.test('with a time to live of 0, only a message that is over the limit by itself dies of the limit', async (t) => {
  const { channel, queue, grave } = await queueWithGrave(t, amqp, { 'x-max-length-bytes': 2, 'x-message-ttl': 0 });
  await fill(channel, queue, ['aa', 'bb', 'too long', 'cc']);
  const reasons: unknown[] = [];
  for (const _ of range(4)) reasons.push((await awaitMessage(channel, grave)).properties.headers['x-death'][0].reason);
  t.strictSame(reasons, ['expired', 'expired', 'maxlen', 'expired']);
});

t.test('a requeue that comes with a new message costs a waiting consumer only what was over the limit', async (t) => {
  for (const [limit, expected] of [
    [0, ['new', 'old']],
    [1, ['new', 'old', 'old*']],
  ] as const) {
    const channel = await openTransactional(await amqp.connect(t));
    const queue = await amqp.queue(t, channel, { maxLength: limit });
    const inbox = await consume(channel, queue);
    channel.sendToQueue(queue, Buffer.from('old'));
    await tx(channel, 'commit');
    channel.nack(await inbox.at(0));
    channel.sendToQueue(queue, Buffer.from('new'));
    await tx(channel, 'commit');
    t.strictSame((await inbox.received(expected.length)).sort(), expected);
  }
});

for (const type of QUEUE_TYPES) {
  const expected = type === 'quorum' ? ['a*', 'b*'] : ['b*'];
  t.test(`${type}: of two messages that come back to a limit of one, a consumer gets ${expected.length}`, async (t) => {
    const { channel, queue } = await queueWithGrave(t, amqp, { 'x-queue-type': type, 'x-max-length': 1 });
    const inbox = await consume(channel, queue);
    await fill(channel, queue, ['a', 'b']);
    channel.nack(await inbox.at(1), true);
    t.strictSame(await inbox.received(2 + expected.length), ['a', 'b', ...expected]);
  });
}
