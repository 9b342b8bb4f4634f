import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { Client, codecs } from '../client/index.ts';
import { amqpFor, BRIEF, brokerFor, consumerFor, PATIENT, producerFor, textsOf } from './test-support/clients.ts';

t.test('a reset leaves nothing, even after a restart', async (t) => {
  const broker = await brokerFor(t, { amqpVirtualHosts: ['shop'] });
  const queues = [broker.queue('q'), broker.queue('q', { virtualHost: 'shop' })];
  const topics = [broker.topic('t'), broker.topic('t', { namespace: 'amqp/shop' })];
  await Promise.all(queues.map((queue) => queue.create({ arguments: { 'x-topic': 't' } })));
  await Promise.all(topics.map((topic) => topic.seed(['old'])));
  await t.test('a group commits', async (t) => {
    await consumerFor(t, broker, 'g', { topic: 't', fromBeginning: true });
    await broker.group('g').waitUntilCaughtUp(PATIENT);
  });
  const fault = await broker.fault({ effect: 'disconnect', times: 'always' });
  await broker.clock.advance('1d');

  await broker.reset();
  t.ok((await broker.clock.now()) <= Date.now());
  await t.rejects(fault.fired(), /a reset has removed fault 1/);
  await t.resolves(fault.clear());
  await t.resolves(amqpFor(t, broker));
  for (const when of ['at once', 'after a restart']) {
    for (const each of [...queues, ...topics]) await t.rejects(each.messages(), { code: 'not_found' }, when);
    await t.rejects(broker.group('g').waitUntilCaughtUp(BRIEF), /there is no group/, when);
    await broker.restart();
  }
  await t.resolves(queues[1].create(), 'a virtual host of the settings stays');
});

t.test('clients stay connected and go on', async (t) => {
  const broker = await brokerFor(t);
  const { channel, send } = await amqpFor(t, broker);
  const producer = await producerFor(t, broker, { idempotent: true });
  await channel.assertQueue('q');
  const delivered = [];
  await channel.consume('q', (message) => delivered.push(message));
  await producer.send({ topic: 't', messages: [{ value: 'old' }] });

  await broker.reset();
  await eventually(() => delivered.length > 0, 'the cancellation');
  t.same(delivered, [null]);
  await channel.assertQueue('q');
  await send('q', 'new');
  await producer.send({ topic: 't', messages: [{ value: 'new' }] });
  t.same(textsOf([...(await broker.queue('q').messages()), ...(await broker.topic('t').messages())]), ['new', 'new']);
});

t.test('native clients meet faults, and attach again after a reset', async (t) => {
  const broker = await brokerFor(t);
  const client = new Client(broker.endpoints.native);
  t.teardown(() => client.close());
  const options = { topic: 't', codec: codecs.text };
  const producer = await client.createProducer(options);
  const fault = await broker.fault({ effect: 'disconnect', request: 'Send', topic: 't' });
  await producer.send('old');
  t.equal(await fault.fired(), 1);
  await broker.reset();
  await producer.send('new');
  t.same(textsOf(await broker.topic('t').messages()), ['new']);
});

t.test('a request that a fault held does not land in the next test', async (t) => {
  const broker = await brokerFor(t);
  const { channel } = await amqpFor(t, broker);
  const fault = await broker.fault({ effect: 'delay', request: 'queue.declare' });
  const declared = channel.assertQueue('stale');
  await fault.waitUntilFired(1, PATIENT);
  await broker.reset();
  await declared;
  await t.rejects(broker.queue('stale').messages(), { code: 'not_found' });
});

t.test('a reset restarts a crashed broker, and touches no other', async (t) => {
  const [broker, other] = await Promise.all([brokerFor(t), brokerFor(t)]);
  await Promise.all([broker.topic('t').seed(['mine']), other.topic('t').seed(['theirs'])]);
  await other.clock.advance('1h');
  await broker.crash();
  await broker.reset();
  t.same(await broker.topic('t').seed(['fresh']), [{ partition: 0, offset: 0 }]);
  t.same(textsOf(await other.topic('t').messages()), ['theirs']);
  t.ok((await other.clock.now()) > (await broker.clock.now()) + 3_000_000);
});
