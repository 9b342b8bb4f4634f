import fc from 'fast-check';
import t from 'tap';
import { RECLAIM_INTERVAL_MS } from '../../../broker/queues/space-reclaimer.ts';
import { failing } from '../../../storage/test-support/storage-rig.ts';
import { QueueRig } from '../test-support/queue-rig.ts';

const sum = (sizes) => sizes.reduce((total, size) => total + size, 0);

t.test('sizes stay exact through outcomes, purges, failed writes, reclaiming and restarts', async (t) => {
  const kinds = [
    'publish',
    'publish',
    'take',
    'take',
    'ack',
    'requeue',
    'purge',
    'fail',
    'reclaim',
    'restart',
    'check',
  ];
  const steps = fc.array(fc.tuple(fc.constantFrom(...kinds), fc.nat(11)), { minLength: 15, maxLength: 40 });
  const types = fc.constantFrom({}, { 'x-max-priority': 2 }, { 'x-queue-type': 'quorum', 'x-delivery-limit': -1 });
  const property = fc.asyncProperty(steps, types, async (steps, args) => {
    const rig = await new QueueRig().start();
    await rig.declare('q', args);
    let [readyBytes, held, published] = [0, [], 0];
    const heldBytes = (messages) => sum(messages.map(({ content }) => content.body.length));
    for (const [kind, number] of [...steps, ['check'], ['restart'], ['check']]) {
      const contents = await rig.open('q');
      if (kind === 'publish' || kind === 'fail') {
        if (kind === 'fail') rig.store.before = failing('append');
        const bodies = Array.from({ length: number + 1 }, () => 'x'.repeat((published++ * 7919) % 20_000));
        const failures = await rig.publish('q', bodies, { priority: number });
        readyBytes += sum(bodies.map((body, index) => (failures[index] ? 0 : body.length)));
        rig.store.before = () => {};
      } else if (kind === 'take') {
        for (let left = Math.min(number, contents.readyCount); left > 0; left--) {
          held.push(await contents.take());
          readyBytes -= heldBytes(held.slice(-1));
        }
      } else if (kind === 'ack') for (const { receipt } of held.splice(number % 3)) receipt.settle('acknowledged');
      else if (kind === 'requeue') {
        const back = held.splice(number % 3, 2);
        for (const { receipt } of back) receipt.settle('requeued');
        readyBytes += heldBytes(back);
      } else if (kind === 'purge') readyBytes = await contents.purge().then(() => 0);
      else if (kind === 'reclaim') {
        for (let tick = 0; tick < 3; tick++) await rig.store.settle(rig.store.clock.advance(RECLAIM_INTERVAL_MS));
      } else if (kind === 'restart') {
        await rig.restart();
        [readyBytes, held] = [readyBytes + heldBytes(held), []];
      } else {
        const sizes = await contents.sizes();
        if (sizes.readyBytes !== readyBytes || sizes.unacknowledgedBytes !== heldBytes(held)) return false;
      }
    }
    return true;
  });
  await t.resolves(fc.assert(property, { seed: 1, numRuns: 60 }));
});

t.test('a long backlog is measured in a few reads', async (t) => {
  const rig = await new QueueRig({ cacheBytes: 0 }).start();
  await rig.declare('q');
  for (let batch = 0; batch < 600; batch++) {
    await rig.publish('q', ['x'.repeat(20_000), 'y']);
    if (batch === 200) await rig.restart();
  }
  (await (await rig.open('q')).take()).receipt.settle('acknowledged');
  await rig.restart();
  const contents = await rig.open('q');
  let reads = 0;
  rig.store.before = (operation) => void (operation === 'read' && reads++);
  t.strictSame(await contents.sizes(), { readyBytes: 600 * 20_001 - 20_000, unacknowledgedBytes: 0 });
  t.ok(reads < 100, `${reads} reads for 600 batches`);
});
