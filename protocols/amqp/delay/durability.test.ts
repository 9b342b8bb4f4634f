import { deepStrictEqual } from 'node:assert';
import t, { type Test } from 'tap';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import { until } from '../test-support/harness.ts';
import { binding, declareExchange, declareQueue, drain, HostsRig, publish } from '../test-support/hosts-rig.ts';
import { QueueRig } from '../test-support/queue-rig.ts';
import { textField } from '../wire/field-value.ts';

const BUCKETS = metadataKey('amqp', 'delays', '/');
const DAY_MS = 86_400_000;

async function setUp(t: Test, flags = {}) {
  const rig = await HostsRig.start(t);
  const declare = () => declareExchange(rig.host, 'later', 'x-delayed-message', { 'x-delayed-type': 'fanout' }, flags);
  await declare();
  await declareQueue(rig.host, 'q');
  await rig.host.bind(binding('later', 'q'));
  return {
    rig,
    declare,
    send: (text: string, delayMs: number) => publish(rig.host, 'later', text, { 'x-delay': String(delayMs) }),
    waiting: () => rig.host.exchange('later').delayedCount(),
    async advance(ms: number) {
      const { index } = rig.host.exchange('later').delay;
      await index.settled();
      rig.store.clock.advance(ms);
      await index.settled();
    },
  };
}

t.test('a confirmed message waits through a power cut, and goes to the queues bound by then', async (t) => {
  const { rig, send, waiting, advance } = await setUp(t);
  await rig.cutPowerAfter(Number.POSITIVE_INFINITY, () => send('m', 90 * DAY_MS));
  await declareQueue(rig.host, 'newer');
  await rig.host.bind(binding('later', 'newer'));
  await advance(90 * DAY_MS - 1);
  t.strictSame([await waiting(), await drain(rig.host, 'q')], [1, []]);
  await advance(1);
  t.strictSame([await waiting(), await drain(rig.host, 'q'), await drain(rig.host, 'newer')], [0, ['m'], ['m']]);
});

t.test('a power cut at any point of a release loses nothing', async (t) => {
  let cuts = 0;
  for (let wasCut = true; wasCut; cuts++) {
    const { rig, send, advance } = await setUp(t);
    await send('m', 100);
    wasCut = await rig.cutPowerAfter(cuts, () => advance(2000));
    await advance(10_000);
    deepStrictEqual([...new Set(await drain(rig.host, 'q'))], ['m']);
  }
  t.ok(cuts > 3, `${cuts} cuts`);
});

t.test('a message that cannot be stored is refused, and one that its queue cannot store is tried again', async (t) => {
  const { rig, send, waiting, advance } = await setUp(t);
  rig.store.before = () => Promise.reject(new Error('no room'));
  t.match(await send('refused', 100), [{ message: /no room/ }]);
  rig.store.before = () => undefined;
  await send('kept', 100);
  const queue = rig.host.queue('q');
  queue.accept = ({ publisher, sequence, bytes }) =>
    publisher.onStored({ publisher, firstSequence: sequence, count: 1, bytes }, new Error('broken'));
  await advance(100);
  t.equal(await waiting(), 1);
  Reflect.deleteProperty(queue, 'accept');
  await advance(30_000);
  t.strictSame(await drain(rig.host, 'q'), ['kept']);
});

t.test('waiting messages go with their exchange, even if a power cut comes between', async (t) => {
  for (const operations of [1, Number.POSITIVE_INFINITY]) {
    const { rig, declare, send, waiting } = await setUp(t);
    await send('m', DAY_MS);
    const erased = () => until(async () => (await rig.keys(BUCKETS)).length === 0);
    await rig.cutPowerAfter(operations, () => rig.host.deleteExchange('later', false).then(() => rig.host.stop()));
    t.equal(rig.host.findExchange('later'), undefined);
    await declare();
    await erased();
    t.equal(await waiting(), 0);
  }
});

t.test('a transient exchange delays messages without storing a key', async (t) => {
  const { rig, send, advance } = await setUp(t, { durable: false });
  await send('m', DAY_MS);
  t.strictSame(await rig.keys(BUCKETS), []);
  await advance(DAY_MS);
  t.strictSame(await drain(rig.host, 'q'), ['m']);
});

for (const step of ['dead-lettered', 'moved to a narrower bucket']) {
  t.test(`in os mode, a power cut loses no message that was just ${step}`, async (t) => {
    const rig = await new QueueRig({ durability: 'os' }).start();
    const advance = async (ms: number) => {
      const { index } = rig.host.exchange('later').delay;
      await index.settled();
      await rig.advance(ms);
      await index.settled();
    };
    await declareExchange(rig.host, 'later', 'x-delayed-message', { 'x-delayed-type': 'fanout' });
    await rig.declare('source', { 'x-dead-letter-exchange': 'later' });
    await rig.declare('q');
    await rig.host.bind(binding('later', 'q'));
    await rig.publish('source', ['m'], { headers: new Map([['x-delay', textField(String(DAY_MS))]]) });
    for (const { receipt } of await rig.takeAll('source')) receipt.settle('rejected');
    await rig.settle();
    await advance(step === 'dead-lettered' ? 0 : DAY_MS - 1);
    // The worst that a disk could keep: the acknowledgements, and nothing else unasked.
    await (await rig.store.storage.stateLog('cursors', 0)).sync();
    await rig.cutPower();
    await advance(DAY_MS);
    t.strictSame([await rig.bodies('source'), await rig.bodies('q')], [[], ['m']]);
  });
}
