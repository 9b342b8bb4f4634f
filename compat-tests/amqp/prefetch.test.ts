import t, { type Test } from 'tap';
import { eventually } from '../support/eventually.ts';
import { documentedDifference, range } from '../support/target.ts';
import { useAmqp } from './test-support/fixture.ts';
import { consume, fill, type Inbox, readyCount, take } from './test-support/messages.ts';

const BACKLOG = 10;
const amqp = await useAmqp(t);

async function setUp(t: Test) {
  const channel = await amqp.channel(t);
  const filledQueue = async () => {
    const queue = await amqp.queue(t, channel);
    await fill(channel, queue, range(BACKLOG).map(String));
    return queue;
  };
  /** Waits for `expected` deliveries, then asks the queues how many they have handed out, to catch any beyond those. */
  const handedOut = async (expected: number, queues: string[], inboxes: Inbox[]) => {
    const arrived = () => inboxes.reduce((sum, { messages }) => sum + messages.length, 0) >= expected;
    await eventually(arrived, `${expected} deliveries`, { timeoutMs: 10_000, intervalMs: 2 });
    let total = 0;
    for (const queue of queues) total += BACKLOG - (await readyCount(channel, queue));
    return total;
  };
  return { channel, queue: await filledQueue(), filledQueue, handedOut };
}

t.test('a consumer holds no more than its prefetch, and each way of settling makes room', async (t) => {
  const { channel, queue, handedOut } = await setUp(t);
  await channel.prefetch(2);
  const inbox = await consume(channel, queue);
  t.equal(await handedOut(2, [queue], [inbox]), 2);
  channel.ack(await inbox.at(0));
  t.equal(await handedOut(3, [queue], [inbox]), 3);
  channel.reject(await inbox.at(1), false);
  t.equal(await handedOut(4, [queue], [inbox]), 4);
  channel.ack(await inbox.at(3), true);
  t.equal(await handedOut(6, [queue], [inbox]), 6);
});

t.test('a requeued message is the next one delivered', async (t) => {
  const { channel, queue } = await setUp(t);
  await channel.prefetch(1);
  const inbox = await consume(channel, queue);
  channel.nack(await inbox.at(0));
  channel.ack(await inbox.at(1));
  t.strictSame(await inbox.received(3), ['0', '0*', '1']);
});

t.test('prefetch is for each consumer, and fixed when it starts', async (t) => {
  const { channel, queue, handedOut } = await setUp(t);
  await channel.prefetch(1);
  const early = await consume(channel, queue);
  await channel.prefetch(3);
  const late = await consume(channel, queue);
  t.equal(await handedOut(4, [queue], [early, late]), 4);
  t.strictSame([early.messages.length, late.messages.length], [1, 3]);
});

t.test('a full consumer is passed over', async (t) => {
  const { channel, queue } = await setUp(t);
  await channel.prefetch(1);
  const stuck = await consume(channel, queue);
  await stuck.received(1);
  await channel.prefetch(0);
  t.strictSame(await (await consume(channel, queue)).received(9), range(BACKLOG).slice(1).map(String));
});

t.test('a global prefetch is shared by the consumers of a channel, and changes live', async (t) => {
  const { channel, queue, filledQueue, handedOut } = await setUp(t);
  const other = await filledQueue();
  await channel.prefetch(3, true);
  const inboxes = [await consume(channel, queue), await consume(channel, other)];
  t.equal(await handedOut(3, [queue, other], inboxes), 3);
  await channel.prefetch(5, true);
  t.equal(await handedOut(5, [queue, other], inboxes), 5);
  await channel.prefetch(2, true);
  channel.ackAll();
  t.equal(await handedOut(7, [queue, other], inboxes), 7);
  await channel.prefetch(0, true);
  t.equal(await handedOut(20, [queue, other], inboxes), 20);
});

t.test('room in a global prefetch that one queue frees goes to another', async (t) => {
  const { channel, queue, filledQueue } = await setUp(t);
  await channel.prefetch(1, true);
  const first = await consume(channel, queue);
  await first.received(1);
  const second = await consume(channel, await filledQueue());
  await channel.cancel(first.consumerTag);
  channel.ack(await first.at(0));
  t.strictSame(await second.received(1), ['0']);
});

t.test('prefetch limits neither get nor a no-ack consumer', async (t) => {
  const { channel, queue } = await setUp(t);
  await channel.prefetch(1);
  await take(channel, queue);
  await take(channel, queue);
  t.equal((await (await consume(channel, queue, { noAck: true })).received(8)).length, 8);
});

t.test('a get takes no room in a later global prefetch, where in RabbitMQ it does for good', async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel);
  await fill(channel, queue, ['got', 'a', 'b', 'c']);
  const got = await take(channel, queue);
  await channel.prefetch(2, true);
  await (await consume(channel, queue)).at(0);
  channel.ack(got);
  await fill(channel, queue, ['d']);
  t.equal(await readyCount(channel, queue), documentedDifference({ headrace: 2, reference: 3 }));
});

t.test('a global prefetch that is reached holds back a no-ack consumer only in RabbitMQ', async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel);
  await channel.prefetch(1, true);
  await fill(channel, queue, ['a']);
  await (await consume(channel, queue)).at(0);
  await consume(channel, queue, { noAck: true });
  await fill(channel, queue, ['b']);
  t.equal(await readyCount(channel, queue), documentedDifference({ headrace: 0, reference: 1 }));
});
