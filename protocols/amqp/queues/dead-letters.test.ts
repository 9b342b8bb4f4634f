import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { failing } from '../../../storage/test-support/storage-rig.ts';
import { MAX_WAITING_DEAD_LETTERS, QUEUE_RETRY_MS } from '../limits.ts';
import { deadLetteringTo, QueueRig } from '../test-support/queue-rig.ts';
import { toRecord } from './stored-message.ts';

const BODIES = ['a', 'b', 'c'];
const INSISTENT = {
  'x-queue-type': 'quorum',
  'x-overflow': 'reject-publish',
  'x-dead-letter-strategy': 'at-least-once',
};

async function rigWith(sourceArguments, storageOptions = {}) {
  const rig = await new QueueRig(storageOptions).start();
  await rig.declare('source', { ...deadLetteringTo('grave'), ...sourceArguments });
  await rig.publish('source', BODIES);
  return rig;
}

async function rejectAll(rig) {
  for (const { receipt } of await rig.takeAll('source')) receipt.settle('rejected');
}

async function retry(rig) {
  rig.store.clock.advance(QUEUE_RETRY_MS);
  await rig.settle();
}

for (const durability of ['fsync', 'os']) {
  t.test(`${durability}: a power cut at any step of dead-lettering loses nothing`, async (t) => {
    const outcomes = new Set();
    for (let cutAt = 0, wasCut = true; wasCut; cutAt++) {
      const rig = await rigWith({}, { durability });
      await rig.declare('grave');
      const held = await rig.takeAll('source');
      let operations = 0;
      rig.store.before = () => (operations++ < cutAt ? undefined : new Promise(() => {}));
      for (const { receipt } of held) receipt.settle('rejected');
      await rig.settle();
      wasCut = operations > cutAt;
      rig.store.before = () => {};
      // The worst order in which a disk could keep things: the source's acknowledgements, and nothing else unasked.
      await Promise.race([(await rig.store.storage.stateLog('cursors', 0)).sync(), rig.settle()]);
      await rig.cutPower();
      outcomes.add(`${(await rig.bodies('source')).join('')}|${(await rig.bodies('grave')).join('')}`);
    }
    t.strictSame([...outcomes], ['abc|', 'abc|abc', '|abc']);
  });
}

t.test('dead letters that could not be stored are tried again, in order, with one warning', async (t) => {
  const rig = await rigWith({});
  await rig.declare('grave');
  const held = await rig.takeAll('source');
  rig.store.before = failing('create');
  for (const { receipt } of held) {
    receipt.settle('rejected');
    await retry(rig);
  }
  await t.resolves(rig.host.queue('source').flush(), 'a closing channel does not wait for them');
  rig.store.before = () => {};
  await retry(rig);
  t.strictSame(await rig.bodies('grave'), BODIES);
  t.equal(rig.store.logger.lines.filter(({ fields }) => fields.queue === 'source').length, 1);
  await rig.restart();
  t.strictSame(await rig.bodies('source'), []);
});

t.test('at-least-once keeps a dead letter until a queue has room, and counts it against the limit', async (t) => {
  const rig = await rigWith({ ...INSISTENT, 'x-max-length': 2 });
  await rejectAll(rig);
  await retry(rig);
  t.match(await rig.publish('source', ['d']), [{ name: 'Declined' }]);
  await rig.declare('grave', { 'x-max-length': 2, 'x-overflow': 'reject-publish' });
  await retry(rig);
  t.strictSame(await rig.bodies('grave'), ['a', 'b']);
  await retry(rig);
  t.strictSame(await rig.bodies('grave'), ['c']);
});

t.test('a queue whose dead letters cannot leave stops at a bound, and goes on when they can', async (t) => {
  const rig = await rigWith({ ...INSISTENT, 'x-message-ttl': 10 });
  const record = toRecord(Buffer.alloc(2), Buffer.alloc(2), Buffer.alloc(0), rig.clock.nowMs());
  const source = await rig.open('source');
  for (let left = MAX_WAITING_DEAD_LETTERS; left > 0; left -= 1024)
    await source.append(Array(1024).fill(record), true, false);
  await rig.advance(10);
  t.strictSame([await source.take(), source.readyCount], [undefined, BODIES.length]);
  await rig.declare('grave');
  await retry(rig);
  const grave = await rig.open('grave');
  await eventually(() => grave.readyCount === MAX_WAITING_DEAD_LETTERS + BODIES.length, 'every dead letter');
  t.equal(source.readyCount, 0);
});
