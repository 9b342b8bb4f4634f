import { deepStrictEqual } from 'node:assert';
import t, { type Test } from 'tap';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { binding, declareExchange, declareQueue, drain } from '../test-support/hosts-rig.ts';
import { FIRST_RETRY_MS, LONGEST_RETRY_MS, MAX_RECORDS_PER_TURN } from './limits.ts';
import { ForwardersRig } from './test-support/forwarders-rig.ts';

/** Runs the scenario with the power cut at each use of the store in turn, until it gets to its end. */
async function atEveryCut(t: Test, scenario: (rig: ForwardersRig, operations: number) => Promise<boolean>) {
  let cuts = 0;
  while (await scenario(await ForwardersRig.start(t), cuts)) cuts++;
  t.ok(cuts > 3, `${cuts} cuts`);
}

async function checkNothingIsLeftOver(rig: ForwardersRig): Promise<void> {
  const counts = [await rig.count('amqp/forwarder-cursors'), await rig.count('subscriptions')];
  deepStrictEqual(counts, rig.forwarder?.definition.topic === 't' ? [1, 2] : [Number(Boolean(rig.forwarder)), 0]);
}

t.test('a power cut at any point of forwarding loses nothing, though the broker does not sync by default', (t) =>
  atEveryCut(t, async (rig, operations) => {
    await rig.define({ exchange: 'missing' });
    await rig.produce(0, ['a1', 'a2']);
    await rig.produce(1, ['b1', 'b2']);
    const wasCut = await rig.cutPowerAfter(operations, async () => {
      await rig.define();
      await rig.caughtUp();
      await rig.syncCursors();
    });
    await rig.define();
    await rig.caughtUp();
    for (const queue of ['q1', 'q2']) {
      const got = await drain(rig.host, queue);
      const byPartition = (wasCut ? [...new Set(got)] : got).sort((a, b) => a.charCodeAt(0) - b.charCodeAt(0));
      deepStrictEqual(byPartition, ['a1', 'a2', 'b1', 'b2']);
    }
    return wasCut;
  }),
);

t.test('a power cut while one is defined leaves all of it, at the right place, or nothing', (t) =>
  atEveryCut(t, async (rig, operations) => {
    await rig.produce(1, ['old']);
    const wasCut = await rig.cutPowerAfter(operations, () => rig.define());
    await checkNothingIsLeftOver(rig);
    if (wasCut && !rig.forwarder) return true;
    await rig.produce(1, ['new']);
    await rig.caughtUp();
    deepStrictEqual(await drain(rig.host, 'q1'), ['new']);
    return wasCut;
  }),
);

const endings = {
  deleted: (rig: ForwardersRig) => rig.forwarders.delete(rig.host, 'f'),
  'moved to another topic': (rig: ForwardersRig) => rig.define({ topic: 'other' }),
  'deleted with its virtual host': (rig: ForwardersRig) => rig.hosts.delete('/'),
};
for (const [name, end] of Object.entries(endings)) {
  t.test(`a power cut while one is ${name} leaves no cursor behind`, (t) =>
    atEveryCut(t, async (rig, operations) => {
      await rig.define();
      await rig.caughtUp();
      const wasCut = await rig.cutPowerAfter(operations, () => end(rig));
      await checkNothingIsLeftOver(rig);
      if (!wasCut || !rig.host.findExchange('x')) deepStrictEqual(rig.forwarder?.definition.topic === 't', false);
      return wasCut;
    }),
  );
}

t.test('a queue that cannot store is tried ever more rarely, with one record, and ends up in order', async (t) => {
  const rig = await ForwardersRig.start(t);
  const { clock } = rig.store;
  const values = Array.from({ length: 2 * MAX_RECORDS_PER_TURN }, (_, index) => `${index}`);
  await rig.produce(0, values);
  const queue = rig.host.queue('q1');
  let offered = 0;
  queue.accept = ({ publisher }) => publisher.onStored({}, new Error(`broken ${++offered}`));
  await rig.define({ start: 'earliest' });
  while (!rig.forwarder.lastError) await rig.store.settle();
  t.equal(offered, MAX_RECORDS_PER_TURN);
  t.strictSame(rig.forwarder.status(), { state: 'retrying', reason: 'broken 1', backlog: values.length });
  const offeredAfter = async (ms: number) => {
    const before = offered;
    clock.advance(ms);
    await rig.store.settle();
    return offered - before;
  };
  for (let pauseMs = FIRST_RETRY_MS; pauseMs < 4 * LONGEST_RETRY_MS; pauseMs *= 2) {
    deepStrictEqual([await offeredAfter(Math.min(pauseMs, LONGEST_RETRY_MS) - 1), await offeredAfter(1)], [0, 1]);
  }
  Reflect.deleteProperty(queue, 'accept');
  clock.advance(LONGEST_RETRY_MS);
  await rig.caughtUp();
  t.strictSame([await drain(rig.host, 'q1'), await drain(rig.host, 'q2')], [values, values]);
  t.strictSame(rig.forwarder.counters, { forwarded: values.length, unroutable: 0 });
});

t.test('it waits while an alarm is raised', async (t) => {
  const rig = await ForwardersRig.start(t);
  await rig.define();
  rig.alarms.raised.add('disk');
  await rig.produce(0, ['m']);
  while (!rig.forwarder.lastError) await rig.store.settle();
  t.strictSame(rig.forwarder.status(), { state: 'waiting', reason: 'the disk alarm is raised', backlog: 1 });
  rig.alarms.raised.clear();
  rig.store.clock.advance(FIRST_RETRY_MS);
  await rig.caughtUp();
  t.strictSame(await drain(rig.host, 'q1'), ['m']);
});

t.test('a definition that cannot be stored leaves no cursor', async (t) => {
  const rig = await ForwardersRig.start(t);
  rig.store.before = async (operation) => {
    if (operation !== 'commit' || (await rig.count('subscriptions')) < 2) return;
    rig.store.before = () => undefined;
    throw new Error('no room');
  };
  await t.rejects(rig.define(), /no room/);
  await rig.store.settle();
  t.equal(rig.forwarder, undefined);
  await checkNothingIsLeftOver(rig);
});

t.test('a record that waits at a delayed exchange survives a power cut', async (t) => {
  const rig = await ForwardersRig.start(t);
  await declareExchange(rig.host, 'later', 'x-delayed-message', { 'x-delayed-type': 'fanout' });
  await rig.host.bind(binding('later', 'q1'));
  await rig.define({ exchange: 'later' });
  const headers = [{ name: 'x-delay', value: Buffer.from('100000') }];
  const log = await rig.view.topics.log(rig.view.topics.get('t'), 0);
  await log.append(buildBatch([{ timestampMs: 1, key: null, value: Buffer.from('m'), headers }]), 'fsync');
  await rig.cutPowerAfter(Number.POSITIVE_INFINITY, () => rig.caughtUp().then(() => rig.syncCursors()));
  await rig.caughtUp();
  t.equal(await rig.host.exchange('later').delayedCount(), 1);
});

t.test('loops that are cut are counted in the log, ever less often', async (t) => {
  const rig = await ForwardersRig.start(t);
  await declareQueue(rig.host, 'joined');
  await rig.host.policies.put({ name: 'join', pattern: '^joined$', definition: { topic: 't' } });
  await rig.host.bind(binding('x', 'joined'));
  await rig.define();
  await rig.produce(0, Array(12).fill('m'));
  await rig.caughtUp();
  const lines = rig.store.logger.lines.filter(({ message }) => message.includes('to cut a loop'));
  t.match(lines, { length: 2, 0: { fields: { topic: 't', count: 1 } }, 1: { fields: { queue: 'joined', count: 10 } } });
});
