import t from 'tap';
import { outcomeOf, RawClient } from '../../../compat-tests/native/test-support/raw-client.ts';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { Client, codecs } from '../../../src/client/index.ts';
import { parseSettings, SETTINGS } from '../../../src/config/settings.ts';
import { ProtocolListener } from '../../../src/network/protocol-listener.ts';
import { openCore } from '../../../src/startup/open-core.ts';
import { deferred } from '../../../storage/deferred.ts';
import { Teardown } from '../../../storage/teardown.ts';
import { recordingLogger } from '../../../storage/test-support/recording-logger.ts';
import { nativeProtocol } from '../index.ts';

const codec = codecs.text;

/** `once` sets a fault for the next command of a type. */
async function intercepted(t) {
  const [teardown, logger, seen, faults] = [new Teardown(), recordingLogger(), [], new Map()];
  const interceptor = (request) => {
    seen.push(request);
    const fault = faults.get(request.type);
    faults.delete(request.type);
    return fault;
  };
  const view = { ...(await openCore(parseSettings(SETTINGS, {}), logger, teardown)).view, interceptor };
  const native = nativeProtocol({ autoCreateTopics: true });
  const running = await native.start(view);
  const handler = { ...native, start: async () => running };
  const listener = new ProtocolListener(handler, { host: '127.0.0.1', port: 0, maxConnections: 100, logger });
  teardown.add(() => listener.stop());
  await listener.bind();
  await listener.start(view);
  const url = `pulsar://127.0.0.1:${listener.port}`;
  const client = new Client(url);
  t.teardown(() => client.close().finally(() => teardown.run()));
  const stored = async (topic) => {
    const reader = await client.createReader({ topic, codec });
    const values = [];
    while (await reader.hasNext()) values.push((await reader.receive()).value);
    await reader.close();
    return values;
  };
  const once = (type, fault) => faults.set(type, fault);
  return { view, url, client, seen, once, stored, controls: await running.testControls(), stop: () => teardown.run() };
}

t.test('the client sends again, and each message is stored once', async (t) => {
  const { client, once, stored, seen } = await intercepted(t);
  const outcome = async (topic, fault) => {
    const producer = await client.createProducer({ topic, codec });
    once('Send', fault);
    await producer.send('x');
    await producer.close();
    return [seen.filter(({ type, topics }) => type === 'Send' && topics[0] === topic).length, await stored(topic)];
  };
  t.strictSame(await outcome('a', { kind: 'error', code: 'PERSISTENCE_ERROR' }), [2, ['x']]);
  t.strictSame(await outcome('b', { kind: 'disconnect' }), [2, ['x']]);
  t.strictSame(await outcome('c', { kind: 'drop-reply' }), [2, ['x']]);
  await t.rejects(outcome('d', { kind: 'error', code: 22 }), /a test asked/);
  t.strictSame(await stored('d'), []);
});

t.test('a dropped reply comes after the store, and in place of the receipt', async (t) => {
  const { url, once, stored } = await intercepted(t);
  const raw = await RawClient.connect(t, url);
  await raw.produce('x');
  once('Send', { kind: 'drop-reply' });
  raw.send(0, 'a');
  raw.send(1, 'b');
  await t.rejects(raw.next());
  t.strictSame(await stored('x'), ['a']);
});

t.test('nothing overtakes a SEND that is delayed or has failed', async (t) => {
  const { url, once, stored, seen } = await intercepted(t);
  const raw = await RawClient.connect(t, url);
  await raw.produce('x');
  const delay = deferred<void>();
  once('Send', { kind: 'delay', until: delay.promise });
  raw.send(0, 'a');
  raw.send(1, 'b');
  await eventually(() => seen.some(({ type }) => type === 'Send'), 'the command');
  t.strictSame(await stored('x'), []);
  delay.resolve();
  t.match([await raw.next(), await raw.next()], [{ type: 'sendReceipt' }, { type: 'sendReceipt' }]);
  once('Send', { kind: 'error', code: 'PersistenceError' });
  raw.send(2, 'c');
  raw.send(3, 'd');
  t.match([await raw.next(), await raw.next()], [{ type: 'sendError', error: 2 }, { type: 'closeProducer' }]);
  t.strictSame(await stored('x'), ['a', 'b']);
});

t.test("a consumer's commands name its topic and subscription, and a refused ACK acknowledges nothing", async (t) => {
  const { view, url, client, once, seen, controls } = await intercepted(t);
  const topic = await view.topics.create({ name: 'wide', partitionCount: 2 });
  const options = { topic: 'wide', subscription: 's', codec };
  once('Subscribe', { kind: 'error', code: 'AuthorizationError' });
  await t.rejects(client.subscribe(options), /a test asked/);
  const consumer = await client.subscribe(options);
  await (await client.createProducer({ topic: 'wide', codec })).send('x');
  once('Ack', { kind: 'error', code: 'NotAllowedError' });
  await consumer.ack(await consumer.receive()).catch(() => false);
  await eventually(() => seen.some(({ type }) => type === 'Ack'), 'the ACK');
  t.has(
    seen.find(({ type }) => type === 'Ack'),
    { protocol: 'native', topics: ['wide'], group: 's' },
  );
  await consumer.close();
  const next = await client.subscribe(options);
  t.equal((await next.receive()).value, 'x');
  await next.close();
  t.hasStrict(view.operations.trafficOf('native'), { messagesIn: 1, messagesOut: 2 });

  const raw = await RawClient.connect(t, url);
  once('Lookup', { kind: 'error', code: 'TooManyRequests' });
  t.match(await raw.ask({ type: 'lookup', topic: 'wide', requestId: 1n }), { type: 'lookupResponse', error: 14 });
  once('Producer', { kind: 'error', code: 'ProducerBusy' });
  t.match(outcomeOf(await raw.produce('wide-partition-0')), /^ProducerBusy/);

  await controls.reset();
  t.strictSame(view.subscriptions.list(topic, 0), []);
});

t.test('a delay that never ends does not hold up a stop', async (t) => {
  const { url, once, seen, stop } = await intercepted(t);
  const raw = await RawClient.connect(t, url);
  once('Ping', { kind: 'delay', until: new Promise(() => {}) });
  raw.write({ type: 'ping' });
  await eventually(() => seen.some(({ type }) => type === 'Ping'), 'the command');
  await stop();
  await t.rejects(raw.next());
});

t.test('a fault that cannot be played is refused with the reason', async (t) => {
  const { controls } = await intercepted(t);
  t.equal(controls.refusalOf('Send', { kind: 'error', code: 0 }), undefined);
  t.match(controls.refusalOf('Send', { kind: 'error', code: 'Nope' }), /ServiceNotReady/);
  t.match(controls.refusalOf('Flow', { kind: 'error', code: 0 }), /no answer/);
  t.match(controls.refusalOf('Send', { kind: 'block' }), /AMQP/);
  t.match(controls.refusalOf('Produce', { kind: 'delay' }), /no request/);
});
