import { randomBytes } from 'node:crypto';
import t from 'tap';
import { codecs } from '../../src/client/index.ts';
import { eventually } from '../support/eventually.ts';
import { numerals, openFixture, take, valuesOf } from './test-support/fixture.ts';

const codec = codecs.text;

t.test('producers', async (t) => {
  const { client, connect, createTopic, readAll, kafka, produceWithKafka } = await openFixture(t);

  for (const compression of ['none', 'lz4', 'zlib', 'zstd', 'snappy'] as const) {
    await t.test(`batches and lone messages keep their order with ${compression}`, async (t) => {
      const producer = await client.createProducer({ topic: compression, codec, compression, maxBatchMessages: 7 });
      const values = ['', ...numerals(48), 'x'.repeat(400_000)];
      const receipts = await Promise.all(values.map((value) => producer.send(value)));
      receipts.push(await producer.send(''));
      const messages = await readAll(compression);
      t.strictSame(valuesOf(messages), [...values, '']);
      t.strictSame(
        messages.map(({ id }) => id),
        receipts,
      );
    });
  }

  await t.test(
    'a Kafka consumer sees plain keys, values and headers, and a copy of them is an ordinary record',
    async (t) => {
      const producer = await client.createProducer({
        topic: 'shared',
        codec: codecs.nullable(codec),
        compression: 'lz4',
        name: 'first',
      });
      await Promise.all([
        producer.send('one', { key: 'k', properties: { a: 'é' } }),
        producer.send(null, { key: Buffer.of(0, 255) }),
      ]);
      const consumer = kafka.consumer({ groupId: 'g', maxWaitTimeInMs: 20 });
      const seen = [];
      await consumer.subscribe({ topic: 'shared', fromBeginning: true });
      await consumer.run({ eachMessage: async ({ message }) => void seen.push(message) });
      await eventually(() => seen.length === 2, 'both records').finally(() => consumer.disconnect());
      t.strictSame(
        seen.map(({ key, value, headers }) => [key, value, headers.a]),
        [
          [Buffer.from('k'), Buffer.from('one'), Buffer.from('é')],
          [Buffer.of(0, 255), null, undefined],
        ],
      );

      await produceWithKafka(
        'copy',
        seen.map(({ key, value, headers }) => ({ key, value, headers })),
      );
      t.strictSame(
        (await readAll('copy')).map(({ key, payload, properties, producerName }) => [
          key,
          payload,
          properties,
          producerName,
        ]),
        [
          ['k', Buffer.from('one'), { a: 'é' }, 'headrace'],
          [Buffer.of(0, 255), null, {}, 'headrace'],
        ],
      );
    },
  );

  await t.test('a message over the limit needs chunking', async (t) => {
    const big = randomBytes(11 * 1024 * 1024);
    const plain = await client.createProducer({ topic: 'big' });
    await t.rejects(plain.send(big), { code: 'MessageTooLarge' });
    const chunking = await client.createProducer({ topic: 'big', chunking: true, compression: 'lz4' });
    await chunking.send(big, { key: 'k' });
    await plain.send(Buffer.from('after'));

    const options = { topic: 'big', subscription: 's', start: 'earliest', queueSize: 1 } as const;
    const consumer = await client.subscribe(options);
    const [whole] = await take(consumer, 1);
    t.ok(whole.value.equals(big));
    t.equal(whole.key, 'k');
    await consumer.ack(whole);
    await consumer.close();
    t.strictSame(valuesOf(await take(await client.subscribe({ ...options, codec }), 1)), ['after']);
  });

  await t.test("a topic's configs refuse one message, and the next goes on", async (t) => {
    await createTopic('strict', 1, {
      'cleanup.policy': 'compact',
      'max.message.bytes': '2000',
      'compression.type': 'gzip',
    });
    const producer = await client.createProducer({ topic: 'strict', codec, maxBatchMessages: 1 });
    const fits = 'a'.repeat(5000);
    await Promise.all([
      t.rejects(producer.send('no key'), { code: 'NotAllowedError', message: /needs a key/ }),
      t.rejects(producer.send(randomBytes(3000).toString('hex'), { key: 'k' }), { message: /limit is 2000/ }),
      producer.send(fits, { key: 'k' }),
    ]);
    t.strictSame(valuesOf(await readAll('strict')), [fits]);
  });

  await t.test('a name is for one producer at a time', async (t) => {
    const first = await client.createProducer({ topic: 'named', name: 'n' });
    await t.rejects(client.createProducer({ topic: 'named', name: 'n' }), { code: 'ProducerBusy' });
    await first.close();
    await t.rejects(first.send(Buffer.of()), { code: 'Closed' });
    await t.resolves(client.createProducer({ topic: 'named', name: 'n' }));
  });

  await t.test('exclusive access refuses, queues or fences other producers', async (t) => {
    const open = (accessMode) => connect().createProducer({ topic: 'sole', codec, accessMode });
    const first = await open('exclusive');
    await t.rejects(open('shared'), { code: 'ProducerBusy' });
    await t.rejects(open('exclusive'), { code: 'ProducerFenced' });
    const waiting = open('waitForExclusive').then(async (producer) => {
      await producer.send('second');
      return producer;
    });
    await first.send('first');
    await first.close();
    const second = await waiting;
    const third = await open('exclusiveWithFencing');
    await third.send('third');
    await third.close();
    await t.rejects(second.send('fenced'), { code: 'ProducerFenced' });
    t.strictSame(valuesOf(await readAll('sole')), ['first', 'second', 'third']);
  });

  await t.test('a full queue refuses, and ready() waits for room', async (t) => {
    const producer = await client.createProducer({ topic: 'paced', codec, maxPendingBytes: 1 });
    const sent = [producer.send('0')];
    await t.rejects(producer.send('refused'), { code: 'QueueFull' });
    for (const value of numerals(5, 1)) {
      await producer.ready();
      sent.push(producer.send(value));
    }
    await Promise.all(sent);
    t.strictSame(valuesOf(await readAll('paced')), numerals(6));
  });

  await t.test('close sends what lingers', async (t) => {
    const producer = await client.createProducer({ topic: 'linger', codec, lingerMs: 600_000 });
    const sent = producer.send('late');
    await producer.close();
    t.strictSame(await sent, { partition: 0, offset: 0 });
  });
});

t.test('producers are refused at the backlog limit, and go on once it is read', async (t) => {
  const { client } = await openFixture(t, { backlogLimit: '1MiB' });
  const consumer = await client.subscribe({ topic: 'limited', subscription: 's' });
  const producer = await client.createProducer({ topic: 'limited' });
  await producer.send(Buffer.alloc(2 * 1024 * 1024));
  await t.rejects(producer.send(Buffer.of(1)), { code: 'ProducerBlockedQuotaExceededException' });
  await consumer.ack(await consumer.receive());
  await eventually(() => producer.send(Buffer.of(2)).catch(() => undefined), 'the producer to be let in');
  t.strictSame(valuesOf(await take(consumer, 1)), [Buffer.of(2)]);
});
