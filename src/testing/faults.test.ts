import { once } from 'node:events';
import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { amqpFor, BRIEF, brokerFor, consumerFor, PATIENT, producerFor, textsOf } from './test-support/clients.ts';

const record = (topic, value) => ({ topic, messages: [{ value }] });

t.test('a fault fires as often as asked, and only for its topic', async (t) => {
  const broker = await brokerFor(t);
  const producer = await producerFor(t, broker);
  const error = { effect: 'error', request: 'Produce', topic: 'a', code: 'TOPIC_AUTHORIZATION_FAILED' };
  const twice = await broker.fault({ ...error, times: 2 });
  await producer.send(record('b', 'other'));
  await t.rejects(twice.waitUntilFired(1, BRIEF), /it has fired 0 times\n.*Produce named the topics \["b"\]/);
  await t.rejects(twice.waitUntilFired(3), /set to fire only 2 times/);
  for (const value of ['1', '2']) await t.rejects(producer.send(record('a', value)), /Not authorized/);
  await producer.send(record('a', '3'));
  t.equal(await twice.fired(), 2);

  const always = await broker.fault({ ...error, times: 'always' });
  for (const value of ['4', '5', '6']) await t.rejects(producer.send(record('a', value)));
  await always.clear();
  await producer.send(record('a', '7'));
  t.equal(await always.fired(), 3);
  t.same(textsOf(await broker.topic('a').messages()), ['3', '7']);
});

t.test('a dropped reply makes a plain producer write twice, and a disconnect does not', async (t) => {
  const broker = await brokerFor(t);
  const producer = await producerFor(t, broker);
  for (const effect of ['drop-reply', 'disconnect']) {
    const fault = await broker.fault({ effect, request: 'Produce' });
    await producer.send(record('t', effect));
    t.equal(await fault.fired(), 1);
  }
  t.same(textsOf(await broker.topic('t').messages()), ['drop-reply', 'drop-reply', 'disconnect']);
});

t.test('once a dropped reply has been waited for, what its request stored can be seen', async (t) => {
  const broker = await brokerFor(t, { dataDir: t.testdir() });
  await broker.topic('t').create();
  const producer = await producerFor(t, broker, { retry: { retries: 0 } });
  const fault = await broker.fault({ effect: 'drop-reply', request: 'Produce' });
  const failed = t.rejects(producer.send(record('t', 'stored')));
  await fault.waitUntilFired(1, PATIENT);
  t.same(textsOf(await broker.topic('t').messages()), ['stored']);
  await failed;
});

t.test('a delay lasts until it is cleared, or for its time', async (t) => {
  const broker = await brokerFor(t);
  const producer = await producerFor(t, broker);
  const held = await broker.fault({ effect: 'delay', request: 'Produce' });
  const sent = producer.send(record('t', 'held'));
  await held.waitUntilFired(1, PATIENT);
  await broker.clock.advance('1h');
  await t.rejects(broker.topic('t').waitForMessages(1, BRIEF), /it has 0/);
  await held.clear();
  await sent;

  const timed = await broker.fault({ effect: 'delay', request: 'Produce', for: '10ms' });
  await producer.send(record('t', 'timed'));
  t.equal(await timed.fired(), 1);
});

t.test('AMQP publishers meet a nack, a block and an error', async (t) => {
  const broker = await brokerFor(t);
  const { connection, channel, send } = await amqpFor(t, broker);
  await Promise.all([channel.assertQueue('q'), channel.assertQueue('other')]);
  await broker.fault({ effect: 'nack', queue: 'q' });
  await send('other', 'spared');
  await t.rejects(send('q', 'nacked'), /nacked/);

  const block = await broker.fault({ effect: 'block' });
  const [blocked, unblocked] = [once(connection, 'blocked'), once(connection, 'unblocked')];
  const sent = send('q', 'blocked');
  t.same(await blocked, ['blocked by a test']);
  t.same(await broker.queue('q').messages(), []);
  await block.clear();
  await Promise.all([sent, unblocked]);
  t.same(textsOf(await broker.queue('q').messages()), ['blocked']);

  await broker.fault({ effect: 'error', request: 'queue.declare', code: 'ACCESS_REFUSED' });
  await t.rejects(channel.assertQueue('q'), { code: 403 });
});

t.test('a group rebalances now, or at a request', async (t) => {
  const broker = await brokerFor(t);
  await broker.topic('t').create();
  const group = broker.group('g');
  await t.rejects(group.rebalance(), { code: 'not_found' });
  const seen = await consumerFor(t, broker, 'g', { topic: 't', fromBeginning: true });
  await group.rebalance();
  await group.waitUntilFetching(PATIENT);
  t.equal(seen.joins, 2);
  await broker.fault({ effect: 'rebalance', request: 'OffsetCommit', group: 'g' });
  await broker.topic('t').seed(['one']);
  t.ok(await eventually(() => seen.joins === 3, 'another join'));
});

t.test('a fault that could never fire is refused', async (t) => {
  const broker = await brokerFor(t);
  await broker.fault({ effect: 'disconnect', request: 'Fetch', times: 'always' });
  const cases = [
    [{ effect: 'disconnect', request: 'Prodcue' }, /the nearest is "Produce"/],
    [{ effect: 'disconnect', request: 'basicPublish' }, /the nearest is "basic.publish"/],
    [{ effect: 'disconnect', request: 'Produce', queue: 'q' }, /Produce names no queue/],
    [{ effect: 'disconnect', request: 'Heartbeat', topic: 't' }, /Heartbeat names no topic/],
    [{ effect: 'disconnect', queue: 'q', group: 'g' }, /no type of request fits/],
    [{ effect: 'nack', request: 'Produce' }, /could never fire/],
    [{ effect: 'rebalance', request: 'Produce' }, /no group that could rebalance/],
    [{ effect: 'error', request: 'Produce', code: 'NO_SUCH_CODE' }, /could never fire.*NO_SUCH_CODE/],
    [{ effect: 'error', request: 'Produce' }, /needs a code/],
    [{ effect: 'nack', code: 1 }, /only the effect error/],
    [{ effect: 'nack', for: 1 }, /only the effects delay and block/],
    [{ effect: 'nack', times: 0 }, /times: /],
    [{ effect: 'nack', queues: 'q' }, /the nearest is "queue"/],
    [{ effect: 'explode' }, /effect: /],
    [{ effect: 'delay', request: 'Fetch', topic: 't' }, /fault 1 always takes those requests/],
  ];
  for (const [spec, message] of cases)
    await t.rejects(broker.fault(spec), { code: 'invalid', message }, JSON.stringify(spec));
});

t.test('a stop is not held up by a request that a fault holds', async (t) => {
  const broker = await brokerFor(t);
  const { channel, closed } = await amqpFor(t, broker);
  const held = await broker.fault({ effect: 'delay', request: 'queue.declare' });
  channel.assertQueue('q').catch(() => {});
  await held.waitUntilFired(1, PATIENT);
  const waiting = t.rejects(broker.topic('t').waitForMessages(1, PATIENT), { code: 'stopped' });
  await broker.stop();
  await Promise.all([closed, waiting]);
  await t.rejects(broker.reset(), { code: 'stopped' });
});
