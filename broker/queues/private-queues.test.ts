import fc from 'fast-check';
import t from 'tap';
import { batchOf, failing, StorageRig } from '../../storage/test-support/storage-rig.ts';
import { singleNodeOwnership } from '../ownership.ts';
import { subscribed } from '../test-support/subscribed-queue.ts';
import { PrivateQueueRegistry } from './private-queue-registry.ts';
import { RECLAIM_INTERVAL_MS, RECLAIM_RETRY_MS } from './space-reclaimer.ts';

const DURABLE = { id: 'durable', durable: true, ownershipKey: 'host' };
const TRANSIENT = { id: 'transient', durable: false, ownershipKey: 'host' };

async function openQueue(rig, opening, identity = DURABLE) {
  const queues = new PrivateQueueRegistry(await opening, singleNodeOwnership('cluster', 4), rig.clock, rig.logger);
  return { queues, ...subscribed(await queues.open(identity)) };
}

function consume(subscription, credit = Number.POSITIVE_INFINITY) {
  const consumer = {
    credit,
    seen: [],
    hasCredit: () => consumer.credit > 0,
    deliver: ({ record, earlierDeliveries: earlier }) => {
      consumer.credit--;
      consumer.seen.push({ offset: record.offset, value: `${record.value}`.trim(), earlier });
    },
    fail: (error) => (consumer.failure = error),
  };
  subscription.addConsumer(consumer);
  return consumer;
}

async function fill(queue, count, bytes = 0) {
  for (let first = 0; first < count; first += 10) {
    await queue.append(batchOf(Array.from({ length: 10 }, (_, step) => `${first + step}`.padEnd(bytes))));
  }
}

async function letReclaim(rig) {
  for (let tick = 0; tick < 4; tick++) {
    await rig.settle();
    rig.clock.advance(RECLAIM_INTERVAL_MS);
  }
  await rig.settle();
}

const offsetsOf = ({ seen }) => seen.map(({ offset }) => offset);

t.test(
  'a queue agrees with a simple model through takes, acks, releases, purges, reclaiming and restarts',
  async (t) => {
    const kinds = ['append', 'append', 'take', 'take', 'take', 'ack', 'ack', 'release', 'purge', 'reclaim', 'restart'];
    const steps = fc.array(fc.tuple(fc.constantFrom(...kinds), fc.nat(11)), { minLength: 20, maxLength: 50 });
    const property = fc.asyncProperty(steps, fc.constantFrom(0, 1 << 20), async (steps, cacheBytes) => {
      const rig = new StorageRig({ cacheBytes });
      let queue = await openQueue(rig, rig.open());
      const deliveries = [];
      let ready = [];
      let held = [];
      for (const [kind, number] of steps) {
        const { subscription } = queue;
        if (kind === 'append') {
          const offsets = Array.from({ length: number + 1 }, () => deliveries.push(0) - 1);
          await queue.append(batchOf(offsets.map((offset) => `${offset}`.padEnd(12_000))));
          ready.push(...offsets);
        } else if (kind === 'take') {
          for (let left = number; left >= 0; left--) {
            const taken = await subscription.take();
            const offset = ready.shift();
            if (taken?.record.offset !== offset) return false;
            if (!taken) break;
            if (Number(`${taken.record.value}`) !== offset || taken.earlierDeliveries !== deliveries[offset]++)
              return false;
            held.push(offset);
          }
        } else if (kind === 'ack') for (const offset of held.splice(number % 2)) subscription.acknowledge(offset);
        else if (kind === 'release') {
          for (const offset of held.splice(number % 3, 2)) subscription.release(ready[ready.push(offset) - 1]);
        } else if (kind === 'purge') {
          if ((await subscription.purge()) !== ready.splice(0).length) return false;
        } else if (kind === 'reclaim') await letReclaim(rig);
        else {
          await queue.queues.close();
          queue = await openQueue(rig, rig.restart());
          [ready, held] = [[...ready, ...held], []];
        }
        ready.sort((a, b) => a - b);
        const { readyCount, unacknowledgedCount } = queue.subscription;
        if (readyCount !== ready.length || unacknowledgedCount !== held.length) return false;
      }
      return rig.logger.lines.length === 0;
    });
    await t.resolves(fc.assert(property, { seed: 1, numRuns: 80 }));
  },
);

t.test('consumers take turns, each within its credit', async (t) => {
  const rig = new StorageRig();
  const queue = await openQueue(rig, rig.open());
  await fill(queue, 10);
  const [first, second] = [consume(queue.subscription, 2), consume(queue.subscription, 5)];
  await rig.settle();
  t.same(
    [offsetsOf(first), offsetsOf(second)],
    [
      [0, 2],
      [1, 3, 4, 5, 6],
    ],
  );
  queue.subscription.release(3);
  first.credit = 2;
  await rig.settle();
  t.same(first.seen.slice(2), [
    { offset: 3, value: '3', earlier: 1 },
    { offset: 7, value: '7', earlier: 0 },
  ]);
});

t.test('one stuck message pins no other, before or after a power cut', async (t) => {
  const rig = new StorageRig();
  let queue = await openQueue(rig, rig.open());
  await fill(queue, 4000, 10_000);
  const consumer = consume(queue.subscription);
  await rig.settle();
  for (const offset of offsetsOf(consumer)) if (offset !== 15) queue.subscription.acknowledge(offset);
  await letReclaim(rig);
  t.ok(rig.ledgers.sizeBytes < 15_000, `${rig.ledgers.sizeBytes} bytes are left of 40 MB`);
  t.equal(rig.clock.pendingTimers, 0, 'an idle queue has no timer');

  queue = await openQueue(rig, rig.cutPower());
  t.equal(queue.subscription.readyCount, 1);
  const after = consume(queue.subscription);
  await rig.settle();
  t.same(after.seen, [{ offset: 15, value: '15', earlier: 1 }]);
});

t.test('a transient queue uses the store only past its memory, and leaves nothing behind', async (t) => {
  const rig = new StorageRig({ cacheBytes: 0, transientBytes: 500_000 });
  const queue = await openQueue(rig, rig.open(), TRANSIENT);
  let operations = 0;
  rig.before = () => void operations++;
  await fill(queue, 400, 1000);
  t.equal(operations, 0);

  await fill(queue, 3000, 1000);
  t.ok(rig.ledgers.sizeBytes > 2_800_000);
  const consumer = consume(queue.subscription);
  await rig.settle();
  t.equal(consumer.seen.length, 3400);
  t.same(
    consumer.seen.filter(({ offset, value }) => Number(value) !== (offset < 400 ? offset : offset - 400)),
    [],
  );

  await rig.open();
  await rig.settle();
  t.equal(rig.ledgers.sizeBytes, 0, 'the next start deletes what was spilled');
});

t.test('a transient queue that cannot spill refuses messages, and keeps those that it took', async (t) => {
  const rig = new StorageRig({ transientBytes: 50_000 });
  const queue = await openQueue(rig, rig.open(), TRANSIENT);
  rig.before = failing('append');
  await t.rejects(fill(queue, 1000, 1000), { code: 'FULL' });
  const kept = queue.subscription.readyCount;
  t.ok(kept >= 50 && kept <= 70, `${kept} messages`);
  rig.before = () => {};
  await fill(queue, 10).catch(() => rig.settle());
  await t.resolves(fill(queue, 1000, 1000), 'and takes more once the disk does');
});

t.test('consumers are told when the log cannot be read', async (t) => {
  const rig = new StorageRig({ cacheBytes: 0 });
  const queue = await openQueue(rig, rig.open());
  await fill(queue, 10);
  rig.before = failing('read');
  const consumer = consume(queue.subscription);
  await rig.settle();
  t.match(consumer.failure, { code: 'WRITE_FAILED' });
  await t.rejects(queue.subscription.take());
  rig.before = () => {};
  t.match(await queue.subscription.take(), { record: { offset: 0 }, earlierDeliveries: 0 });
});

t.test('deleting queues frees their space and commits what goes with it', async (t) => {
  const rig = new StorageRig({ transientBytes: 1000 });
  const { queues, ...durable } = await openQueue(rig, rig.open());
  await fill(durable, 100, 1000);
  await fill(await queues.open(TRANSIENT), 100, 1000);
  await queues.delete([DURABLE, TRANSIENT], [{ type: 'put', key: 'note', value: Buffer.from('gone') }]);
  t.equal(await durable.subscription.take(), undefined);
  await rig.settle();
  t.same([rig.ledgers.sizeBytes, `${(await rig.metadata.get('note')).value}`], [0, 'gone']);
});

t.test('space that could not be reclaimed comes back later, with no further acknowledgement', async (t) => {
  const rig = new StorageRig();
  const queue = await openQueue(rig, rig.open());
  await fill(queue, 100, 10_000);
  await queue.subscription.purge();
  rig.before = failing('commit');
  await letReclaim(rig);
  t.ok(rig.ledgers.sizeBytes > 1_000_000);
  rig.before = () => {};
  rig.clock.advance(RECLAIM_RETRY_MS);
  await letReclaim(rig);
  t.ok(rig.ledgers.sizeBytes < 1000, `${rig.ledgers.sizeBytes} bytes are left`);
  t.equal(rig.clock.pendingTimers, 0);
});
