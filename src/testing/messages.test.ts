import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { amqpFor, BRIEF, brokerFor, consumerFor, PATIENT, producerFor, textsOf } from './test-support/clients.ts';

const BINARY = Buffer.from([0xff, 0, 0xfe]);

t.test('seeds of every form reach kafkajs, and are shown as they were given', async (t) => {
  const broker = await brokerFor(t);
  const topic = broker.topic('orders');
  const headers = { trace: 'a1', raw: BINARY, none: null };
  await topic.seed(['é', BINARY, new Uint8Array([0, 65, 0]).subarray(1, 2), { key: BINARY, json: { id: 1 }, headers }]);
  t.same(await topic.seed([{ key: 'gone', value: null, timestampMs: 5 }, { json: null }, '']), [
    { partition: 0, offset: 4 },
    { partition: 0, offset: 5 },
    { partition: 0, offset: 6 },
  ]);
  const shown = await topic.messages();
  t.strictSame(
    shown.map(({ value }) => value),
    [
      Buffer.from('é'),
      BINARY,
      ...['A', '{"id":1}'].map((text) => Buffer.from(text)),
      null,
      Buffer.from('null'),
      Buffer.alloc(0),
    ],
  );
  t.strictSame([shown[3].key, shown[3].json, shown[3].headers, shown[0].json], [BINARY, { id: 1 }, headers, undefined]);
  t.match(shown[4], { key: 'gone', timestampMs: 5 });

  const read = [];
  await consumerFor(
    t,
    broker,
    'g',
    { topic: 'orders', fromBeginning: true },
    { eachMessage: async ({ message }) => void read.push(message) },
  );
  await broker.group('g').waitUntilCaughtUp(PATIENT);
  t.strictSame(
    read.map(({ value }) => value),
    shown.map(({ value }) => value),
  );
  t.strictSame(read[3].headers.raw, BINARY);
});

t.test('a key goes where kafkajs sends it, and more than a page is shown', async (t) => {
  const broker = await brokerFor(t);
  const topic = broker.topic('keyed');
  await topic.create({ partitions: 7 });
  const messages = Array.from({ length: 1100 }, (_, index) => ({ key: `k${index}`, value: 'v' }));
  await topic.seed(messages);
  await (await producerFor(t, broker)).send({ topic: 'keyed', messages });
  const shown = await topic.waitForMessages(2200, PATIENT);
  t.equal(shown.length, 2200);
  t.equal(new Set(shown.map(({ key, partition }) => `${key} ${partition}`)).size, 1100);
});

t.test("a queue's seeds reach amqplib, and looking consumes nothing", async (t) => {
  const broker = await brokerFor(t);
  const { channel } = await amqpFor(t, broker);
  const jobs = broker.queue('jobs');
  await jobs.create();
  const headers = { attempt: 2, nested: { raw: BINARY, list: [true, 'a'] } };
  await jobs.seed([{ json: { id: 1 }, headers, properties: { correlationId: 'c1' } }, BINARY]);
  const [first, second] = await jobs.messages();
  t.strictSame([first.json, first.headers, second.value], [{ id: 1 }, headers, BINARY]);
  t.same(first.properties, { contentType: 'application/json', deliveryMode: 2, correlationId: 'c1' });

  const got = await channel.get('jobs');
  t.match(got, { fields: { redelivered: false, routingKey: 'jobs' }, properties: { correlationId: 'c1' } });
  t.same(got.properties.headers, headers);
  t.same(
    (await jobs.messages()).map(({ isHeld }) => isHeld),
    [true, false],
  );

  await channel.bindQueue('jobs', 'amq.topic', 'eu.*');
  await broker.exchange('amq.topic').seed([{ routingKey: 'eu.de', value: 'routed' }]);
  t.match((await jobs.messages())[2], { exchange: 'amq.topic', routingKey: 'eu.de', text: 'routed' });
  await t.rejects(broker.exchange('amq.topic').seed([{ routingKey: 'us.ny', value: '' }]), /no queue is bound.*us\.ny/);
});

t.test('mistakes are refused with their remedy', async (t) => {
  const broker = await brokerFor(t);
  await broker.queue('emails').create();
  await broker.topic('orders').create();
  const cases = [
    [() => broker.topic('orders').seed([{ id: 1 }]), 'invalid', /messages\[0\]: there is no field "id".*\{ json: /],
    [() => broker.topic('orders').seed([{ key: 'k' }]), 'invalid', /either value or json/],
    [() => broker.topic('orders').seed('one'), 'invalid', /expected array/],
    [() => broker.topic('orders').seed([{ value: '', partition: 1 }]), 'not_found', /no partition 1/],
    [() => broker.topic('orders').create(), 'exists', /orders/],
    [() => broker.topic('a').create({ partition: 2 }), 'invalid', /the nearest is "partitions"/],
    [() => broker.topic('a').create({ config: { 'retention.mss': 1 } }), 'invalid', /the nearest is "retention.ms"/],
    [() => broker.topic('no spaces').seed(['']), 'invalid', /name/],
    [() => broker.topic('order').messages(), 'not_found', /the nearest is "orders"/],
    [() => broker.queue('email').seed(['']), 'not_found', /the nearest is "emails"/],
    [() => broker.queue('emails').seed([{ value: '', properties: { colour: 1 } }]), 'invalid', /colour/],
    [() => broker.topic('orders').waitForMessages(0), 'invalid', /count/],
    [() => broker.clock.advance('soon'), 'invalid', /by: must be/],
    [() => broker.clock.advance(-1), 'invalid', /by: must be/],
  ];
  for (const [call, code, message] of cases) await t.rejects(call(), { name: 'TestBrokerError', code, message });
});

t.test('no wait passes for want of anything to wait for', async (t) => {
  const broker = await brokerFor(t);
  const timedOut = (message) => ({ code: 'timeout', message });
  const group = broker.group('g');
  await t.rejects(broker.queue('q').waitUntilDrained(BRIEF), timedOut(/to be drained:\n {2}- there is no queue "q"/));
  await t.rejects(broker.topic('t').waitForMessages(1, BRIEF), timedOut(/there is no topic "t"/));
  await t.rejects(group.waitUntilFetching(BRIEF), timedOut(/there is no group "g"/));
  await t.rejects(group.waitUntilCaughtUp(BRIEF), timedOut(/there is no group "g"/));

  await broker.topic('t').create({ partitions: 2 });
  const fetching = group.waitUntilFetching(PATIENT);
  const seen = await consumerFor(t, broker, 'g', { topic: 't' }, { autoCommit: false });
  await fetching;
  await t.rejects(group.waitUntilCaughtUp(BRIEF), timedOut(/nothing has been written/));
  await broker.topic('t').seed([{ value: 'after', partition: 1 }]);
  await eventually(() => seen.values.length === 1, 'the record, although the consumer started at the end');
  await t.rejects(group.waitUntilCaughtUp(BRIEF), timedOut(/t\[1\] is 1 message behind \(nothing committed, end 1\)/));
});

t.test('a queue is drained only once its deliveries are acknowledged', async (t) => {
  const broker = await brokerFor(t);
  const { channel, send } = await amqpFor(t, broker);
  const queue = broker.queue('q');
  const arrived = queue.waitForMessages(2, PATIENT);
  await channel.assertQueue('q');
  await Promise.all([send('q', 'a'), send('q', 'b')]);
  t.same(textsOf(await arrived), ['a', 'b']);
  await channel.get('q');
  await t.rejects(queue.waitUntilDrained(BRIEF), /1 ready and 1 unacknowledged, and 0 consumers/);
  await channel.get('q');
  await t.rejects(queue.waitUntilDrained(BRIEF), /0 ready and 2 unacknowledged/);
  channel.ackAll();
  await t.resolves(queue.waitUntilDrained(PATIENT));
});

t.test('only committed records have arrived', async (t) => {
  const broker = await brokerFor(t);
  const topic = broker.topic('t');
  await topic.create();
  const producer = await producerFor(t, broker, { transactionalId: 'x', idempotent: true });
  const aborted = await producer.transaction();
  await aborted.send({ topic: 't', messages: [{ value: 'aborted' }] });
  await aborted.abort();
  const open = await producer.transaction();
  await open.send({ topic: 't', messages: [{ value: 'kept' }] });
  await t.rejects(topic.waitForMessages(1, BRIEF), /it has 0\n.*partition 0 has an open transaction/);
  await open.commit();
  t.same(textsOf(await topic.waitForMessages(1, PATIENT)), ['kept']);
});
