import t from 'tap';
import { PRODUCER_EXPIRY_MS } from '../../../storage/log/producer-table.ts';
import { Codec } from '../../../storage/records/batch.ts';
import { failing } from '../../../storage/test-support/storage-rig.ts';
import { claim, SubscriptionsRig } from '../test-support/subscriptions-rig.ts';
import { partitionLogId } from '../topic-registry.ts';

async function openRig(settings = {}) {
  const rig = Object.assign(new SubscriptionsRig(), settings);
  await rig.open();
  return rig;
}

const valuesOf = async (backlog, count = undefined) => (await claim(backlog, count)).map(({ value }) => String(value));
const names = (rig) => rig.subscriptions.list(rig.topic, 0).map(({ name }) => name);

async function leftovers(rig) {
  const states = await Promise.all([0, 1, 2, 3].map((bundle) => rig.storage.stateLog('cursors', bundle)));
  return [...(await rig.metadata.list('subscriptions')), ...states.flatMap((state) => [...state.entries()])].length;
}

t.test('a subscription starts where it was first asked to, and is listed without its log', async (t) => {
  const rig = await openRig();
  await rig.write(['a=0', 'b=1']);
  const [first, same] = await Promise.all([rig.subscribe('latest'), rig.subscribe('earliest')]);
  t.equal(first, same);
  await rig.subscribe(1, 'middle');
  await rig.subscribe(99, 'beyond');
  await rig.write(['c=2']);

  await rig.cutPower();
  await rig.start();
  t.same(names(rig).sort(), ['beyond', 'middle', 'name']);
  t.equal(rig.storage.logs.opened(partitionLogId(rig.topic, 0)), undefined);
  t.same(await valuesOf(await rig.subscribe()), ['2']);
  t.same(await valuesOf(await rig.subscribe('earliest', 'middle')), ['1', '2']);
  t.same(await valuesOf(await rig.subscribe('earliest', 'beyond')), ['2']);
});

t.test('readers share a decompressed batch for as long as the cache holds it', async (t) => {
  const rig = await openRig({ options: { cacheBytes: 4000 } });
  await rig.write(['a=0', 'b=1'], { codec: Codec.gzip });
  const read = async () => claim(await rig.subscriptions.openReader(rig.topic, 0, 'earliest'));
  const [[first, second], [again]] = await Promise.all([read(), read()]);
  t.equal(again.batch, first.batch);
  t.same([first.batch.baseOffset, first.batch.endOffset, first.batch.records.indexOf(second)], [0, 2, 1]);
  t.equal((await read())[0].batch, first.batch);

  for (let count = 0; count < 10; count++) await rig.write(['c=2']);
  await rig.write([`large=${'x'.repeat(10_000)}`], { codec: Codec.gzip });
  t.equal((await read()).length, 13, 'a batch that is larger than the cache is read too');
  t.not((await read())[0].batch, first.batch);
});

t.test('an open transaction holds readers back, and its marker wakes them', async (t) => {
  const rig = await openRig();
  const backlog = await rig.subscribe();
  await rig.write(['a=aborted'], { producerId: 1 });
  await rig.write(['b=committed'], { producerId: 2 });
  await rig.write(['c=plain']);
  await rig.end(2, true);
  t.same([backlog.readyCount, backlog.head()], [0, undefined]);
  let wakes = 0;
  backlog.watch(() => wakes++);
  await rig.end(1, false);
  t.equal(wakes, 1);
  t.same(await valuesOf(backlog, 2), ['committed', 'plain']);
  t.equal(String((await backlog.read(1)).value), 'committed');
  t.equal(await backlog.read(0), undefined);

  backlog.acknowledge(1);
  backlog.acknowledge(2);
  await rig.settle();
  t.same([backlog.readyCount, backlog.floor], [0, 5], 'the markers are passed with nobody asking for more');
});

t.test('aborted records stay hidden when compaction forgets their transaction during a read', async (t) => {
  const rig = await openRig();
  await rig.write(['a=aborted'], { producerId: 1 });
  await rig.end(1, false);
  await rig.ledger('b=kept');
  const { log } = rig;
  log.abortedBetween = async (from, to) => {
    delete log.abortedBetween;
    for (let pass = 0; pass < 3; pass++) {
      await rig.ledger('c=kept');
      rig.clock.advance(2 * PRODUCER_EXPIRY_MS);
      await rig.compact();
    }
    const aborted = await log.abortedBetween(from, to);
    t.same(aborted, []);
    return aborted;
  };
  t.same(await valuesOf(await rig.subscribe(), 1), ['kept']);
});

t.test('the ready count leaves out what compaction took from whole ledgers', async (t) => {
  const rig = await openRig();
  await rig.ledger('first=0');
  for (let ledger = 0; ledger < 3; ledger++) await rig.ledger(...Array(10).fill(`key${ledger}=1`));
  await rig.write(['last=2']);
  const backlog = await rig.subscribe();
  t.equal(backlog.readyCount, 32);
  await rig.compact();
  t.equal(backlog.readyCount, 5);
  t.equal((await claim(backlog)).length, 5);
});

t.test('a seek backwards outlasts a power cut, even over acknowledgements that are stored as deltas', async (t) => {
  const rig = await openRig();
  await rig.write(Array(100).fill('a=0'));
  const backlog = await rig.subscribe();
  // All before the first write, which is then a snapshot large enough to be followed by deltas.
  for (let offset = 0; offset < 100; offset += 2) {
    backlog.acknowledgeRange(offset, offset + 1);
  }
  await backlog.flush();
  const rewinding = backlog.seek(1);
  for (let offset = 2; offset < 42; offset += 2) backlog.acknowledgeRange(offset, offset + 1);
  await rewinding;
  await rig.cutPower();
  t.equal((await rig.subscribe()).readyCount, 79);
});

t.test('a purge takes what is ready, and leaves what is held or undecided', async (t) => {
  const rig = await openRig();
  const backlog = await rig.subscribe();
  await rig.write(['a=held', 'b=purged']);
  await rig.write(['c=later'], { producerId: 1 });
  await claim(backlog, 1);
  t.equal(await backlog.purge(), 1);
  await rig.end(1, true);
  await rig.cutPower();
  t.same(await valuesOf(await rig.subscribe()), ['held', 'later']);
});

t.test('a durable subscription holds back retention while it is closed, and a reader does not', async (t) => {
  const rig = await openRig();
  for (const value of ['0', '1', '2']) await rig.ledger(`a=${value}`);
  (await rig.subscribe()).acknowledgeRange(0, 1);
  await rig.stop();
  await rig.start();
  await rig.sweep();
  const log = await rig.topics.log(rig.topic, 0);
  t.equal(log.startOffset, 1);

  const reader = await rig.subscriptions.openReader(rig.topic, 0, 'earliest');
  await rig.unsubscribe();
  await rig.sweep();
  t.same([log.startOffset, reader.readyCount, reader.head()], [3, 0, undefined]);
});

t.test('a subscription that is deleted and made again starts afresh', async (t) => {
  const rig = await openRig();
  await rig.write(['a=0']);
  const old = await rig.subscribe('latest');
  const [, fresh] = await Promise.all([rig.unsubscribe(), rig.subscribe()]);
  t.same([old.closed, await valuesOf(fresh)], [true, ['0']]);
  await t.rejects(old.seek(0), { code: 'CLOSED' });

  rig.before = failing('commit');
  await t.rejects(rig.unsubscribe(), { code: 'WRITE_FAILED' });
  t.same([fresh.closed, names(rig)], [false, ['name']]);
});

for (const [subject, remove] of [
  ['subscription', (rig) => rig.unsubscribe()],
  ['topic', (rig) => rig.topics.delete(rig.topic)],
] as const) {
  t.test(`a crash at any step of deleting the ${subject} leaves all of a subscription or none`, async (t) => {
    for (let crashAt = 0, crashed = true; crashed; crashAt++) {
      const rig = await openRig();
      await rig.write(['a=0', 'b=1']);
      await (await rig.subscribe()).seek(1);
      let steps = 0;
      rig.before = () => (steps++ >= crashAt ? new Promise(() => {}) : undefined);
      void remove(rig);
      await rig.settle();
      crashed = steps > crashAt;
      rig.before = () => undefined;
      await rig.start();
      await rig.settle();
      if (crashAt === 0) t.same(await valuesOf(await rig.subscribe()), ['1']);
      else t.same([names(rig), await leftovers(rig)], [[], 0]);
    }
  });
}

t.test('deleting a topic closes its backlogs, and refuses a subscription that races it', async (t) => {
  const rig = await openRig();
  const backlogs = [await rig.subscribe(), await rig.subscriptions.openReader(rig.topic, 0, 'earliest')];
  const woken = new Set();
  for (const backlog of backlogs) backlog.watch(() => backlog.closed && woken.add(backlog));
  await Promise.all([t.rejects(rig.subscribe('earliest', 'late'), { code: 'CLOSED' }), rig.topics.delete(rig.topic)]);
  await rig.settle();
  t.same([woken.size, await leftovers(rig)], [2, 0]);
});

const LARGE = `a=${'x'.repeat(900)}`;

t.test('the limit holds from the first produce after a start, until the slowest subscription catches up', async (t) => {
  const rig = await openRig({ options: { limit: { bytes: 2500, action: 'refuse' } } });
  const isOver = () => rig.subscriptions.isOverLimit(rig.topic, 0);
  await rig.ledger(LARGE, LARGE, LARGE);
  t.notOk(isOver(), 'with no subscription');
  await rig.subscribe('latest', 'fast');
  t.notOk(isOver());
  await rig.subscribe();
  t.ok(isOver());
  await rig.start();
  t.ok(isOver());
  await rig.sweep();
  const backlog = await rig.subscribe();
  t.equal(backlog.readyCount, 3, 'nothing is dropped');
  backlog.acknowledgeRange(0, 1);
  t.notOk(isOver());
});

t.test('a limit that says to drop moves subscriptions on, open or not, and says so', async (t) => {
  const rig = await openRig({ options: { limit: { bytes: 2500, action: 'drop' } } });
  const open = await rig.subscribe();
  (await rig.subscribe('earliest', 'closed')).close();
  for (let count = 0; count < 5; count++) await rig.ledger(LARGE);
  t.notOk(rig.subscriptions.isOverLimit(rig.topic, 0));
  await rig.sweep();
  t.same([open.floor, (await rig.subscribe('earliest', 'closed')).floor, rig.log.startOffset], [3, 3, 3]);
  t.match(rig.logger.lines, [
    { fields: { subscription: 'name', toOffset: 3 } },
    { fields: { subscription: 'closed' } },
  ]);
});
