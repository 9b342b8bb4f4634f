import t, { type Test } from 'tap';
import { connect, startHandler, until } from '../test-support/harness.ts';

const TYPE = 'x-delayed-message';

async function setUp(t: Test, table: object = {}) {
  const { url } = await startHandler(t);
  const { connection, channel } = await connect(url);
  await channel.assertExchange('later', TYPE, { arguments: { 'x-delayed-type': 'topic', ...table } });
  const inbox = async (exchange: string, key: string) => {
    const messages = [];
    const { queue } = await channel.assertQueue('');
    await channel.bindQueue(queue, exchange, key);
    await channel.consume(queue, (message) => messages.push(message), { noAck: true });
    return (count: number) => until(() => messages.length >= count).then(() => messages);
  };
  const send = (key: string, delay: unknown, options = {}) => {
    channel.publish('later', key, Buffer.from(key), { ...options, headers: { 'x-delay': delay, other: 1 } });
    return channel.waitForConfirms();
  };
  return { connection, channel, inbox, send };
}

const bodies = (messages) => messages.map(({ content }) => content.toString());

t.test('messages arrive in the order of their times, as published but for a negative x-delay', async (t) => {
  const { inbox, send } = await setUp(t);
  const received = await inbox('later', 'a.*');
  const startMs = Date.now();
  await Promise.all([
    send('a.slow', 400, { messageId: 'm' }),
    send('a.text', '200'),
    send('a.float', 20.5),
    send('b', 1),
  ]);
  const messages = await received(3);
  t.ok(Date.now() - startMs >= 400);
  t.strictSame(bodies(messages), ['a.float', 'a.text', 'a.slow']);
  t.hasStrict(messages[2].fields, { exchange: 'later', routingKey: 'a.slow', redelivered: false });
  t.hasStrict(messages[2].properties, { messageId: 'm', headers: { 'x-delay': -400, other: 1 } });
});

t.test('a message with no usable delay is routed at once', async (t) => {
  const { channel, send } = await setUp(t);
  await channel.assertQueue('q');
  await channel.bindQueue('q', 'later', '#');
  const delays = [undefined, 0, -60_000, 'soon', true, 1e12];
  for (const delay of [...delays, 60_000]) await send('key', delay);
  t.equal((await channel.checkQueue('q')).messageCount, delays.length);
});

t.test('bindings, BCC and the alternate apply at release, and a waiting message is not returned', async (t) => {
  const { channel, inbox, send } = await setUp(t, { 'alternate-exchange': 'amq.fanout' });
  channel.on('return', () => t.fail('returned'));
  await channel.assertExchange('second', TYPE, { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.bindExchange('second', 'later', 'hidden');
  const [hidden, rest] = [await inbox('second', ''), await inbox('amq.fanout', '')];
  await send('to', 5, { BCC: ['hidden'], mandatory: true });
  await send('unmatched', 5, { mandatory: true });
  t.strictSame((await hidden(1))[0].properties.headers, { 'x-delay': -5, other: 1 });
  t.strictSame(bodies(await rest(1)), ['unmatched']);
});

t.test('x-delayed-type must name a type that routes', async (t) => {
  const { connection } = await setUp(t);
  const declare = async (inner?: string) => {
    const channel = (await connection.createChannel()).on('error', () => {});
    await channel.assertExchange('other', TYPE, { arguments: { 'x-delayed-type': inner } });
  };
  await t.rejects(declare(), /406.*'x-delayed-type' must be an existing exchange type/);
  await t.rejects(declare('sideways'), /406.*unknown exchange type 'sideways'/);
  await t.rejects(declare(TYPE), /406.*can't be used for 'x-delayed-type'/);
});

t.test('x-death counts on through a delay, and BCC still routes the dead letter', async (t) => {
  const { channel, send } = await setUp(t);
  await channel.assertQueue('work', { deadLetterExchange: 'later' });
  await channel.bindQueue('work', 'later', 'hidden');
  const seen = [];
  await channel.consume('work', (message) => {
    seen.push(message.properties.headers['x-death']?.[0].count);
    if (seen.length < 4) channel.reject(message, false);
  });
  await send('job', 1, { BCC: ['hidden'] });
  await until(() => seen.length === 4);
  t.strictSame(seen, [undefined, 1, 2, 3]);
});
