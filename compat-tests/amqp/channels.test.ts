import t from 'tap';
import { range } from '../support/target.ts';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { drain, fill, untilReady } from './test-support/messages.ts';
import { method, publishFrames } from './test-support/raw-client.ts';
import { refusal } from './test-support/refusals.ts';

const amqp = await useAmqp(t);
const CLOSE = { replyCode: 200, classId: 0, methodId: 0 };

t.test('many channels work side by side on one connection', async (t) => {
  const connection = await amqp.connect(t);
  const channel = await openChannel(connection);
  const queue = await amqp.queue(t, channel);
  const sent = range(50).map(String);
  await Promise.all(sent.map(async (text) => fill(await openChannel(connection), queue, [text])));
  t.strictSame((await drain(channel, queue)).sort(), sent.sort());
});

t.test('a refusal closes its channel and no other', async (t) => {
  const connection = await amqp.connect(t);
  const bystander = await openChannel(connection);
  const queue = await amqp.queue(t, bystander);
  t.match(await refusal(connection, (channel) => channel.checkQueue(`${queue}-missing`)), /^404 /);
  await fill(bystander, queue, ['unharmed']);
  t.strictSame(await drain(bystander, queue), ['unharmed']);
});

t.test('after a refusal the channel ignores all but close-ok, and its number can be used again', async (t) => {
  const [channel, client] = [await amqp.channel(t), await amqp.raw(t)];
  const queue = await amqp.queue(t, channel);
  client.socket.write(
    method(1, 'BasicGet', { queue: `${queue}-missing` }),
    ...publishFrames(1, queue, 'ignored'),
    method(1, 'QueueDelete', { queue }),
  );
  t.equal((await client.expect('ChannelClose')).replyCode, 404);
  client.send(1, 'ChannelCloseOk');
  await client.call('ChannelOpen');
  t.equal((await client.call('QueueDeclare', { queue, passive: true })).messageCount, 0);
});

t.test('closes that cross are both answered', async (t) => {
  const client = await amqp.raw(t);
  client.send(1, 'BasicGet', { queue: amqp.name(t) });
  await client.expect('ChannelClose');
  client.send(1, 'ChannelClose', CLOSE);
  t.equal((await client.readMethod()).name, 'ChannelCloseOk');
  client.send(1, 'ChannelCloseOk');
  client.send(2, 'ChannelOpen');
  t.equal((await client.readMethod()).name, 'ChannelOpenOk');
});

t.test('methods sent in one packet take effect in order, and no-wait ones get no reply', async (t) => {
  const [client, name] = [await amqp.raw(t), amqp.name(t)];
  const nowait = true;
  client.socket.write(
    method(1, 'ExchangeDeclare', { exchange: name, type: 'fanout', durable: true, nowait }),
    method(1, 'QueueDeclare', { queue: name, durable: true, nowait }),
    method(1, 'QueueBind', { queue: name, exchange: name, nowait }),
    ...publishFrames(1, name, 'purged'),
    method(1, 'QueuePurge', { queue: name, nowait }),
    method(1, 'BasicConsume', { queue: name, consumerTag: 'brief', nowait }),
    method(1, 'BasicCancel', { consumerTag: 'brief', nowait }),
    method(1, 'ExchangeDelete', { exchange: name, nowait }),
    ...publishFrames(1, name, 'kept'),
  );
  t.equal(String((await client.get(name)).bodyFrames), 'kept');
});

t.test('the content of two channels may interleave', async (t) => {
  const [channel, client] = [await amqp.channel(t), await amqp.raw(t)];
  const queue = await amqp.queue(t, channel);
  client.send(2, 'ChannelOpen');
  await client.expect('ChannelOpenOk');
  const [one, two] = [publishFrames(1, queue, 'one'), publishFrames(2, queue, 'two')];
  client.socket.write(one[0], two[0], one[1], two[1], two[2], one[2]);
  await untilReady(channel, queue, 2);
  t.strictSame((await drain(channel, queue)).sort(), ['one', 'two']);
});

t.test('publishes sent just before a clean close are kept', async (t) => {
  const [channel, connection] = [await amqp.channel(t), await amqp.connect(t)];
  const queue = await amqp.queue(t, channel);
  const unconfirmed = await connection.createChannel();
  const sent = range(100).map(String);
  for (const text of sent) unconfirmed.sendToQueue(queue, Buffer.from(text), { persistent: true });
  await unconfirmed.close();
  await connection.close();
  await untilReady(channel, queue, 100);
  t.strictSame(await drain(channel, queue), sent);
});

t.test('channel.flow on is answered', async (t) => {
  t.same(await (await amqp.raw(t)).call('ChannelFlow', { active: true }), { active: true });
});

const CONNECTION_ERRORS: [string, Buffer[], string][] = [
  ['a channel that is not open', [method(2, 'BasicQos')], "504 basic.qos: CHANNEL_ERROR - expected 'channel.open'"],
  [
    'opening a channel twice',
    [method(1, 'ChannelOpen')],
    "504 channel.open: CHANNEL_ERROR - second 'channel.open' seen",
  ],
  [
    'channel.flow off',
    [method(1, 'ChannelFlow', { active: false })],
    '540 channel.flow: NOT_IMPLEMENTED - active=false',
  ],
  [
    'a prefetch size',
    [method(1, 'BasicQos', { prefetchSize: 5 })],
    '540 basic.qos: NOT_IMPLEMENTED - prefetch_size!=0 (5)',
  ],
  [
    'basic.recover without requeue',
    [method(1, 'BasicRecover', { requeue: false })],
    '540 basic.recover: NOT_IMPLEMENTED - requeue=false',
  ],
  [
    'an immediate publish',
    [method(1, 'BasicPublish', { immediate: true }), ...publishFrames(1, '', 'now').slice(1)],
    '540 basic.publish: NOT_IMPLEMENTED - immediate=true',
  ],
];

for (const [fault, frames, expected] of CONNECTION_ERRORS) {
  t.test(`${fault} closes the connection`, async (t) => {
    const client = await amqp.raw(t);
    client.socket.write(...frames);
    t.equal(await client.connectionRefusal(), expected);
  });
}

t.test('more channels than were agreed close the connection', async (t) => {
  const client = await amqp.raw(t, { tuneOk: { channelMax: 1 } });
  client.send(2, 'ChannelOpen');
  t.match(await client.connectionRefusal(), /^530 \S+: NOT_ALLOWED - /);
});

t.test('a consumer tag used twice on a channel closes the connection', async (t) => {
  const [channel, client] = [await amqp.channel(t), await amqp.raw(t)];
  const fields = { queue: await amqp.queue(t, channel), consumerTag: 'twice' };
  await client.call('BasicConsume', fields);
  await channel.consume(fields.queue, () => {}, { consumerTag: 'twice' });
  client.send(1, 'BasicConsume', fields);
  t.equal(await client.connectionRefusal(), "530 basic.consume: NOT_ALLOWED - attempt to reuse consumer tag 'twice'");
});
