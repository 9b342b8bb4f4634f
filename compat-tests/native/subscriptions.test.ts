import { CompressionTypes, Kafka, logLevel, Partitioners } from 'kafkajs';
import t from 'tap';
import { Client, codecs } from '../../src/client/index.ts';
import { eventually } from '../support/eventually.ts';
import { startTestBroker } from '../support/test-broker.ts';

const numbers = (from, to) => Array.from({ length: to - from }, (_, index) => String(from + index));
const values = (messages) => messages.map(({ value }) => value);

async function take(receiver, count) {
  const messages = [];
  while (messages.length < count) messages.push(await receiver.receive({ timeoutMs: 20_000 }));
  return messages;
}

async function open(options = {}) {
  const broker = await startTestBroker({ logLevel: 'silent', ...options });
  const client = new Client(broker.endpoints.native);
  const producerOf = (topic, more = {}) => client.createProducer({ topic, codec: codecs.text, ...more });
  return {
    broker,
    client,
    producerOf,
    subscribe: (topic, type, more = {}) =>
      client.subscribe({ topic, type, subscription: 's', start: 'earliest', codec: codecs.text, ...more }),
    /** In batches of five, with ten keys in turn. */
    async send(topic, from, to) {
      const producer = await producerOf(topic, { maxBatchMessages: 5 });
      await Promise.all(numbers(from, to).map((value) => producer.send(value, { key: `key-${value % 10}` })));
      await producer.close();
    },
    async stop() {
      await client.close();
      await broker.stop();
    },
  };
}

/** Acknowledges all that the consumer gets until it is closed, and notes it in `into`. */
async function drain(consumer, into) {
  for await (const message of consumer) {
    into.push(message);
    void consumer.ack(message);
  }
}

const { broker, client, producerOf, subscribe, send, stop } = await open();
t.teardown(stop);

t.test('Exclusive admits one consumer, and Failover hands over what is unacknowledged', async (t) => {
  await subscribe('single', 'exclusive', { subscription: 'alone' });
  await t.rejects(subscribe('single', 'exclusive', { subscription: 'alone' }), { code: 'ConsumerBusy' });
  const standby = await subscribe('single', 'failover', { priority: 1 });
  const preferred = await subscribe('single', 'failover');
  await send('single', 0, 10);
  await preferred.ackCumulative((await take(preferred, 10))[6]);
  await preferred.close();
  t.same(values(await take(standby, 3)), numbers(7, 10));
});

t.test('Shared gives each message to one consumer, and counts negative acks', async (t) => {
  const consumers = [await subscribe('shared', 'shared'), await subscribe('shared', 'shared')];
  await send('shared', 0, 20);
  const shares = await Promise.all(consumers.map((consumer) => take(consumer, 10)));
  t.same(
    values(shares.flat()).sort((a, b) => a - b),
    numbers(0, 20),
  );
  const [refused, ...others] = shares[0];
  await Promise.all([
    ...others.map((message) => consumers[0].ack(message)),
    ...shares[1].map((message) => consumers[1].ack(message)),
  ]);
  await consumers[1].close();
  consumers[0].nack(refused, 0);
  t.match(await take(consumers[0], 1), [{ value: refused.value, redeliveryCount: 1 }]);
});

for (const nativeKeySplit of ['consistent-hashing', 'ranges']) {
  t.test(`Key_Shared with ${nativeKeySplit} keeps keys in order on three partitions as a consumer joins`, async (t) => {
    const own = await open({ nativeKeySplit, defaultPartitions: 3 });
    t.teardown(own.stop);
    const seen = [];
    const joined = [];
    const first = await own.subscribe('keys', 'keyShared', { name: 'first', queueSize: 10 });
    await own.send('keys', 0, 300);
    const second = await own.subscribe('keys', 'keyShared', { name: 'second', queueSize: 10 });
    void drain(second, { push: (message) => [seen.push(message), joined.push(message)] });
    void drain(first, seen);
    await eventually(() => seen.length >= 300, 'every message');
    const byKey = seen.toSorted((a, b) => a.key.localeCompare(b.key));
    t.same(
      values(byKey),
      numbers(0, 300).sort((a, b) => (a % 10) - (b % 10)),
    );
    t.ok(joined.length > 0 && joined.length < 300);
  });
}

t.test('a consumer and a reader seek by id and to either end', async (t) => {
  await send('seek', 0, 12);
  const consumer = await subscribe('seek', 'exclusive');
  const messages = await take(consumer, 12);
  await consumer.ackCumulative(messages[11]);
  await consumer.seek(messages[7].id);
  t.same(values(await take(consumer, 5)), numbers(7, 12));
  const reader = await client.createReader({ topic: 'seek', start: 'latest', codec: codecs.text });
  t.equal(await reader.hasNext(), false);
  await reader.seek('earliest');
  t.same(values(await take(reader, 12)), numbers(0, 12));
  t.equal(await reader.hasNext(), false);
});

t.test('a message that inflates beyond a frame arrives whole', async (t) => {
  const large = 'abc'.repeat(2_000_000);
  await (await producerOf('large', { compression: 'lz4' })).send(large);
  const [message] = await take(await subscribe('large', 'shared'), 1);
  t.ok(message.value === large);
});

t.test("Kafka's compressed and committed records arrive, and can be found by time", async (t) => {
  const consumer = await subscribe('from-kafka', 'shared');
  const kafka = new Kafka({ brokers: [broker.endpoints.kafka], logLevel: logLevel.NOTHING });
  const producer = kafka.producer({ transactionalId: 'writer', createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  t.teardown(() => producer.disconnect());
  const startMs = Date.now();
  for (const [from, ending] of [
    [0, 'commit'],
    [3, 'abort'],
    [6, 'commit'],
    [9, 'abort'],
  ]) {
    const transaction = await producer.transaction();
    const messages = numbers(from, from + 3).map((value) => ({ value, timestamp: String(startMs + Number(value)) }));
    await transaction.send({ topic: 'from-kafka', compression: CompressionTypes.GZIP, messages });
    await transaction[ending]();
  }
  t.same(values(await take(consumer, 6)), ['0', '1', '2', '6', '7', '8']);
  const reader = await client.createReader({ topic: 'from-kafka', start: new Date(startMs + 2), codec: codecs.text });
  const read = [];
  while (await reader.hasNext()) read.push(...(await take(reader, 1)));
  t.same(values(read), ['2', '6', '7', '8']);
});

t.test('acknowledgements, seeks, unsubscribing and delays survive a restart', async (t) => {
  const dataDir = t.testdir();
  const before = await open({ dataDir });
  await before.send('kept', 0, 10);
  const shared = await before.subscribe('kept', 'shared');
  await Promise.all((await take(shared, 10)).map((message) => message.value % 3 && shared.ack(message)));
  const moved = await before.subscribe('kept', 'exclusive', { subscription: 'moved', start: 'latest' });
  await moved.seek({ partition: 0, offset: 8 });
  await (await before.subscribe('kept', 'exclusive', { subscription: 'gone', start: 'latest' })).unsubscribe();
  const producer = await before.producerOf('kept');
  await producer.send('tomorrow', { deliverAtMs: Date.now() + 86_400_000 });
  await producer.send('now');
  await before.stop();

  const after = await open({ dataDir });
  try {
    t.same(values(await take(await after.subscribe('kept', 'shared'), 5)), ['0', '3', '6', '9', 'now']);
    t.same(values(await take(await after.subscribe('kept', 'exclusive', { subscription: 'moved' }), 2)), ['8', '9']);
    t.same(values(await take(await after.subscribe('kept', 'exclusive', { subscription: 'gone' }), 1)), ['0']);
  } finally {
    await after.stop();
  }
});
