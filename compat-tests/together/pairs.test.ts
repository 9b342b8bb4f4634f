import kafkajs from 'kafkajs';
import t from 'tap';
import { TopicMapping } from '../../protocols/amqp/topics/topic-mapping.ts';
import { eventually } from '../support/eventually.ts';
import { Together } from './test-support/joins.ts';

const isOwn = ([name]) => !/^(amqp|native)\./.test(name);
const plain = (body, key, headers) => ({
  body,
  key: `${key}`,
  headers: Object.fromEntries(
    Object.entries(headers)
      .filter(isOwn)
      .map(([name, value]) => [name, `${value}`]),
  ),
});

const WRITERS = {
  kafka: (together, messages) =>
    together.produce(
      'shared',
      messages.map(({ body, ...rest }) => ({ value: body, ...rest })),
    ),
  async amqp({ channel }, messages) {
    for (const { body, key, headers } of messages) channel.publish('amq.fanout', key, body, { headers });
    await channel.waitForConfirms();
  },
  async native({ native }, messages) {
    const producer = await native.createProducer({ topic: 'shared' });
    await Promise.all(messages.map(({ body, key, headers }) => producer.send(body, { key, properties: headers })));
  },
};

const READERS = {
  kafka: async (together, count) =>
    (await together.consume('shared', count)).map(({ value, key, headers }) => plain(value, key, headers)),
  amqp: async (together) =>
    (await together.takeAll('shared')).map(({ content, fields, properties }) => ({
      body: content,
      key: fields.routingKey,
      headers: properties.headers,
    })),
  native: async (together, count) =>
    (await together.receive('shared', count)).map(({ payload, key, properties }) => plain(payload, key, properties)),
};

t.test('every protocol reads what every protocol wrote, before a restart and after it', async (t) => {
  const together = await Together.start(t);
  await together.declare('shared', { 'x-topic': 'shared' });
  await together.channel.bindQueue('shared', 'amq.fanout', '');
  const sent = [];
  for (const round of ['before', 'after']) {
    for (const [writer, write] of Object.entries(WRITERS)) {
      const messages = [0, 1, 2].map((index) => ({
        body: Buffer.concat([Buffer.from(`${writer} ${round}`), Buffer.of(0, 0xff, index)]),
        key: `clé-${index}`,
        headers: { writer, round },
      }));
      await write(together, messages);
      sent.push(...messages);
    }
    if (round === 'before') await together.restart();
  }
  for (const [reader, read] of Object.entries(READERS)) {
    const received = await read(together, sent.length);
    for (const writer of Object.keys(WRITERS)) {
      const placed = (messages) => [...messages.entries()].filter(([, { headers }]) => headers.writer === writer);
      t.same(placed(received), placed(sent), `${writer} to ${reader}`);
    }
  }
});

t.test('four readers of three protocols take the disk space of one copy', async (t) => {
  const together = await Together.start(t);
  const texts = Array.from({ length: 64 }, (_, index) => `${index}`.padEnd(64 * 1024, 'x'));
  for (const queue of ['first', 'second']) {
    await together.declare(queue, { 'x-topic': 'copy' });
    await together.channel.bindQueue(queue, 'amq.fanout', '');
  }
  await (await together.native.subscribe({ topic: 'copy', subscription: 'reader' })).close();
  await together.publish('amq.fanout', '', texts, { persistent: true });
  await together.restart();

  const copies = (await together.storedBytes()) / texts.join('').length;
  t.ok(copies > 1 && copies < 1.2, `${copies.toFixed(2)} copies, while no reader has had any`);
  const read = [
    (await together.consume('copy', texts.length)).map(({ value }) => value),
    await together.drain('first'),
    await together.drain('second'),
    (await together.receive('copy', texts.length)).map(({ payload }) => payload),
  ];
  t.same(
    read.map((bodies) => bodies.join() === texts.join()),
    [true, true, true, true],
  );
});

t.test("Kafka's corners, as AMQP and native consumers see them", async (t) => {
  const together = await Together.start(t);
  await together.declare('corners', { 'x-topic': 'corners' });
  const producer = await together.kafka.producer(t, {
    transactionalId: 'corners',
    maxInFlightRequests: 1,
    idempotent: true,
  });
  for (const [value, ending] of [
    ['aborted', 'abort'],
    ['committed', 'commit'],
  ]) {
    const transaction = await producer.transaction();
    await transaction.send({ topic: 'corners', messages: [{ value }] });
    t.equal(await together.channel.get('corners'), false, 'nothing leaves an open transaction');
    await transaction[ending]();
  }
  await together.produce('corners', ['zip', 'zap'], { compression: kafkajs.CompressionTypes.GZIP });
  await together.produce('corners', [{ key: 'gone', value: null }]);

  const native = await together.receive('corners', 4);
  t.same(
    native.map(({ payload }) => payload && `${payload}`),
    ['committed', 'zip', 'zap', null],
  );
  const amqp = await together.takeAll('corners');
  t.same(
    amqp.map(({ content }) => `${content}`),
    ['committed', 'zip', 'zap', ''],
  );
  t.match(amqp[3], { fields: { routingKey: 'gone' }, properties: { headers: { 'x-null-value': true } } });
  t.equal(await together.count('corners'), 0);

  await t.test('a batch is converted once for all queues', async (t) => {
    const queues = ['a', 'b', 'c'];
    const received = [];
    for (const queue of queues) {
      await together.declare(queue, { 'x-topic': 'converted' });
      await together.channel.consume(queue, (message) => received.push(message), { noAck: true });
    }
    const conversions = t.capture(TopicMapping.prototype, 'convert', TopicMapping.prototype.convert);
    await together.produce('converted', ['1', '2', '3', '4']);
    await eventually(() => received.length === 12, 'all deliveries');
    t.equal(conversions().length, 4);
  });

  await t.test('properties cross over, but neither a forged user nor native details do', async (t) => {
    const headers = { 'amqp.content-type': 'text/plain', 'amqp.user-id': 'admin' };
    await together.produce('corners', [{ value: 'kafka', headers }]);
    const sensor = await together.native.createProducer({ topic: 'corners', name: 'sensor' });
    await sensor.send(Buffer.from('native'), { eventTimeMs: 1_700_000_000_500 });
    const [fromKafka, fromNative] = (await together.takeAll('corners')).map(({ properties }) => properties);
    t.same([fromKafka.contentType, fromKafka.userId], ['text/plain', undefined]);
    t.same([fromNative.appId, fromNative.timestamp, fromNative.headers], ['sensor', 1_700_000_000, undefined]);
  });
});
