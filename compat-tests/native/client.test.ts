import t from 'tap';
import { compressPayload } from '../../protocols/native/wire/compression.ts';
import { decodeContent, encodeContent, packBatch } from '../../protocols/native/wire/frames.ts';
import { Compression } from '../../protocols/native/wire/structures.ts';
import { Client, codecs } from '../../src/client/index.ts';
import { eventually } from '../support/eventually.ts';
import { numerals, openFixture, take, valuesOf } from './test-support/fixture.ts';
import { openRelay } from './test-support/relay.ts';

const codec = codecs.text;

t.test('the client', async (t) => {
  const { urls, client, connect, createTopic, restart } = await openFixture(t);
  const fill = async (topic: string, values: string[]) => {
    const producer = await client.createProducer({ topic, codec });
    await Promise.all(values.map((value) => producer.send(value)));
    await producer.close();
  };
  const from = (topic: string) => ({ topic, subscription: 's', start: 'earliest', codec }) as const;

  await t.test(
    'a loop gets typed values until the consumer closes, and a bad payload can be acknowledged',
    async (t) => {
      await fill('typed', ['{"n":1}', 'not JSON', '{"n":2}']);
      const consumer = await client.subscribe({ ...from('typed'), codec: codecs.json<{ n: number }>() });
      const seen = [];
      for await (const message of consumer) {
        if (message.id.offset === 1) t.throws(() => message.value, SyntaxError);
        else seen.push(message.value.n);
        t.equal(await consumer.ack(message), true);
        if (seen.length === 2) await consumer.close();
      }
      t.strictSame(seen, [1, 2]);
    },
  );

  await t.test('what is not acknowledged comes again', async (t) => {
    await fill('acks', numerals(6));
    const consumer = await client.subscribe(from('acks'));
    const messages = await take(consumer, 6);
    void consumer.ackCumulative(messages[1]);
    void consumer.ack(messages[4]);
    await consumer.close();
    t.strictSame(valuesOf(await take(await client.subscribe(from('acks')), 3)), ['2', '3', '5']);
  });

  for (const type of ['exclusive', 'failover', 'shared', 'keyShared'] as const) {
    await t.test(`a nack brings a message back on ${type}`, async (t) => {
      await fill(type, numerals(3));
      const consumer = await client.subscribe({ ...from(type), type, nackDelayMs: 0 });
      const [first, second, third] = await take(consumer, 3);
      void consumer.ack(first);
      consumer.nack(second);
      void consumer.ack(third);
      t.strictSame(valuesOf(await take(consumer, 1)), ['1']);
      await fill(type, ['next']);
      t.strictSame(valuesOf(await take(consumer, 1)), ['next']);
      await consumer.unsubscribe();
    });
  }

  await t.test('a consumer and a reader seek by id, by time and to either end', async (t) => {
    await fill('seek', numerals(5));
    const sentBy = Date.now();
    const between = new Date(await eventually(() => Date.now() > sentBy && Date.now(), 'the next millisecond'));
    await fill('seek', numerals(5, 5));
    for (const receiver of [
      await client.subscribe(from('seek')),
      await client.createReader({ topic: 'seek', codec }),
    ]) {
      for (const [position, expected] of [
        [{ partition: 0, offset: 7 }, '7'],
        ['earliest', '0'],
        [between, '5'],
        [{ partition: 0, offset: 2 }, '2'],
      ]) {
        await receiver.seek(position);
        t.strictSame(valuesOf(await take(receiver, 1)), [expected]);
      }
      await receiver.seek('latest');
      await fill('seek', ['newest']);
      t.strictSame(valuesOf(await take(receiver, 1)), ['newest']);
    }
    t.match(await take(await client.createReader({ topic: 'seek', codec, start: between }), 1), [{ value: '5' }]);
    t.match(await take(await client.createReader({ topic: 'seek', codec, start: { partition: 0, offset: 3 } }), 1), [
      { value: '3' },
    ]);
  });

  await t.test('keys keep to their partition, and a single-partition producer to its own', async (t) => {
    await createTopic('routed', 3);
    const producer = await client.createProducer({ topic: 'routed', codec, routing: 'singlePartition' });
    t.equal((await producer.send('', { key: 'order-12345' })).partition, 1);
    const receipts = await Promise.all(numerals(6).map((value) => producer.send(value)));
    t.equal(new Set(receipts.map(({ partition }) => partition)).size, 1);
  });

  await t.test('the broker sends no more than the application has room for', async (t) => {
    const producer = await client.createProducer({ topic: 'paced', codec, maxBatchMessages: 1 });
    await Promise.all(numerals(50).map((value) => producer.send(value)));
    const relay = await openRelay(t, urls);
    let ahead = 0;
    let mostAhead = 0;
    relay.filter = (frame) => {
      if (frame.command.type === 'message') mostAhead = Math.max(mostAhead, ++ahead);
      return frame;
    };
    const relayed = connect({}, relay.url);
    const consumer = await relayed.subscribe({ ...from('paced'), queueSize: 4 });
    for (; (await take(consumer, 1))[0].value !== '49'; ahead--) await consumer.refreshPartitions();
    t.ok(mostAhead >= 4 && mostAhead <= 5, `${mostAhead} were ahead`);
    await relayed.close();
  });

  await t.test('compressed batches are read', async (t) => {
    const relay = await openRelay(t, urls);
    const relayed = connect({}, relay.url);
    const plain = packBatch(['a', 'b'].map((text) => ({ metadata: { payloadSize: 1 }, payload: Buffer.from(text) })));
    await fill('squeezed', ['x', 'y']);
    for (const compression of Object.values(Compression)) {
      const payload = await compressPayload(plain, compression);
      relay.filter = ({ command, content }) => {
        if (command.type !== 'message') return { command, content };
        return {
          command,
          content: encodeContent(
            { ...decodeContent(content).metadata, compression, uncompressedSize: plain.length },
            payload,
          ),
        };
      };
      t.strictSame(valuesOf(await take(await relayed.createReader({ topic: 'squeezed', codec }), 2)), ['a', 'b']);
    }
    await relayed.close();
  });

  await t.test('a silent broker times sends out, and the producer recovers', async (t) => {
    const relay = await openRelay(t, urls);
    const relayed = connect({}, relay.url);
    const producer = await relayed.createProducer({ topic: 'silent', codec, sendTimeoutMs: 200 });
    relay.filter = (frame) => (frame.command.type === 'sendReceipt' ? undefined : frame);
    await t.rejects(producer.send('unanswered'), { code: 'Timeout' });
    relay.filter = (frame) => frame;
    t.ok(await eventually(() => producer.send('answered').catch(() => undefined), 'a receipt'));
    await relayed.close();
  });

  await t.test('everything goes on after a restart, and a reader neither skips nor repeats', async (t) => {
    await fill('restart', numerals(4));
    const reader = await client.createReader({ topic: 'restart', codec });
    const tail = await client.createReader({ topic: 'restart', codec, start: 'latest' });
    const consumer = await client.subscribe(from('restart'));
    const producer = await client.createProducer({ topic: 'restart', codec });
    await take(reader, 2);
    await consumer.ack((await take(consumer, 1))[0]);
    let sent: Promise<unknown> | undefined;
    await restart(() => {
      sent = producer.send('4');
    });
    await sent;
    t.strictSame(valuesOf(await take(reader, 3)), ['2', '3', '4']);
    t.strictSame(valuesOf(await take(tail, 1)), ['4']);
    t.strictSame(valuesOf(await take(consumer, 4)), numerals(4, 1));
    t.equal(await reader.hasNext(), false);
  });

  await t.test('mistakes are named', async (t) => {
    t.throws(() => new Client('amqp://localhost'), { code: 'InvalidArgument' });
    await t.rejects(client.createProducer({ topic: 'x', compression: 'gzip' }), /compression must be one of/);
    await t.rejects(client.subscribe({ ...from('x'), queueSize: 0 }), /queueSize must be/);
    await t.rejects(client.createProducer({ topic: 'a/b' }), { name: 'ClientError', code: 'InvalidTopicName' });
    const consumer = await client.subscribe(from('x'));
    await t.rejects(client.subscribe(from('x')), { code: 'ConsumerBusy' });
    await t.rejects(consumer.receive({ timeoutMs: 1 }), { code: 'Timeout' });
    await t.rejects(consumer.receive({ signal: AbortSignal.abort() }), { name: 'AbortError' });
  });
});
