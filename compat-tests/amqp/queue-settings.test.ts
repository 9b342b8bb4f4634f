import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { awaitMessage, deadLetteringTo, offer, QUEUE_TYPES, queueWithGrave } from './test-support/dead-letters.ts';
import { useAmqp } from './test-support/fixture.ts';
import { drain, fill, readyCount, take, untilReady } from './test-support/messages.ts';

const amqp = await useAmqp(t);
const only = (queue: string, definition: object) => ({ pattern: `^${queue}$`, definition, 'apply-to': 'queues' });

for (const type of QUEUE_TYPES) {
  const typed = { 'x-queue-type': type };

  t.test(`${type}: the lowest of argument, policy and operator policy limits a queue, at once`, async (t) => {
    const { channel, queue, grave } = await queueWithGrave(t, amqp, { ...typed, 'x-max-length': 3 });
    const route = await amqp.management.policy(t, only(queue, { 'max-length': 4 }));
    await fill(channel, queue, [...'abcde']);
    await untilReady(channel, grave, 2);
    await amqp.management.put(route, only(queue, { 'max-length': 2 }));
    await amqp.management.operatorPolicy(t, only(queue, { 'max-length': 1 }));
    // RabbitMQ's quorum queues apply a new limit with the next message.
    if (type === 'classic') await untilReady(channel, grave, 4);
    await fill(channel, queue, ['f']);
    await untilReady(channel, grave, 5);
    t.strictSame(await drain(channel, queue), ['f']);
  });

  t.test(`${type}: an argument's dead-letter route wins, and a new TTL spares earlier messages`, async (t) => {
    const { channel, queue, grave } = await queueWithGrave(t, amqp, typed);
    await fill(channel, queue, ['earlier']);
    const definition = { 'message-ttl': 0, 'dead-letter-exchange': 'amq.direct', 'dead-letter-routing-key': 'other' };
    await amqp.management.policy(t, only(queue, definition));
    await fill(channel, queue, ['later']);
    t.strictSame(await drain(channel, queue), ['earlier']);
    t.equal(`${(await awaitMessage(channel, grave)).content}`, 'later');
  });

  t.test(`${type}: overflow follows the ${type === 'classic' ? 'argument' : 'policy'}`, async (t) => {
    const channel = await amqp.channel(t);
    const queue = amqp.name(t);
    await amqp.management.policy(t, only(queue, { overflow: 'drop-head' }));
    await channel.assertQueue(queue, { arguments: { ...typed, 'x-max-length': 1, 'x-overflow': 'reject-publish' } });
    await offer(channel, queue, [...'abc']);
    t.strictSame(await drain(channel, queue), type === 'classic' ? ['a'] : ['c']);
  });
}

t.test("a policy's delivery limit bounds a queue whose argument sets none", async (t) => {
  const channel = await amqp.channel(t);
  const [queue, grave] = [amqp.name(t), await amqp.queue(t, channel)];
  await amqp.management.policy(t, only(queue, { 'delivery-limit': 1 }));
  const args = { 'x-queue-type': 'quorum', 'x-delivery-limit': -1, ...deadLetteringTo(grave) };
  await channel.assertQueue(queue, { arguments: args });
  await fill(channel, queue, ['poison']);
  channel.nack(await take(channel, queue));
  channel.nack(await awaitMessage(channel, queue));
  await untilReady(channel, grave, 1);
  t.equal(await readyCount(channel, queue), 0);
});

t.test("a policy's at-least-once strategy keeps a dead letter that has no route, against the limit", async (t) => {
  const channel = await amqp.channel(t);
  const queue = amqp.name(t);
  const definition = { 'dead-letter-strategy': 'at-least-once', overflow: 'reject-publish', 'max-length': 1 };
  await amqp.management.policy(t, only(queue, definition));
  await channel.assertQueue(queue, { arguments: { 'x-queue-type': 'quorum', ...deadLetteringTo(amqp.name(t)) } });
  const isRefused = async (): Promise<boolean> => {
    const [wasTaken] = await offer(channel, queue, ['m']);
    if (wasTaken) channel.reject(await take(channel, queue), false);
    return !wasTaken;
  };
  await eventually(isRefused, 'the dead letters to fill the queue', { intervalMs: 5 });
  t.equal(await readyCount(channel, queue), 0);
});
