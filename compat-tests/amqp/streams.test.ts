import t, { type Test } from 'tap';
import { documentedDifference, range } from '../support/target.ts';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { consume, fill, type Inbox, publish, untilReady } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const amqp = await useAmqp(t);

async function setUp(t: Test, queueArguments = {}) {
  const connection = await amqp.connect(t);
  const channel = await openChannel(connection);
  const queue = await amqp.queue(t, channel, { arguments: { 'x-queue-type': 'stream', ...queueArguments } });
  await channel.prefetch(100);
  const read = (offset: unknown, others = {}) =>
    consume(channel, queue, {
      arguments: { ...(offset === undefined ? {} : { 'x-stream-offset': offset }), ...others },
    });
  /** One at a time, so that each is a chunk of its own. */
  const append = async (...bodies: string[]) => {
    for (const body of bodies) await fill(channel, queue, [body]);
  };
  return { connection, channel, queue, read, append };
}

const offsetsOf = ({ messages }: Inbox) => messages.map(({ properties }) => properties.headers?.['x-stream-offset']);
const timestamp = (value: number) => ({ '!': 'timestamp', value });

t.test('each consumer reads the stream for itself, from where it asks', async (t) => {
  const { read, append } = await setUp(t);
  await append('a', 'b', 'c');
  const nowSeconds = Math.floor(Date.now() / 1000);
  const starts: [unknown, string][] = [
    ['first', 'abcd'],
    ['last', 'cd'],
    ['next', 'd'],
    [undefined, 'd'],
    [1, 'bcd'],
    [-1, 'abcd'],
    [timestamp(nowSeconds - 3600), 'abcd'],
    ['1h', 'abcd'],
  ];
  const inboxes: Inbox[] = [];
  for (const [offset] of starts) inboxes.push(await read(offset));
  await append('d');
  for (const [index, [offset, expected]] of starts.entries()) {
    t.equal((await inboxes[index].received(expected.length)).join(''), expected, JSON.stringify(offset));
  }
  t.same(offsetsOf(inboxes[4]), [1, 2, 3]);
});

t.test('a consumer that starts beyond the end waits for its offset, but not for its time', async (t) => {
  const { read, append } = await setUp(t);
  await append('a');
  const byOffset = await read(3);
  const byTime = await read(timestamp(4_000_000_000));
  await append('b', 'c', 'd');
  t.same(await byOffset.received(1), ['d']);
  t.same(await byTime.received(3), ['b', 'c', 'd']);
});

t.test('a delivery keeps its address and properties, and the broker sets its offset', async (t) => {
  const { channel, queue, read } = await setUp(t);
  const exchange = await amqp.exchange(t, channel, 'direct');
  await channel.bindQueue(queue, exchange, 'key');
  const properties = { contentType: 'text/plain', contentEncoding: 'utf-8', messageId: 'id', deliveryMode: 2 };
  await publish(channel, [exchange, 'key'], 'a', { ...properties, headers: { 'x-stream-offset': 77, colour: 'red' } });
  const message = await (await read('first')).at(0);
  t.match(message, { fields: { exchange, routingKey: 'key', redelivered: false }, properties });
  t.same(message.properties.headers, { 'x-stream-offset': 0, colour: 'red' });
});

t.test('array and table headers are kept, where RabbitMQ keeps only those named x-', async (t) => {
  const { channel, queue, read } = await setUp(t);
  const [plain, prefixed] = [
    { list: ['a'], table: { b: 'c' } },
    { 'x-list': ['a'], 'x-table': { b: 'c' } },
  ];
  await publish(channel, ['', queue], 'a', { headers: { ...plain, ...prefixed } });
  const { headers } = (await (await read('first')).at(0)).properties;
  t.same(headers, { ...documentedDifference({ headrace: plain, reference: {} }), ...prefixed, 'x-stream-offset': 0 });
});

t.test('every answer makes room, and none removes or repeats a message', async (t) => {
  const { channel, queue, read } = await setUp(t);
  const bodies = range(5).map(String);
  await fill(channel, queue, bodies);
  await channel.prefetch(1);
  const inbox = await read('first');
  channel.ack(await inbox.at(0));
  channel.nack(await inbox.at(1), false, true);
  channel.reject(await inbox.at(2), false);
  await inbox.at(3);
  await channel.checkQueue(queue);
  t.same(await inbox.received(4), bodies.slice(0, 4));
  await channel.prefetch(5);
  t.same(await (await read('first')).received(5), bodies);
  await untilReady(channel, queue, 5);
});

t.test('a long stream arrives whole and in order', async (t) => {
  const { channel, queue, read } = await setUp(t);
  const bodies = range(3000).map((index) => String(index).padEnd(200));
  await fill(channel, queue, bodies);
  await channel.prefetch(3000);
  const inbox = await read('first');
  t.equal((await inbox.received(3000)).join(), bodies.join());
  t.equal(offsetsOf(inbox).join(), range(3000).join());
});

t.test('a filter passes the messages that have one of its values', async (t) => {
  const { channel, queue, read } = await setUp(t);
  for (const value of ['red', undefined, 'green', 'blue', 'red']) {
    await publish(channel, ['', queue], value ?? 'none', value ? { headers: { 'x-stream-filter-value': value } } : {});
  }
  const filtered = (filter: unknown, unfiltered = false) =>
    read('first', { 'x-stream-filter': filter, 'x-stream-match-unfiltered': unfiltered });
  t.same(await (await filtered('red')).received(2), ['red', 'red']);
  t.same(await (await filtered(['blue', 'red'])).received(3), ['red', 'blue', 'red']);
  t.same(await (await filtered('red', true)).received(3), ['red', 'none', 'red']);
});

t.test('deleting a stream cancels its consumers, and one of the same name starts empty', async (t) => {
  const { channel, queue, read, append } = await setUp(t);
  await append('old');
  const inbox = await read('first');
  await inbox.at(0);
  await (await amqp.channel(t)).deleteQueue(queue);
  await inbox.untilCancelled();
  await channel.assertQueue(queue, { arguments: { 'x-queue-type': 'stream' } });
  await append('new');
  const fresh = await read('first');
  t.same([await fresh.received(1), offsetsOf(fresh)], [['new'], [0]]);
});

t.test('a consumer needs a prefetch, a valid offset and no priority', async (t) => {
  const { connection, queue } = await setUp(t);
  const refused = (prefetch: number, consumerArguments = {}) =>
    refusal(connection, async (channel) => {
      await channel.prefetch(prefetch);
      await consume(channel, queue, { arguments: consumerArguments });
    });
  const start = '406 basic.consume: PRECONDITION_FAILED -';
  const description = `queue '${queue}' in vhost '/'`;
  t.equal(await refused(0), `${start} consumer prefetch count is not set for stream ${description}`);
  t.equal(
    await refused(1, { 'x-stream-offset': '5x' }),
    `${start} invalid arg 'x-stream-offset' for ${description}: {invalid_stream_offset_arg,{longstr,<<"5x">>}}`,
  );
  t.equal(
    await refused(1, { 'x-priority': 1 }),
    `${start} invalid arg 'x-priority' for ${description} of queue type rabbit_stream_queue`,
  );
});

t.test('what would consume a message for good closes the connection', async (t) => {
  const { queue } = await setUp(t);
  const actions = {
    'automatic acknowledgement not supported by stream': (channel) => consume(channel, queue, { noAck: true }),
    'basic.get not supported by stream queues': (channel) => channel.get(queue),
    'queue.purge not supported by stream queues': (channel) => channel.purgeQueue(queue),
  };
  for (const [reason, action] of Object.entries(actions)) {
    const connection = await amqp.connect(t);
    const closed = new Promise((resolve) => connection.once('close', resolve));
    const channel = await openChannel(connection);
    await channel.prefetch(1);
    await t.rejects(action(channel));
    t.match(await closed, { code: 540, message: `NOT_IMPLEMENTED - ${reason} queue '${queue}' in vhost '/'` });
  }
});
