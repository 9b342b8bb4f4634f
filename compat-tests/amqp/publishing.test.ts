import { once } from 'node:events';
import type { Options } from 'amqplib';
import t from 'tap';
import { range } from '../support/target.ts';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { LOGIN } from './test-support/login.ts';
import { consume, drain, publish, readyCount } from './test-support/messages.ts';
import { contentHeader, method, publishFrames, type RawClient } from './test-support/raw-client.ts';
import { refusal } from './test-support/refusals.ts';

/** The flag for delivery-mode, then 2. */
const PERSISTENT = Buffer.from('100002', 'hex');
const amqp = await useAmqp(t);

/** Reads acks until `count` publishes are confirmed, and returns each sequence number as often as it was confirmed. */
async function readConfirms(client: RawClient, count: number): Promise<number[]> {
  const confirmed: number[] = [];
  while (confirmed.length < count) {
    const { deliveryTag, multiple } = await client.expect('BasicAck');
    const below = multiple ? range(Number(deliveryTag)).slice(1) : [];
    confirmed.push(...below.filter((tag) => !confirmed.includes(tag)), Number(deliveryTag));
  }
  return confirmed.sort((a, b) => a - b);
}

t.test('confirms count from 1 after confirm.select and cover each publish once', async (t) => {
  const [channel, client] = [await amqp.channel(t), await amqp.raw(t)];
  const [durable, transient] = [await amqp.queue(t, channel), await amqp.queue(t, channel, { durable: false })];
  client.socket.write(...publishFrames(1, durable, 'before confirm mode'));
  await client.call('ConfirmSelect');
  const targets = [durable, transient, `${durable}-missing`];
  client.socket.write(...range(30).flatMap(() => targets.flatMap((queue) => publishFrames(1, queue, 'x', PERSISTENT))));
  t.strictSame(await readConfirms(client, 90), range(91).slice(1));
  t.strictSame([await readyCount(channel, durable), await readyCount(channel, transient)], [31, 30]);

  await client.call('ConfirmSelect');
  client.socket.write(...publishFrames(1, durable, 'x'));
  t.equal((await client.expect('BasicAck')).deliveryTag, 91, 'selecting again does not restart the count');
});

t.test('persistent and transient messages of one channel keep their order', async (t) => {
  const channel = await amqp.channel(t);
  const queue = await amqp.queue(t, channel);
  const inbox = await consume(await amqp.channel(t), queue, { noAck: true });
  const sent = range(3000).map(String);
  for (const [index, text] of sent.entries())
    channel.sendToQueue(queue, Buffer.from(text), { persistent: index % 7 < 3 });
  await channel.waitForConfirms();
  t.strictSame(await inbox.received(3000), sent);
});

t.test('without confirms, a get on the same channel sees what was just published', async (t) => {
  const channel = await (await amqp.connect(t)).createChannel();
  const queue = await amqp.queue(t, channel);
  for (const persistent of [true, false]) {
    channel.sendToQueue(queue, Buffer.from('just now'), { persistent });
    t.strictSame(await drain(channel, queue), ['just now']);
  }
});

t.test('an unroutable mandatory message comes back whole', async (t) => {
  const channel = await amqp.channel(t);
  const exchange = await amqp.exchange(t, channel, 'direct');
  const [content, properties] = [Buffer.alloc(300_000, 'x'), { messageId: 'm1', headers: { tries: 1 } }];
  const [[returned]] = await Promise.all([
    once(channel, 'return'),
    publish(channel, [exchange, 'nowhere'], content, { mandatory: true, ...properties }),
  ]);
  t.same(returned.fields, { replyCode: 312, replyText: 'NO_ROUTE', exchange, routingKey: 'nowhere' });
  t.hasStrict(returned.properties, properties);
  t.ok(returned.content.equals(content));
});

t.test('the return comes before the confirm, which is an ack', async (t) => {
  const client = await amqp.raw(t);
  await client.call('ConfirmSelect');
  client.socket.write(method(1, 'BasicPublish', { routingKey: amqp.name(t), mandatory: true }), contentHeader(1, 0));
  await client.expect('BasicReturn');
  await client.readFrame();
  t.equal((await client.expect('BasicAck')).deliveryTag, 1);
});

t.test('only messages that are both mandatory and unroutable come back', async (t) => {
  const channel = await (await amqp.connect(t)).createChannel();
  const queue = await amqp.queue(t, channel);
  const returning = once(channel, 'return');
  channel.sendToQueue(queue, Buffer.from('routed'), { mandatory: true });
  channel.sendToQueue(`${queue}-missing`, Buffer.from('dropped'));
  channel.sendToQueue(`${queue}-missing`, Buffer.from('returned'), { mandatory: true });
  t.equal(String((await returning)[0].content), 'returned');
});

t.test('bad properties close the channel and store nothing', async (t) => {
  const connection = await amqp.connect(t);
  const channel = await openChannel(connection);
  const queue = await amqp.queue(t, channel);
  const send = (options: Options.Publish) =>
    refusal(connection, (other) => publish(other, ['', queue], 'sent', options));
  const failed = '406 basic.publish: PRECONDITION_FAILED - ';
  t.equal(
    await send({ userId: 'another' }),
    `${failed}user_id property set to 'another' but authenticated user was '${LOGIN.username}'`,
  );
  for (const expiration of ['soon', '-1', '1.5', '']) {
    t.match(await send({ expiration }), `${failed}invalid expiration '${expiration}'`);
  }
  for (const name of ['CC', 'BCC'])
    t.match(await send({ headers: { [name]: 'not an array' } }), `${failed}invalid message`);
  t.equal(await send({ userId: LOGIN.username }), 'accepted');
  t.strictSame(await drain(channel, queue), ['sent']);
});

t.test('a body of 16 MiB is kept and a larger one is refused', async (t) => {
  const connection = await amqp.connect(t);
  const channel = await openChannel(connection);
  const queue = await amqp.queue(t, channel);
  const largest = Buffer.alloc(16 * 1024 * 1024, 'not a power of two');
  t.equal(
    await refusal(connection, (other) => publish(other, ['', queue], Buffer.alloc(largest.length + 1))),
    '406 basic.publish: PRECONDITION_FAILED - message size 16777217 is larger than configured max size 16777216',
  );
  await publish(channel, ['', queue], largest, { persistent: true });
  t.ok((await (await consume(channel, queue)).at(0)).content.equals(largest));
});

t.test('a returned message has lost its BCC header', async (t) => {
  const channel = await amqp.channel(t);
  const returned: unknown[] = [];
  channel.on('return', ({ properties }) => returned.push(properties.headers));
  const nowhere = amqp.name(t);
  await publish(channel, ['', nowhere], '', { mandatory: true, CC: [nowhere], BCC: [nowhere] });
  t.same(returned, [{ CC: [nowhere] }]);
});

t.test('a missing exchange is named before bad properties', async (t) => {
  const [connection, exchange] = [await amqp.connect(t), amqp.name(t)];
  for (const options of [{ headers: { CC: 'not an array' } }, { replyTo: 'amq.rabbitmq.reply-to' }, { userId: 'x' }]) {
    t.match(await refusal(connection, (channel) => publish(channel, [exchange, ''], '', options)), /^404 /);
  }
});

t.test('an internal exchange is named before bad properties', async (t) => {
  const connection = await amqp.connect(t);
  const exchange = await amqp.exchange(t, await amqp.channel(t), 'topic', { internal: true });
  for (const options of [{ headers: { CC: 'not an array' } }, { replyTo: 'amq.rabbitmq.reply-to' }, { userId: 'x' }]) {
    t.match(await refusal(connection, (channel) => publish(channel, [exchange, ''], '', options)), /^403 /);
  }
});
