import t from 'tap';
import { TopicListMode } from '../../protocols/native/wire/commands.ts';
import { codecs } from '../../src/client/index.ts';
import { numerals, openFixture, take, valuesOf } from './test-support/fixture.ts';
import { outcomeOf, RawClient } from './test-support/raw-client.ts';

const codec = codecs.text;

t.test('topics', async (t) => {
  const { url, client, connect, admin, createTopic, produceWithKafka, readAll, restart } = await openFixture(t);

  await t.test("the default namespace holds Kafka's topics, and others their own", async (t) => {
    await produceWithKafka('orders', [{ value: 'kafka' }]);
    await (await client.createProducer({ topic: 'acme/eu/orders', codec })).send('acme');
    t.strictSame(valuesOf(await readAll('persistent://public/default/orders')), ['kafka']);
    t.strictSame(valuesOf(await readAll('persistent://acme/eu/orders')), ['acme']);
    t.strictSame(await admin((opened) => opened.listTopics()), ['orders']);
  });

  await t.test('a namespace is listed by partition', async (t) => {
    await createTopic('wide', 2);
    const raw = await RawClient.connect(t, url);
    const list = (mode?: number) =>
      raw.ask({ type: 'getTopicsOfNamespace', requestId: 1n, namespace: 'public/default', mode });
    t.strictSame(
      (await list()).topics,
      ['orders', 'wide-partition-0', 'wide-partition-1'].map((name) => `persistent://public/default/${name}`),
    );
    t.equal((await list(TopicListMode.nonPersistent)).topics, undefined);
  });

  await t.test('a partition can be named, and so can a Kafka topic that only looks like one', async (t) => {
    await produceWithKafka('wide', [{ value: 'second', partition: 1 }]);
    await produceWithKafka('orders-partition-0', [{ value: 'literal' }]);
    t.match(await readAll('wide-partition-1'), [{ value: 'second', id: { partition: 1, offset: 0 } }]);
    t.strictSame(valuesOf(await readAll('orders-partition-0')), ['literal']);
    await t.rejects(client.createProducer({ topic: 'wide-partition-2' }), { code: 'TopicNotFound' });
  });

  await t.test('bad names are refused, and asking need not create', async (t) => {
    const raw = await RawClient.connect(t, url);
    const ask = async (topic: string, autoCreate = true) =>
      outcomeOf(await raw.ask({ type: 'partitionedMetadata', requestId: 1n, topic, autoCreate }));
    t.match(await ask('absent', false), /^TopicNotFound/);
    t.match(await ask('a b'), /^NotAllowedError: .*characters other than/);
    t.match(await ask('non-persistent://public/default/x'), /^NotAllowedError: non-persistent/);
    t.match(await ask('persistent://pulsar/system/transaction_coordinator_assign'), /transactions are not supported/);
    for (const name of ['', 'a/b', 'persistent://a/b/c/d', 'http://a/b/c', 'x'.repeat(2000)])
      t.match(await ask(name), /^InvalidTopicName/);
  });

  await t.test('added partitions are found, also on a topic that had one', async (t) => {
    const eager = connect({ partitionRefreshMs: 20 });
    const producer = await client.createProducer({ topic: 'growing', codec });
    const consumer = await eager.subscribe({ topic: 'growing', subscription: 's', codec });
    await admin((opened) => opened.createPartitions({ topicPartitions: [{ topic: 'growing', count: 3 }] }));
    await producer.refreshPartitions();
    const receipts = await Promise.all(numerals(6).map((value) => producer.send(value)));
    t.strictSame(receipts.map(({ partition }) => partition).sort(), [0, 0, 1, 1, 2, 2]);
    t.strictSame(valuesOf(await take(consumer, 6)).sort(), numerals(6));
    await eager.close();
  });

  await t.test('a subscription misses nothing of a partition that was added while it had no consumer', async (t) => {
    const options = { topic: 'grown', codec };
    await createTopic('grown', 2);
    await (await client.subscribe({ ...options, subscription: 'older' })).close();
    await admin((opened) => opened.createPartitions({ topicPartitions: [{ topic: 'grown', count: 3 }] }));
    const producer = await client.createProducer({ ...options, routing: () => 2 });
    await producer.send('first');
    await restart();
    const older = await client.subscribe({ ...options, subscription: 'older' });
    const newer = await client.subscribe({ ...options, subscription: 'newer' });
    await producer.send('second');
    t.strictSame(valuesOf([...(await take(older, 1)), ...(await take(newer, 1))]), ['first', 'second']);
  });

  await t.test('a deleted partitioned topic ends its producers', async (t) => {
    const producer = await client.createProducer({ topic: 'wide', codec });
    await admin((opened) => opened.deleteTopics({ topics: ['wide'] }));
    await t.rejects(producer.send('lost'), { code: 'TopicNotFound' });
  });

  await t.test('an initial subscription keeps what is written before anyone subscribes', async (t) => {
    const raw = await RawClient.connectFor(t, url, 'dead');
    await raw.produce('dead', { initialSubscriptionName: 'later' });
    raw.send(0, 'kept');
    await raw.next();
    t.strictSame(valuesOf(await take(await client.subscribe({ topic: 'dead', subscription: 'later', codec }), 1)), [
      'kept',
    ]);
  });

  await t.test('schemas have versions, which outlive a restart and not their topic', async (t) => {
    const schemaOf = (text: string, kind = 4) => ({ name: 'typed', kind, data: Buffer.from(text) });
    const version = (number: number) => Buffer.of(0, 0, 0, 0, 0, 0, 0, number);
    let raw = await RawClient.connectFor(t, url, 'typed');
    const add = (schema) => raw.ask({ type: 'getOrCreateSchema', requestId: 2n, topic: 'typed', schema });
    const get = (schemaVersion?: Buffer) =>
      raw.ask({ type: 'getSchema', requestId: 3n, topic: 'typed', schemaVersion });
    t.strictSame((await raw.produce('typed', { schema: schemaOf('a') })).schemaVersion, version(0));
    t.strictSame((await add(schemaOf('b'))).schemaVersion, version(1));
    t.strictSame((await add(schemaOf('a'))).schemaVersion, version(0));
    t.match(outcomeOf(await add(schemaOf('a', 2))), /^IncompatibleSchema/);
    t.match(outcomeOf(await add(schemaOf('x'.repeat(300_000)))), /^NotAllowedError/);

    raw.socket.destroy();
    await restart();
    raw = await RawClient.connectFor(t, url, 'typed');
    t.strictSame((await get()).schema, schemaOf('b'));
    t.strictSame((await get(version(0))).schema, schemaOf('a'));
    t.match(outcomeOf(await get(version(2))), /^TopicNotFound/);
    await admin((opened) => opened.deleteTopics({ topics: ['typed'] }));
    await createTopic('typed');
    t.match(outcomeOf(await get()), /^TopicNotFound/);
  });
});

t.test("a topic is created with the broker's partitions, or not at all", async (t) => {
  const wide = await openFixture(t, { defaultPartitions: 3 });
  t.equal((await wide.client.createProducer({ topic: 'new' })).partitionCount, 3);
  const strict = await openFixture(t, { autoCreateTopics: false });
  await t.rejects(strict.client.createProducer({ topic: 'new' }), { code: 'TopicNotFound' });
});
