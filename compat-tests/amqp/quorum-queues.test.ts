import t, { type Test } from 'tap';
import { documentedDifference, range } from '../support/target.ts';
import { awaitMessage, deadLetteringTo, queueWithGrave } from './test-support/dead-letters.ts';
import { useAmqp } from './test-support/fixture.ts';
import { consume, drain, fill, label, publish, readyCount, take, untilReady } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const amqp = await useAmqp(t);
const QUORUM = { 'x-queue-type': 'quorum' };
const quorumQueue = (t: Test, args = {}) => queueWithGrave(t, amqp, { ...QUORUM, ...args });

t.test('a delivery limit of N allows N + 1 deliveries, each after the first with its count', async (t) => {
  for (const limit of [0, 2, undefined]) {
    const { channel, queue, grave } = await quorumQueue(t, limit === undefined ? {} : { 'x-delivery-limit': limit });
    const counts: unknown[] = [];
    await channel.consume(queue, (message) => {
      if (!message) return;
      counts.push(message.properties.headers['x-delivery-count']);
      channel.nack(message);
    });
    await fill(channel, queue, ['poison']);
    const { headers } = (await awaitMessage(channel, grave)).properties;
    t.strictSame(counts, [undefined, ...range(limit ?? 20).map((count) => count + 1)]);
    t.strictSame([headers['x-death'][0].reason, headers['x-delivery-count']], ['delivery_limit', undefined]);
  }
});

t.test('a channel that closes uses up a delivery', async (t) => {
  const { channel, queue } = await quorumQueue(t);
  await fill(channel, queue, ['a']);
  const other = await amqp.channel(t);
  await take(other, queue);
  await other.close();
  t.hasStrict(await awaitMessage(channel, queue), {
    fields: { redelivered: true },
    properties: { headers: { 'x-delivery-count': 1 } },
  });
});

t.test('requeued messages line up as they came back: in front, or with no limit at the back', async (t) => {
  for (const [limit, expected] of [
    [20, ['c*', 'a*', 'b*', 'd']],
    [-1, ['d', 'c*', 'a*', 'b*']],
  ]) {
    const { channel, queue } = await quorumQueue(t, { 'x-delivery-limit': limit });
    await fill(channel, queue, ['a', 'b', 'c', 'd']);
    const [a, b, c] = [await take(channel, queue), await take(channel, queue), await take(channel, queue)];
    for (const [index, message] of [c, a, b].entries()) {
      channel.nack(message);
      await untilReady(channel, queue, index + 2);
    }
    t.strictSame(await drain(channel, queue), expected);
  }
});

t.test('a purge takes requeued messages too', async (t) => {
  const { channel, queue } = await quorumQueue(t);
  await fill(channel, queue, ['a', 'b']);
  channel.nack(await take(channel, queue));
  await untilReady(channel, queue, 2);
  t.strictSame([(await channel.purgeQueue(queue)).messageCount, await drain(channel, queue)], [2, []]);
});

t.test('priorities above 4 are high, and get two turns in three unless they came first', async (t) => {
  for (const [sent, expected] of [
    ['H0 n1 n2 H1 H2 H3 H4 n3', 'H0 H1 n1 H2 H3 n2 H4 n3'],
    ['H0 H1 H2 H3 n1 H4 H5', 'H0 H1 H2 H3 H4 n1 H5'],
  ]) {
    const { channel, queue } = await quorumQueue(t);
    for (const body of sent.split(' ')) await publish(channel, ['', queue], body, { priority: body < 'a' ? 5 : 4 });
    t.equal((await drain(channel, queue)).join(' '), expected);
  }
});

t.test('a single active consumer makes way for a higher priority once it holds nothing', async (t) => {
  const { channel, queue } = await quorumQueue(t, { 'x-single-active-consumer': true });
  const low = await consume(channel, queue);
  await fill(channel, queue, ['a']);
  const held = await low.at(0);
  const high = await consume(channel, queue, { priority: 5 });
  await fill(channel, queue, ['b']);
  t.equal(await readyCount(channel, queue), 1);
  channel.ack(held);
  t.strictSame([await high.received(1), low.messages.length], [['b'], 1]);
  t.match(await refusal(await amqp.connect(t), (each) => each.get(queue)), /^405 basic.get/);
});

t.test('an exclusive consumer excludes nobody', async (t) => {
  const { channel, queue } = await quorumQueue(t);
  await consume(channel, queue, { exclusive: true });
  await t.resolves(consume(channel, queue));
});

t.test('a quorum queue is durable, shared and without x-max-priority, and no other has a delivery limit', async (t) => {
  const connection = await amqp.connect(t);
  for (const options of [{ durable: false }, { exclusive: true }, { autoDelete: true }, { maxPriority: 2 }]) {
    t.match(await refusal(connection, (channel) => amqp.queue(t, channel, { ...options, arguments: QUORUM })), /^406/);
  }
  const classic = { arguments: { 'x-delivery-limit': 1, ...deadLetteringTo('any') } };
  t.match(await refusal(connection, (channel) => amqp.queue(t, channel, classic)), /^406 .*x-delivery-limit/);
});

t.test('a conditional deletion ends the connection', async (t) => {
  const { queue } = await quorumQueue(t);
  for (const condition of [{ ifEmpty: true }, { ifUnused: true }]) {
    const connection = await amqp.connect(t);
    const closed = new Promise((resolve) => connection.on('close', resolve));
    await t.rejects((await connection.createChannel()).deleteQueue(queue, condition));
    t.match(await closed, { code: 540, message: /not supported by quorum queues/ });
  }
});

t.test("a dead letter's deliveries are counted afresh, but RabbitMQ marks the first as the second", async (t) => {
  const channel = await amqp.channel(t);
  const grave = await amqp.queue(t, channel, { arguments: { ...QUORUM, 'x-delivery-limit': 2 } });
  const queue = await amqp.queue(t, channel, { arguments: { ...QUORUM, ...deadLetteringTo(grave) } });
  await fill(channel, queue, ['a']);
  for (const requeue of [true, true, false]) channel.reject(await awaitMessage(channel, queue), requeue);
  const seen: unknown[] = [];
  for (const _ of range(3)) {
    const message = await awaitMessage(channel, grave);
    seen.push([label(message), message.properties.headers['x-delivery-count']]);
    channel.nack(message);
  }
  t.strictSame(seen, [
    documentedDifference({ headrace: ['a', undefined], reference: ['a*', 1] }),
    ['a*', 1],
    ['a*', 2],
  ]);
});

t.test("a closed channel's messages come back in order of delivery, but RabbitMQ's by consumer", async (t) => {
  const { channel, queue } = await quorumQueue(t);
  await fill(channel, queue, ['got', 'a', 'b']);
  const other = await amqp.channel(t);
  await take(other, queue);
  await (await consume(other, queue)).at(1);
  await other.close();
  await untilReady(channel, queue, 3);
  const expected = documentedDifference({ headrace: ['got*', 'a*', 'b*'], reference: ['a*', 'b*', 'got*'] });
  t.strictSame(await drain(channel, queue), expected);
});

t.test('the consumer count has those that wait, where RabbitMQ has a get that holds a message', async (t) => {
  const { channel, queue } = await quorumQueue(t);
  const single = await amqp.queue(t, channel, { arguments: { ...QUORUM, 'x-single-active-consumer': true } });
  await fill(channel, queue, ['a']);
  await take(channel, queue);
  for (const _ of range(2)) await consume(channel, single);
  const counts = [(await channel.checkQueue(queue)).consumerCount, (await channel.checkQueue(single)).consumerCount];
  t.strictSame(counts, documentedDifference({ headrace: [0, 2], reference: [1, 1] }));
});
