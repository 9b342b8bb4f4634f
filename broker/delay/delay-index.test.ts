import { deepStrictEqual, ok } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { StorageRig } from '../../storage/test-support/storage-rig.ts';
import { singleNodeOwnership } from '../ownership.ts';
import { PrivateQueueRegistry } from '../queues/private-queue-registry.ts';
import { DelayIndex, storedBuckets } from './delay-index.ts';
import { opensAtMs, spanAt } from './time-buckets.ts';

const HOUR_MS = 3_600_000;

/** An index on real storage, with a clock that the test moves and a record of what was released. */
class Rig {
  store = new StorageRig();
  clock = this.store.clock;
  released: string[] = [];
  beforeRelease = async () => {};
  home;
  index;

  async open() {
    const { clock, logger } = this.store;
    const storage = await this.store.open();
    const queues = new PrivateQueueRegistry(storage, singleNodeOwnership('cluster', 16), clock, logger);
    this.home = { queues, metadata: storage.metadata, parentKey: 'delays', ownershipKey: 'owner' };
    const release = async (records) => {
      await this.beforeRelease();
      this.released.push(...records.map(({ value }) => value.toString()));
    };
    const options = { id: 'index', durable: true, home: this.home, clock, logger, release };
    this.index = new DelayIndex(options, (await storedBuckets(this.home)).get('index'));
    this.index.start();
    await this.index.settled();
    return this;
  }

  add(text: string, delayMs: number) {
    return this.index.add({
      timestampMs: this.clock.nowMs() + delayMs,
      key: null,
      value: Buffer.from(text),
      headers: [],
    });
  }

  async advance(ms: number) {
    await this.index.settled();
    this.clock.advance(ms);
    await this.index.settled();
  }

  async close() {
    await this.index.stop();
    await this.home.queues.close();
    await this.store.storage.close();
  }

  async bucketCount() {
    return (await this.store.metadata.list('delays')).length;
  }
}

t.test('records come out when due and in order, whatever the delays and restarts', async (t) => {
  const duration = fc.tuple(fc.integer({ min: 1, max: 1000 }), fc.nat(28)).map(([ms, shift]) => ms * 2 ** shift);
  const step = fc.record({ delays: fc.array(duration, { maxLength: 6 }), wait: duration, restarts: fc.boolean() });
  const property = fc.asyncProperty(fc.array(step, { minLength: 1, maxLength: 6 }), async (steps) => {
    const rig = await new Rig().open();
    const dueTimes: number[] = [];
    for (const { delays, wait, restarts } of [...steps, { delays: [], wait: 2 ** 39, restarts: false }]) {
      dueTimes.push(...delays.map((delay) => rig.clock.nowMs() + delay));
      await Promise.all(delays.map((delay) => rig.add(String(rig.clock.nowMs() + delay), delay)));
      if (restarts) await rig.close().then(() => rig.open());
      await rig.advance(wait);
      const due = dueTimes.filter((time) => time <= rig.clock.nowMs()).sort((a, b) => a - b);
      deepStrictEqual(rig.released.map(Number), due);
      deepStrictEqual(await rig.index.count(), dueTimes.length - due.length);
    }
    deepStrictEqual(await rig.bucketCount(), 0);
    await rig.close();
    ok(rig.clock.pendingTimers === 0);
  });
  await t.resolves(fc.assert(property, { seed: 4, numRuns: 40 }));
});

t.test('a record is released in its own millisecond, and equal delays keep their order', async (t) => {
  const rig = await new Rig().open();
  await Promise.all(['a', 'b', 'c'].map((text) => rig.add(text, HOUR_MS)));
  await rig.advance(HOUR_MS - 1);
  t.same(rig.released, []);
  await rig.advance(1);
  t.same(rig.released, ['a', 'b', 'c']);
  await rig.close();
});

t.test('records spread over a month take few buckets, and a start opens none of them', async (t) => {
  const rig = await new Rig().open();
  await Promise.all(Array.from({ length: 5000 }, (_, n) => rig.add('x', 2000 + n * n * 100)));
  t.ok((await rig.bucketCount()) <= 5 * 41);
  await rig.close();
  const operations: string[] = [];
  rig.store.before = (operation) => void operations.push(operation);
  await rig.open();
  t.same(
    operations.filter((name) => /recover|read/.test(name)),
    [],
  );
  t.equal(await rig.index.count(), 5000);
  t.ok(operations.some((name) => /recover|read/.test(name)));
  await rig.index.erase();
  await rig.close();
  t.equal(await rig.bucketCount(), 0);
});

t.test('catching up after a long stop does not make a bucket for each record', async (t) => {
  const rig = await new Rig().open();
  const minutes = Array.from({ length: 2000 }, (_, n) => n + 1);
  await Promise.all(minutes.toReversed().map((minute) => rig.add(String(minute), minute * 60_000)));
  await rig.index.stop();
  rig.clock.advance(100 * HOUR_MS);
  let operations = 0;
  rig.store.before = () => void operations++;
  rig.index.start();
  await rig.index.settled();
  deepStrictEqual(rig.released.map(Number), minutes);
  t.ok(operations < minutes.length, `${operations} operations`);
  await rig.close();
});

t.test('records whose release fails are offered again', async (t) => {
  const rig = await new Rig().open();
  await rig.add('a', 10);
  rig.beforeRelease = () => Promise.reject(new Error('no room'));
  await rig.advance(10);
  t.equal(await rig.index.count(), 1);
  rig.beforeRelease = async () => {};
  await rig.advance(5000);
  t.same(rig.released, ['a']);
  await rig.close();
});

t.test('a power cut at any operation of the store loses no record', async (t) => {
  let cuts = 0;
  for (let survives = 0, wasCut = true; wasCut; survives++) {
    const rig = await new Rig().open();
    await Promise.all([rig.add('near', 100), rig.add('far', 100_000), rig.add('farther', 101_500)]);
    // The first step ends inside the far records' bucket, which is therefore split.
    const creep = () => rig.advance(99_000).then(() => rig.advance(HOUR_MS));
    let left = survives;
    const cut = new Promise<boolean>((resolve) => {
      rig.store.before = () => {
        if (left-- > 0) return undefined;
        resolve(true);
        return new Promise(() => {});
      };
    });
    wasCut = await Promise.race([cut, creep().then(() => false)]);
    cuts += Number(wasCut);
    void rig.index.stop();
    rig.store.before = () => undefined;
    await rig.store.cutPower();
    await rig.open();
    await rig.advance(HOUR_MS);
    deepStrictEqual([...new Set(rig.released)], ['near', 'far', 'farther']);
    deepStrictEqual(await rig.bucketCount(), 0);
    await rig.close();
  }
  t.ok(cuts > 20, `${cuts} cuts`);
});

t.test('a steady stream of releases does not keep the next wide bucket from being split', async (t) => {
  const rig = await new Rig().open();
  const wideStartMs = spanAt(1, rig.clock.nowMs() + 100_000).startMs;
  await rig.add('far', wideStartMs + 10 - rig.clock.nowMs());
  await rig.advance(opensAtMs({ level: 1, startMs: wideStartMs }) - 5 - rig.clock.nowMs());
  await Promise.all(Array.from({ length: 100 }, (_, n) => rig.add('near', n + 1)));
  let levelsAtLastRelease: number[] = [];
  // Each release takes long enough for another record to fall due.
  rig.beforeRelease = async () => {
    levelsAtLastRelease = (await storedBuckets(rig.home)).get('index').map(({ level }) => level);
    rig.clock.advance(1);
  };
  await rig.advance(1);
  t.equal(rig.released.length, 100);
  t.notOk(levelsAtLastRelease.includes(1));
  await rig.close();
});

t.test('an overdue second that overflows the window is released a window at a time', async (t) => {
  const rig = await new Rig().open();
  const startMs = spanAt(0, rig.clock.nowMs() + 2048).startMs;
  await rig.index.stop();
  // Every thousandth record is due last, and would wait in the window until all the others had passed through it.
  const dueMs = (n: number) => startMs + (n % 1000 === 0 ? 1000 : 0);
  await Promise.all(Array.from({ length: 45_000 }, (_, n) => rig.add(String(n), dueMs(n) - rig.clock.nowMs())));
  rig.clock.advance(5000);
  rig.index.start();
  await rig.index.settled();
  t.equal(new Set(rig.released).size, 45_000);
  t.ok(rig.released.indexOf('0') < rig.released.indexOf('40001'));
  await rig.close();
});

t.test('catching up does not split buckets faster than it releases them', async (t) => {
  const rig = await new Rig().open();
  await rig.index.stop();
  const nearCount = 20;
  await Promise.all(Array.from({ length: nearCount }, (_, n) => rig.add('near', 1 + n * 100)));
  await Promise.all(Array.from({ length: 300 }, (_, n) => rig.add('far', 100_000 + n * 1000)));
  const bucketsBefore = await rig.bucketCount();
  let mostBuckets = 0;
  rig.beforeRelease = async () => {
    mostBuckets = Math.max(mostBuckets, await rig.bucketCount());
  };
  rig.clock.advance(HOUR_MS);
  rig.index.start();
  await rig.index.settled();
  t.equal(rig.released.length, nearCount + 300);
  t.ok(mostBuckets <= bucketsBefore, `${mostBuckets} buckets, from ${bucketsBefore}`);
  await rig.close();
});
