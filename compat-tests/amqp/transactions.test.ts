import t from 'tap';
import { documentedDifference } from '../support/target.ts';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { consume, drain, fill, readyCount, take, untilReady } from './test-support/messages.ts';
import { describeClose } from './test-support/refusals.ts';
import { openTransactional, tx } from './test-support/transactions.ts';

const amqp = await useAmqp(t);
const bytes = (text: string) => Buffer.from(text);

async function setUp(t, bodies: string[] = []) {
  const connection = await amqp.connect(t);
  const [observer, channel] = [await openChannel(connection), await openTransactional(connection)];
  const queue = await amqp.queue(t, observer);
  await fill(observer, queue, bodies);
  return { observer, channel, queue };
}

t.test('messages arrive with the commit, and never after a rollback or a close', async (t) => {
  const { observer, channel, queue } = await setUp(t);
  channel.sendToQueue(queue, bytes('rolled back'));
  await tx(channel, 'rollback');
  for (const text of ['a', 'b']) channel.sendToQueue(queue, bytes(text), { persistent: true });
  await tx(channel, 'select');
  t.equal(await readyCount(channel, queue), 0);
  await tx(channel, 'commit');
  t.equal(await readyCount(observer, queue), 2);
  await tx(channel, 'commit');
  channel.sendToQueue(queue, bytes('abandoned'));
  await channel.close();
  t.strictSame(await drain(observer, queue), ['a', 'b']);
});

t.test('acks, nacks and rejects count from the commit', async (t) => {
  const { observer, channel, queue } = await setUp(t, ['acked', 'requeued', 'rejected', 'uncommitted']);
  channel.ack(await take(channel, queue));
  channel.nack(await take(channel, queue));
  channel.reject(await take(channel, queue), false);
  const last = await take(channel, queue);
  t.equal(await readyCount(channel, queue), 0);
  await tx(channel, 'commit');
  await untilReady(observer, queue, 1);
  channel.ack(last);
  await channel.close();
  await untilReady(observer, queue, 2);
  t.strictSame(await drain(observer, queue), ['requeued*', 'uncommitted*']);
});

t.test('a rollback requeues nothing, and the tags can be answered again', async (t) => {
  const { observer, channel, queue } = await setUp(t, ['a', 'b', 'c']);
  const [a, b] = [await take(channel, queue), await take(channel, queue), await take(channel, queue)];
  channel.ack(b, true);
  await tx(channel, 'rollback');
  channel.nack(a);
  await tx(channel, 'rollback');
  t.equal(await readyCount(channel, queue), 0);
  channel.ack(b, true);
  await tx(channel, 'commit');
  await channel.close();
  await untilReady(observer, queue, 1);
  t.strictSame(await drain(observer, queue), ['c*']);
});

t.test('an ack makes room in the prefetch only when it is committed', async (t) => {
  const { channel, queue } = await setUp(t, ['a', 'b']);
  await channel.prefetch(1);
  const inbox = await consume(channel, queue);
  channel.ack(await inbox.at(0));
  t.equal(await readyCount(channel, queue), 1);
  await tx(channel, 'commit');
  t.strictSame(await inbox.received(2), ['a', 'b']);
});

t.test('a message is routed when it is published, and returned when it is committed', async (t) => {
  const { observer, channel, queue } = await setUp(t);
  const returned: string[] = [];
  channel.on('return', ({ content }) => returned.push(String(content)));
  channel.publish('amq.direct', queue, bytes('early'), { mandatory: true });
  await channel.bindQueue(queue, 'amq.direct', queue);
  t.strictSame(returned, []);
  await tx(channel, 'commit');
  t.strictSame([returned, await drain(observer, queue)], [['early'], []]);
});

t.test('a message that a full queue declines fails the commit', async (t) => {
  const { observer, channel, queue } = await setUp(t, ['input']);
  const full = await amqp.queue(t, observer, { maxLength: 1, arguments: { 'x-overflow': 'reject-publish' } });
  channel.ack(await take(channel, queue));
  for (const text of ['fits', 'declined']) channel.sendToQueue(full, bytes(text));
  await t.rejects(tx(channel, 'commit'), /406.*PRECONDITION_FAILED - partial tx completion/);
  t.strictSame(await drain(observer, full), ['fits']);
  t.strictSame(await drain(observer, queue), documentedDifference({ headrace: ['input*'], reference: [] }));
});

t.test("a commit that fails in part still delivers the rest to the channel's own consumer", async (t) => {
  const { observer, channel, queue } = await setUp(t, []);
  const full = await amqp.queue(t, observer, { maxLength: 0, arguments: { 'x-overflow': 'reject-publish' } });
  const inbox = await consume(channel, queue);
  for (const name of [queue, full]) channel.sendToQueue(name, bytes('m'));
  await t.rejects(tx(channel, 'commit'), /partial tx completion/);
  t.strictSame(await inbox.received(1), ['m']);
});

t.test('tx needs its select, and excludes confirms', async (t) => {
  const cases = [
    [[], 'TxCommit', '90.20', 'channel is not transactional'],
    [[], 'TxRollback', '90.30', 'channel is not transactional'],
    [['ConfirmSelect'], 'TxSelect', '90.10', 'cannot switch from confirm to tx mode'],
    [['TxSelect'], 'ConfirmSelect', '85.10', 'cannot switch from tx to confirm mode'],
  ] as const;
  for (const [before, refused, ids, text] of cases) {
    const client = await amqp.raw(t);
    for (const name of before) await client.call(name);
    client.send(1, refused);
    t.equal(describeClose(await client.expect('ChannelClose')), `406 ${ids}: PRECONDITION_FAILED - ${text}`);
  }
});

t.test('a tag cannot be answered twice in one transaction', async (t) => {
  const { channel, queue } = await setUp(t, ['a']);
  const message = await take(channel, queue);
  channel.ack(message);
  channel.ack(message);
  await t.rejects(tx(channel, 'commit'), /unknown delivery tag 1/);
});

t.test("a commit's messages meet the consumers before its rejects make room", async (t) => {
  const { observer, channel } = await setUp(t);
  const dead = await amqp.queue(t, observer);
  const queue = await amqp.queue(t, observer, { messageTtl: 0, deadLetterExchange: '', deadLetterRoutingKey: dead });
  await channel.prefetch(1);
  const inbox = await consume(channel, queue);
  await fill(observer, queue, ['held']);
  channel.reject(await inbox.at(0), false);
  channel.sendToQueue(queue, bytes('finds no room'));
  await tx(channel, 'commit');
  await untilReady(observer, dead, 2);
  t.strictSame(await drain(observer, dead), ['finds no room', 'held']);
});
