import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { awaitMessage, QUEUE_TYPES, queueWithGrave } from './test-support/dead-letters.ts';
import { useAmqp } from './test-support/fixture.ts';
import { consume, drain, fill, publish, readyCount, take, untilReady } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const amqp = await useAmqp(t);
const HOUR_MS = 3_600_000;

for (const type of QUEUE_TYPES) {
  const typed = { 'x-queue-type': type };

  t.test(`${type}: the lower of the queue's and the message's time to live wins`, async (t) => {
    for (const [queueTtl, expiration] of [
      [10, HOUR_MS],
      [HOUR_MS, 10],
    ]) {
      const { channel, queue, grave } = await queueWithGrave(t, amqp, { ...typed, 'x-message-ttl': queueTtl });
      await publish(channel, ['', queue], 'short', { expiration });
      t.equal((await awaitMessage(channel, grave)).properties.headers['x-first-death-reason'], 'expired');
      t.equal(await readyCount(channel, queue), 0);
    }
  });

  t.test(`${type}: a time to live of 0 reaches only a consumer that is waiting`, async (t) => {
    const { channel, queue, grave } = await queueWithGrave(t, amqp, { ...typed, 'x-message-ttl': 0 });
    await fill(channel, queue, ['unheard']);
    await untilReady(channel, grave, 1);
    await channel.prefetch(1);
    const inbox = await consume(channel, queue);
    await fill(channel, queue, ['heard', 'no credit']);
    await untilReady(channel, grave, 2);
    t.strictSame([await inbox.received(1), await drain(channel, grave)], [['heard'], ['unheard', 'no credit']]);
  });

  t.test(`${type}: a held message does not expire, but has kept its deadline when it comes back`, async (t) => {
    const { channel, queue, grave } = await queueWithGrave(t, amqp, { ...typed, 'x-message-ttl': 20 });
    await channel.prefetch(1);
    const inbox = await consume(channel, queue);
    await fill(channel, queue, ['held', 'later']);
    await untilReady(channel, grave, 1);
    await channel.cancel(inbox.consumerTag);
    channel.nack(await inbox.at(0));
    await untilReady(channel, grave, 2);
    t.strictSame(await drain(channel, grave), ['later', 'held']);
  });

  t.test(`${type}: a queue with x-expires goes once it has no consumer, and dead-letters nothing`, async (t) => {
    const { channel, queue, grave } = await queueWithGrave(t, amqp, { ...typed, 'x-expires': 400 });
    const { consumerTag } = await consume(channel, queue);
    const clock = await amqp.queue(t, channel, { messageTtl: 450 });
    await fill(channel, clock, ['tick']);
    await untilReady(channel, clock, 0);
    await channel.cancel(consumerTag);
    t.ok(await amqp.exists('queue', queue));
    await fill(channel, queue, ['goes with it']);
    // A passive declare would count as a use, and a publish does not.
    let isGone = false;
    channel.on('return', () => {
      isGone = true;
    });
    await eventually(
      () =>
        publish(channel, ['', queue], '', { mandatory: true }).then(
          () => isGone,
          () => false,
        ),
      'the queue to go',
    );
    t.equal(await readyCount(channel, grave), 0);
  });
}

t.test('only the head of a queue expires', async (t) => {
  const { channel, queue, grave } = await queueWithGrave(t, amqp, {});
  await publish(channel, ['', queue], 'long', { expiration: HOUR_MS });
  await publish(channel, ['', queue], 'short', { expiration: 1 });
  const clock = await amqp.queue(t, channel, { messageTtl: 20 });
  await fill(channel, clock, ['tick']);
  await untilReady(channel, clock, 0);
  t.equal(await readyCount(channel, queue), 2);
  t.equal((await take(channel, queue)).properties.expiration, `${HOUR_MS}`);
  t.equal(`${(await awaitMessage(channel, grave)).content}`, 'short');
});

t.test('a time to live and a maximum priority have upper bounds', async (t) => {
  const connection = await amqp.connect(t);
  const declare = (args: object) => refusal(connection, (channel) => amqp.queue(t, channel, { arguments: args }));
  t.equal(await declare({ 'x-message-ttl': 315_360_000_000, 'x-max-priority': 255 }), 'accepted');
  t.match(await declare({ 'x-message-ttl': 315_360_000_001 }), /^406 .*value_too_large/);
  t.match(await declare({ 'x-max-priority': 256 }), /^406 .*max_value_exceeded/);
});
