import t from 'tap';
import { Codec } from '../../../storage/records/batch.ts';
import { batchOf } from '../../../storage/test-support/storage-rig.ts';
import { EVERYTHING, openOperationsRig } from '../test-support/operations-rig.ts';
import { EXACT_BYTES } from './lag-meter.ts';

const MIB = 1024 * 1024;
const LARGE = `key=${'x'.repeat(MIB)}`;
const UNCACHED = { cacheBytes: 0 };

async function commitEach(rig, count, record = LARGE) {
  for (let left = count; left > 0; left--) {
    await rig.write([record], { producerId: 1 });
    await rig.end(1, true);
  }
}

t.test('a plain backlog of any size costs one read, and none while its reader stands still', async (t) => {
  const rig = await openOperationsRig(UNCACHED);
  for (let left = 20; left > 0; left--) await rig.write([LARGE]);
  rig.clock.advance(7000);
  t.match(await rig.lag(3), { messages: 17, seconds: 7 });
  t.equal(Math.round((await rig.lag(3)).bytes / MIB), 17);
  t.equal(rig.reads, 1);
  await rig.write([LARGE]);
  rig.clock.advance(1000);
  t.match(await rig.lag(3), { messages: 18, seconds: 8 });
  t.match(await rig.lag(21), { messages: 0, seconds: 0, bytes: 0 });
  t.equal(rig.reads, 1);
});

t.test('markers beyond the exact stretch count, so the figure is never too low', async (t) => {
  const rig = await openOperationsRig(UNCACHED);
  await commitEach(rig, 24);
  const unseenMarkers = 24 - EXACT_BYTES / MIB;
  const { messages } = await rig.lag(0);
  t.ok(messages >= 24 + unseenMarkers - 1 && messages <= 24 + unseenMarkers + 1, `${messages}`);
  t.equal(await rig.operations.count(rig.topic, 0, 0, 48), 24, 'a count reads on');
  t.equal((await rig.lag(24)).messages, 12);
  rig.reads = 0;
  t.equal((await rig.lag(0)).messages, 24, 'what was read for one reader serves another');
  t.equal(rig.reads, 0);
});

t.test('a reader before an aborted transaction larger than that stretch comes to show nothing', async (t) => {
  const rig = await openOperationsRig(UNCACHED);
  for (let left = 20; left > 0; left--) await rig.write([LARGE], { producerId: 1 });
  await rig.end(1, false);
  await rig.lag(0);
  t.match(await rig.lag(0), { messages: 0, seconds: 0, bytes: 0 });
});

t.test('reading for lag is rationed, but not the proof that a reader has caught up', async (t) => {
  const rig = await openOperationsRig(UNCACHED);
  await commitEach(rig, 84);
  for (const first of [0, 17, 34, 51]) await rig.lag(2 * first);
  t.ok((await rig.lag(2 * 74)).messages > 10, 'an estimate');
  t.equal((await rig.lag(2 * 84 - 1)).messages, 0, 'only the last marker');
  rig.clock.advance(5000);
  t.equal((await rig.lag(2 * 74)).messages, 10);
});

t.test('polling leaves a resting log at rest', async (t) => {
  const rig = await openOperationsRig({ awakeLogBytes: 4096 });
  await commitEach(rig, 3, 'key=value');
  const poll = async () => [await rig.lag(2), await rig.lag(5), await rig.operations.partitions([rig.topic])];
  const awake = await poll();
  t.match(awake, [{ messages: 2 }, { messages: 0 }, [{ endOffset: 6, bytes: rig.log.sizeBytes }]]);
  rig.log.tryToRest();
  t.ok(rig.log.tryToRest());
  t.same(await poll(), awake);
  t.not(
    rig.log.restingDueMs({}, () => 0),
    undefined,
  );
});

t.test('only a reader that retention waits for holds bytes, and only those past retention', async (t) => {
  const rig = await openOperationsRig({}, { 'retention.ms': '10000' });
  await rig.ledger('a=1');
  await rig.ledger('b=2');
  const ledgerBytes = rig.log.ledgers[0].totals.sizeBytes;
  rig.clock.advance(9000);
  await rig.ledger('c=3');
  const held = async (offset, holdsRetention = true) => (await rig.lag(offset, { holdsRetention })).heldBytes;
  t.equal(await held(0), 0);
  rig.clock.advance(2000);
  t.same([await held(0), await held(1), await held(2), await held(0, false)], [2 * ledgerBytes, ledgerBytes, 0, 0]);
});

t.test('a search is cut into pages of bounded work, even within one compressed batch', async (t) => {
  const rig = await openOperationsRig();
  await rig.write([...Array(60_000).fill('hay=stack'), 'key=a needle'], { codec: Codec.gzip });
  let turns = 0;
  const count = () => {
    turns++;
    immediate = setImmediate(count);
  };
  let immediate = setImmediate(count);
  const pages = await rig.pages(rig.at(0), { text: 'needle' });
  clearImmediate(immediate);
  t.match(pages, [
    { scanned: 50_000, messages: { length: 0 } },
    { scanned: 10_001, messages: [{ id: 'topic:0:60000' }], next: null },
  ]);
  t.ok(turns > 20, 'other clients had turns');
});

t.test('a query picks by offset, time, key and text, and cuts values after matching', async (t) => {
  const rig = await openOperationsRig();
  await rig.log.append(batchOf(['early', 'late', 'early again'], { timestampMs: [10, 30, 20] }));
  await rig.write(['k=0123456789é', 'kk=other', 'tombstone']);
  const found = async (query) => (await rig.operations.browseTopic(rig.topic, { ...EVERYTHING, ...query })).messages;
  const offsets = async (query) => (await found(query)).map(({ offset }) => offset);
  t.same(await offsets({ offset: 4 }), [4, 5]);
  t.same(await offsets({ offset: 99 }), []);
  t.same(await offsets({ timeMs: 25 }), [1, 3, 4, 5]);
  t.same(await offsets({ key: Buffer.from('k') }), [3]);
  t.same(await offsets({ text: 'early', timeMs: 15 }), [2]);
  t.match(await found({ text: '9é', maxValueBytes: 3 }), [{ value: Buffer.from('012'), valueBytes: 12 }]);
  t.match(await found({ text: 'tomb' }), [{ value: null, valueBytes: 0 }]);
  await t.rejects(found({ after: 'nonsense' }), { code: 'invalid' });
  await t.rejects(found({ partition: 1 }), { code: 'not_found' });
});

t.test('a move is held within the log, and stops before an open transaction', async (t) => {
  const rig = await openOperationsRig();
  await rig.log.append(batchOf(['a', 'b', 'c', 'd'], { timestampMs: [10, 20, 30, 40] }));
  await rig.write(['open=1'], { producerId: 1 });
  await rig.log.deleteBefore(1);
  const plan = (target, from = 2) => rig.operations.plan(rig.at(from), target);
  t.match(await plan('earliest'), { from: 2, to: 1, repeated: 1, skipped: 0 });
  t.match(await plan('latest'), { to: 4, repeated: 0, skipped: 2 });
  t.match(await plan({ offset: -5 }), { to: 1 });
  t.match(await plan({ offset: 99 }), { to: 5, skipped: 2 });
  t.match(await plan({ timeMs: 35 }), { to: 3 });
  t.match(await plan({ timeMs: 9e15 }), { to: 4 });
  t.match(await plan('latest', null), { from: null, to: 4, skipped: 0 });
  await t.rejects(plan({ offset: 1.5 }), { code: 'invalid' });
});
