import { once } from 'node:events';
import amqplib from 'amqplib';
import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { Together } from './test-support/joins.ts';

const deadLetteringTo = (queue) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue });
const together = await Together.start(t);
const { channel, admin } = together;

t.test('a publish enters the topic once, and every queue gets all of the topic', async (t) => {
  await channel.assertExchange('once', 'fanout');
  await together.declare('once-classic', { 'x-topic': 'once' });
  await together.declare('once-quorum', { 'x-topic': 'once', 'x-queue-type': 'quorum' });
  for (const queue of ['once-classic', 'once-quorum']) await channel.bindQueue(queue, 'once', '');
  t.same(await together.publish('once', '', ['a', 'b']), [true, true]);
  await together.produce('once', ['c']);
  t.equal(await together.recordCount('once'), 3);
  t.same(await together.drain('once-classic'), ['a', 'b', 'c']);

  await together.declare('once-late', { 'x-topic': 'once' });
  await together.declare('once-early', { 'x-topic': 'once', 'x-topic-start': 'earliest' });
  channel.sendToQueue('once-late', Buffer.from('d'));
  t.same(await together.drain('once-late'), ['d'], 'a get sees the publish before it');
  t.same(await channel.purgeQueue('once-early'), { messageCount: 4 });
  await channel.deleteQueue('once-classic');
  t.same(await together.drain('once-quorum'), ['a', 'b', 'c', 'd'], "another queue's purge or deletion takes nothing");
});

t.test('length limits and times to live move only the cursor', async (t) => {
  await together.declare('limits-dead');
  await together.declare('limits-all', { 'x-topic': 'limits' });
  await together.declare('limits-two', { 'x-topic': 'limits', 'x-max-length': 2 });
  await together.declare('limits-bytes', { 'x-topic': 'limits', 'x-max-length-bytes': 9 });
  await together.declare('limits-ttl', { 'x-topic': 'limits', 'x-message-ttl': 1, ...deadLetteringTo('limits-dead') });
  const texts = ['1', '22', '333', '4444', '55', '6'];
  await together.produce('limits', texts);
  t.same(await together.drain('limits-two'), ['55', '6']);
  const held = await channel.get('limits-bytes');
  t.equal(`${held.content}`, '4444');
  await together.publish('', 'limits-all', ['777777']);
  t.equal(await together.count('limits-bytes'), 3, 'a held message does not count');
  channel.nack(held);
  t.same(await together.drain('limits-bytes'), ['55', '6', '777777']);
  await eventually(async () => (await together.count('limits-dead')) === 7, 'expiry');
  t.same(await together.drain('limits-all'), [...texts, '777777']);
});

t.test('a full queue that rejects publishes keeps them out of the topic', async (t) => {
  await together.declare('full-dead');
  const overflow = { 'x-max-length': 2, 'x-overflow': 'reject-publish-dlx', ...deadLetteringTo('full-dead') };
  await together.declare('full', { 'x-topic': 'full', ...overflow });
  t.same(await together.publish('', 'full', ['a', 'b', 'c', 'd']), [true, true, false, false]);
  t.equal(await together.recordCount('full'), 2);
  t.same(await together.drain('full-dead'), ['c', 'd']);
  await channel.consume('full', () => {}, { noAck: true });
  t.same(await together.publish('', 'full', [...'efghi']), Array(5).fill(true), 'a waiting consumer makes room');
});

t.test("one consumer's retry reaches no other reader", async (t) => {
  await together.declare('retry', { 'x-topic': 'retry', ...deadLetteringTo('retry-wait') });
  await together.declare('retry-wait', { 'x-message-ttl': 0, ...deadLetteringTo('retry') });
  await together.produce('retry', ['job']);
  channel.reject(await channel.get('retry'), false);
  const again = await eventually(() => channel.get('retry', { noAck: true }), 'the retry');
  t.match(again.properties.headers['x-death'], [{ reason: 'expired' }, { reason: 'rejected', queue: 'retry' }]);
  t.equal(await together.recordCount('retry'), 1);
});

t.test('keys go where kafkajs and librdkafka put them', async (t) => {
  await together.createTopic('keys', 7);
  await together.declare('keys', { 'x-topic': 'keys', 'x-topic-key': 'header:who' });
  await together.declare('keys-crc', {
    'x-topic': 'keys',
    'x-topic-key': 'message-id',
    'x-topic-partitioner': 'crc32',
  });
  const keys = ['ann', 'bob', 'cyd', 'dee'];
  for (const who of keys) await together.publish('', 'keys', ['amqp'], { headers: { who } });
  await together.produce(
    'keys',
    keys.map((key) => ({ key, value: 'kafka' })),
  );
  await together.publish('', 'keys-crc', ['crc'], { messageId: '123456789' });
  const records = await together.consume('keys', 9);
  const places = (value) =>
    records
      .filter((each) => `${each.value}` === value)
      .map((each) => `${each.key}@${each.partition}`)
      .sort();
  t.same(places('amqp'), places('kafka'));
  t.same(places('crc'), [`123456789@${0xcbf43926 % 7}`], "CRC-32's check value");
  t.equal((await together.drain('keys')).length, 9);
});

t.test('a queue follows added partitions, and a topic that is deleted and made again', async (t) => {
  await together.declare('grow', { 'x-topic': 'grow', ...deadLetteringTo('grow') });
  await together.declare('grow-transient', { 'x-topic': 'grow' }, { exclusive: true });
  await admin.createPartitions({ topicPartitions: [{ topic: 'grow', count: 3 }] });
  await together.produce(
    'grow',
    [2, 0, 1].map((partition, at) => ({ partition, value: `${at}`, timestamp: `${at + 1}` })),
  );
  t.same(await together.drain('grow-transient'), ['0', '1', '2'], 'oldest first');
  const held = await channel.get('grow');
  await admin.deleteTopics({ topics: ['grow'] });
  channel.reject(held, false);
  t.equal(await together.count('grow'), 0);
  t.notOk((await admin.listTopics()).includes('grow'), 'the deletion lasts');
  await together.publish('', 'grow', ['back']);
  t.same(await together.drain('grow-transient'), ['back']);
  t.same(await together.drain('grow'), ['back']);
  await admin.deleteTopics({ topics: ['grow'] });
  await together.createTopic('grow');
  await together.produce('grow', ['again']);
  t.same(await together.drain('grow'), ['again']);
});

t.test("the topic's own rules refuse single messages", async (t) => {
  await together.createTopic('rules', 1, { 'cleanup.policy': 'compact', 'max.message.bytes': 400 });
  await together.declare('rules', { 'x-topic': 'rules', 'x-topic-key': 'message-id' });
  t.same(await together.publish('', 'rules', ['no key']), [false]);
  const texts = ['a'.repeat(150), 'b'.repeat(401), 'c'.repeat(150), 'd'.repeat(150)];
  t.same(await together.publish('', 'rules', texts, { messageId: 'key' }), [true, false, true, true]);
  t.same(await together.drain('rules'), [texts[0], texts[2], texts[3]]);
});

t.test('without confirms, a message that the topic refuses closes its channel and no other', async (t) => {
  await together.createTopic('strict', 1, { 'cleanup.policy': 'compact', 'max.message.bytes': 400 });
  await together.declare('strict', { 'x-topic': 'strict', 'x-topic-key': 'message-id' });
  const connection = await amqplib.connect(together.broker.endpoints.amqp);
  t.teardown(() => connection.close());
  const refusals = [
    ['no key', undefined, /is compacted/],
    ['x'.repeat(401), 'key', /max\.message\.bytes/],
  ];
  for (const [text, messageId, message] of refusals) {
    const plain = await connection.createChannel();
    plain.sendToQueue('strict', Buffer.from('before'), { messageId: 'key' });
    plain.sendToQueue('strict', Buffer.from(text), { messageId });
    t.match(await once(plain, 'error'), [{ code: 406, classId: 60, methodId: 40, message }]);
    t.same(await together.drain('strict'), ['before']);
  }
});

t.test('a stream reads its topic by offset', async (t) => {
  await together.declare('view', { 'x-topic': 'view', 'x-queue-type': 'stream' });
  await together.produce('view', ['a', 'b']);
  await together.publish('', 'view', ['c']);
  const read = async (consumerArguments) => {
    const [reader, seen] = [await together.newChannel(), []];
    const place = ({ headers }) => `${headers['x-stream-partition'] ?? ''}:${headers['x-stream-offset']}`;
    const note = (message) => seen.push(message ? `${message.content}${place(message.properties)}` : 'cancelled');
    await reader.prefetch(10);
    await reader.consume('view', note, { arguments: consumerArguments });
    return (count) => eventually(() => seen.length >= count && seen, `${count} deliveries`);
  };
  const fromOne = await read({ 'x-stream-offset': 1 });
  t.same(await fromOne(2), ['b:1', 'c:2']);
  await admin.createPartitions({ topicPartitions: [{ topic: 'view', count: 2 }] });
  await together.produce('view', [{ value: 'd', partition: 1 }]);
  t.same(await fromOne(3), ['b:1', 'c:2', 'd1:0']);
  await t.rejects(read({ 'x-stream-offset': 1 }), /an offset needs it, since the topic has 2 partitions/);
  t.same(await (await read({ 'x-stream-offset': 2, 'x-stream-partition': 0 }))(1), ['c0:2']);
  await channel.deleteQueue('view');
  t.equal(await together.recordCount('view'), 4);

  await together.declare('view', { 'x-topic': 'view', 'x-queue-type': 'stream' });
  const waiting = await read({});
  await admin.deleteTopics({ topics: ['view'] });
  t.same(await waiting(1), ['cancelled']);
  await together.publish('', 'view', ['e']);
  t.same(await (await read({ 'x-stream-offset': 'first' }))(1), ['e:0']);
});

t.test('what cannot work is refused, with the reason', async (t) => {
  await together.declare('fixed', { 'x-topic': 'fixed' });
  const refusals = [
    ['bad', { 'x-max-priority': 3 }, /it is a priority queue/],
    ['bad', { 'x-topic': 'a b' }, /ASCII letters/],
    ['bad', { 'x-topic-key': 'header:' }, /expected routing-key/],
    ['bad', { 'x-topic-start': 'first' }, /expected earliest or latest/],
    ['bad', { 'x-topic-partitioner': 'md5' }, /expected murmur2 or crc32/],
    ['bad', { 'x-queue-type': 'stream', 'x-max-age': '1D' }, /its topic's configs set what is kept/],
    ['fixed', {}, /inequivalent arg 'x-topic'/],
  ];
  for (const [queue, more, reason] of refusals) {
    await t.rejects(
      (await together.newChannel()).assertQueue(queue, { arguments: { 'x-topic': 'bad', ...more } }),
      reason,
    );
  }
  t.notOk((await admin.listTopics()).includes('bad'));
});
