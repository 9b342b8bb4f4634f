import t from 'tap';
import { send, take } from '../test-support/cluster-rig.ts';
import { until } from '../test-support/harness.ts';
import { startOperations } from '../test-support/operations-rig.ts';

const KINDS = {
  classic: {},
  quorum: { 'x-queue-type': 'quorum' },
  priority: { 'x-max-priority': 5 },
  joined: { 'x-topic': 'orders' },
};

for (const [kind, args] of Object.entries(KINDS)) {
  t.test(`a peek at a ${kind} queue shows what is held too, and changes nothing`, async (t) => {
    const { channel, client, peek, describe } = await startOperations(t);
    await channel.assertQueue('q', { arguments: args });
    for (const body of ['a', 'b', 'c', 'd']) await send(client, 'q', body);
    await channel.get('q');
    channel.ack(await channel.get('q'));
    await channel.checkQueue('q');
    t.strictSame(
      (await peek('q')).map(({ value, isHeld }) => [String(value), isHeld]),
      [
        ['a', true],
        ['c', false],
        ['d', false],
      ],
    );
    t.has(await describe('q'), { messages: 3, unacknowledged: 1, ownMessages: kind === 'joined' ? 0 : 3 });
    const next = await channel.get('q');
    t.strictSame([String(next.content), next.fields.redelivered, next.properties.headers], ['c', false, {}]);
  });
}

t.test('a list gives each queue its count, age and size, and a joined one its positions', async (t) => {
  const { channel, client, source, describe, messageClock, view } = await startOperations(t);
  await view.topics.create({ name: 'orders', partitionCount: 1 });
  await channel.assertQueue('empty');
  await channel.assertQueue('plain');
  await channel.assertQueue('stream', { arguments: { 'x-queue-type': 'stream' } });
  await channel.assertQueue('joined', { arguments: { 'x-topic': 'orders' } });
  for (const body of ['one', 'two', 'three']) {
    for (const queue of ['plain', 'stream', 'joined']) await send(client, queue, body);
    messageClock.advance(10_000);
  }
  channel.ack(await channel.get('plain'));
  await channel.get('joined');
  channel.ack(await channel.get('joined'));
  await channel.consume('empty', () => {}, { consumerTag: 'worker' });
  const [empty, plain, stream, joined] = await source.list('broker', {});
  t.has(empty, { name: 'empty', messages: 0, seconds: 0, bytes: 0, consumers: 1, state: 'running' });
  t.has(plain, { messages: 2, seconds: 20, bytes: 8, heldBytes: 8 });
  t.has(stream, { state: 'stream', messages: 3, seconds: 0 });
  t.has(joined, {
    messages: 2,
    topics: ['orders'],
    positions: [{ topic: 'orders', partition: 0, offset: 0, endOffset: 3, acknowledgedAhead: 1 }],
  });
  t.has((await describe('empty')).members, [{ id: 'worker', client: 'amqplib', unacknowledged: 0 }]);
  t.same(await source.list('broker', { scope: 'other' }), []);
  await t.rejects(describe('missing'), { code: 'not_found' });
});

t.test('pages follow the order of delivery through every log, as a queue joins and leaves a topic', async (t) => {
  const { channel, client, source, id, page, bodies, describe, publish, messageClock, idsOf } =
    await startOperations(t);
  await channel.assertQueue('q');
  await publish('queue', 'q', 'own 1', 'own 2');
  await source.configure('broker', id('q'), { topic: 'orders' });
  messageClock.advance(1000);
  await publish('queue', 'q', 'topic 1', 'topic 2');
  t.has(await describe('q'), { messages: 4, ownMessages: 2 });
  const paged = [];
  for (let after: string | null | undefined; after !== null; ) {
    const { messages, next } = await page('q', { limit: 1, after });
    paged.push(...messages.map(({ value }) => String(value)));
    after = next;
  }
  t.same(paged, ['own 1', 'own 2', 'topic 1', 'topic 2']);
  t.same(await bodies('q', { topic: 'orders', offset: 1 }), ['topic 2']);
  t.same(await bodies('q', { text: '2' }), ['own 2', 'topic 2']);
  t.same(await bodies('q', { timeMs: messageClock.nowMs(), maxValueBytes: 3 }), ['top', 'top']);
  await t.rejects(page('q', { after: 'nonsense' }), { code: 'invalid' });

  await source.configure('broker', id('q'), { topic: null });
  await publish('topic', 'orders', 'too late');
  t.has(await describe('q'), { messages: 4, ownMessages: 4 });
  await source.skip('broker', id('q'), await idsOf('q', 'topic 1'), {});
  t.same((await bodies('q')).sort(), ['own 1', 'own 2', 'topic 2']);
  t.same(await take(client, 'q'), ['own 1', 'own 2', 'topic 2']);
});

t.test('higher priorities come first, and streams show what they retain', async (t) => {
  const { channel, client, bodies, source, id } = await startOperations(t);
  await channel.assertQueue('ranked', { maxPriority: 9 });
  await channel.assertQueue('stream', { arguments: { 'x-queue-type': 'stream' } });
  await channel.assertQueue('view', { arguments: { 'x-queue-type': 'stream', 'x-topic': 'orders' } });
  for (const priority of [1, 7, 0])
    for (const queue of ['ranked', 'stream', 'view'])
      await send(client, queue, String(priority), { priority, messageId: `id-${priority}` });
  t.same(await bodies('ranked'), ['7', '1', '0']);
  t.same(await bodies('stream', { offset: 1 }), ['7', '0']);
  t.same(await bodies('view', { text: 'id-7', key: Buffer.from('view') }), ['7']);
  await t.rejects(source.purge('broker', id('stream'), {}), { code: 'invalid' });
});

t.test('what a peek shows can be published again, and arrives the same', async (t) => {
  const { channel, client, peek, publish } = await startOperations(t);
  for (const queue of ['q', 'copy']) await channel.assertQueue(queue);
  await channel.bindQueue('q', 'amq.topic', 'a.*');
  const headers = {
    text: 'é',
    count: 3,
    nothing: null,
    bytes: Buffer.of(0xff),
    when: { '!': 'timestamp', value: 1700000000 },
    price: { '!': 'decimal', value: { places: 2, digits: 1999 } },
    nested: [{ flag: true, ratio: 0.5, whole: { '!': 'double', value: 2 } }],
  };
  const properties = { contentType: 'text/plain', deliveryMode: 1, priority: 3, messageId: 'm', timestamp: 5 };
  channel.publish('amq.topic', 'a.b', Buffer.from('body'), { ...properties, headers });
  await channel.waitForConfirms();
  const [shown] = await peek('q');
  t.strictSame(shown.attributes, {
    exchange: 'amq.topic',
    properties,
    headers: { ...headers, bytes: { '!': 'bytes', value: '/w==' } },
  });
  await publish('queue', 'copy', { ...shown, attributes: JSON.parse(JSON.stringify(shown.attributes)) });
  const [original, copy] = [await channel.get('q'), await channel.get('copy')];
  t.strictSame([copy.content, copy.properties], [original.content, original.properties]);
  t.has(copy.fields, { exchange: 'amq.topic', routingKey: 'a.b' });
  t.same(await take(client, 'q'), [], 'a message for a queue passes no exchange');
});

t.test('a publish says what was routed, and a bad message keeps all of them back', async (t) => {
  const { channel, publish, bodies } = await startOperations(t);
  await channel.assertQueue('q', { maxLength: 2, arguments: { 'x-overflow': 'reject-publish' } });
  await channel.bindQueue('q', 'amq.direct', 'k');
  const headers = [{ name: 'h', value: Buffer.from('v') }];
  t.same(await publish('exchange', 'amq.direct', { key: Buffer.from('k'), headers }, 'lost'), [
    { isStored: true },
    { isStored: false },
  ]);
  const received = [];
  const { consumerTag } = await channel.consume('q', (message) => received.push(message), { noAck: true });
  await until(() => received.length > 0);
  await channel.cancel(consumerTag);
  t.has(received[0].properties, { deliveryMode: 2, headers: { h: 'v' } });
  for (const bad of [
    { partition: 0 },
    { key: Buffer.alloc(256) },
    { attributes: { property: {} } },
    { attributes: { properties: { priority: 256 } } },
    { attributes: { properties: { expiration: 'soon' } } },
    { attributes: { headers: { CC: 'text' } } },
    { attributes: { headers: { h: { '!': 'timestamp', value: -1 } } } },
    { attributes: { headers: { h: { '!': 'bytes', value: '%' } } } },
    { attributes: { headers: { h: 'x'.repeat(200_000) } } },
  ]) {
    await t.rejects(publish('queue', 'q', 'good', bad), { code: 'invalid' });
  }
  await t.rejects(publish('exchange', 'missing', 'a'), { code: 'not_found' });
  t.same(await bodies('q'), []);
  await t.rejects(publish('queue', 'q', 'a', 'b', 'c'), { code: 'unavailable', message: /full.*1 of 3 .* index 2/ });
});
