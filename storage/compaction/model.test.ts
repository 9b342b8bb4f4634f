import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { Codec, endOffsetOf } from '../records/batch.ts';
import { openRig, POLICY } from './test-support/compaction-rig.ts';

const producers = fc.integer({ min: 1, max: 3 });
const weighted = (weight, fields) => ({ weight, arbitrary: fc.record(fields) });
const steps = fc.array(
  fc.oneof(
    weighted(8, {
      write: fc.array(fc.tuple(fc.constantFrom(...'abcdef'), fc.nat(3)), { minLength: 1, maxLength: 4 }),
      codec: fc.constantFrom(...Object.values(Codec)),
      producerId: fc.option(producers, { nil: undefined, freq: 2 }),
    }),
    weighted(6, { end: producers, committed: fc.boolean() }),
    weighted(4, { roll: fc.constant(true) }),
    weighted(2, { waitMs: fc.constantFrom(400, 1000, 25 * 3_600_000) }),
    weighted(1, { deleteCount: fc.nat(3) }),
    weighted(5, {
      maxKeys: fc.integer({ min: 1, max: 6 }),
      segmentBytes: fc.constantFrom(1, 400, 1 << 20),
      killAfter: fc.option(fc.nat(60), { nil: undefined, freq: 2 }),
    }),
  ),
  { minLength: 10, maxLength: 60, size: 'max' },
);

/** All that was ever written, against which the log is judged. */
class Model {
  history = [];
  rig;

  constructor(rig) {
    this.rig = rig;
  }

  async write({ write, codec, producerId }) {
    const texts = write.map(([key, kind], index) => (kind === 0 ? key : `${key}=${this.history.length + index}`));
    const { baseOffset } = await this.rig.write(texts, { codec, producerId });
    const fate = producerId === undefined ? 'committed' : 'open';
    this.history.push(...texts.map((text, at) => ({ offset: baseOffset + at, key: text[0], text, producerId, fate })));
  }

  async end({ end, committed }) {
    await this.rig.end(end, committed);
    for (const record of this.history) {
      if (record.producerId === end && record.fate === 'open') record.fate = committed ? 'committed' : 'aborted';
    }
  }

  /** Resolves to whether the run finished before the kill. */
  async compact({ killAfter = Number.POSITIVE_INFINITY, ...options }) {
    const { rig } = this;
    // Producers are stored in ledgers, so a log that was wholly deleted does not remember them past a restart.
    const producers = () => (rig.log.ledgers.length > 0 ? rig.log.producers() : []);
    const state = () => [rig.log.startOffset, rig.log.stableOffset, rig.log.endOffset, producers()];
    const before = state();
    let left = killAfter;
    const killed = new Promise((resolve) => {
      rig.before = () => left-- <= 0 && new Promise(() => resolve(false));
    });
    const finished = await Promise.race([killed, rig.compact(options).then(() => true)]);
    rig.before = () => {};
    if (Number.isFinite(killAfter)) await rig.cutPower();
    assert.deepEqual(state(), before);
    for (const record of this.history) {
      if (record.offset < rig.log.compaction.cleanedOffset) record.compactedAtMs ??= rig.clock.nowMs();
    }
    return finished;
  }

  async check() {
    const { log, clock } = this.rig;
    const stored = await this.rig.records();
    const offsets = new Set(stored.map(({ offset }) => offset));
    const present = this.history.filter(({ offset }) => offsets.has(offset));
    const asStored = ({ offset, text, fate }) => ({ offset, text, aborted: fate === 'aborted' });
    assert.deepEqual(stored, present.map(asStored), 'what is left reads as it was written');

    for (const record of this.history) {
      if (record.offset < log.startOffset) continue;
      const ofKey = (other) => other.key === record.key && other.fate === 'committed';
      const isShadowedBelow = (end) =>
        this.history.some((other) => ofKey(other) && other.offset > record.offset && other.offset < end);
      if (offsets.has(record.offset)) {
        const { cleanedOffset } = log.compaction;
        const isWaste = record.fate === 'aborted' || isShadowedBelow(cleanedOffset);
        assert.ok(record.offset >= cleanedOffset || !isWaste, `${record.offset} should have gone`);
        continue;
      }
      assert.ok(record.offset < log.stableOffset, `${record.offset} was not stable`);
      if (record.fate === 'aborted' || isShadowedBelow(log.stableOffset)) continue;
      assert.equal(record.text, record.key, `${record.offset} was the latest of its key`);
      assert.ok(clock.nowMs() >= record.compactedAtMs + POLICY.deleteRetentionMs, `${record.offset} went early`);
      assert.ok(!present.some((other) => ofKey(other) && other.offset < record.offset), 'a deleted value is back');
    }
    if (log.startOffset < log.endOffset) assert.equal(endOffsetOf((await this.rig.batches()).at(-1)), log.endOffset);
  }

  async run(steps) {
    const { rig } = this;
    for (const step of steps) {
      if (step.write) await this.write(step);
      else if (step.end) await this.end(step);
      else if (step.roll) await rig.log.roll();
      else if (step.waitMs) rig.clock.advance(step.waitMs);
      else if (step.maxKeys) await this.compact(step).then(() => this.check());
      else await rig.log.deleteBefore(Math.min(rig.log.startOffset + step.deleteCount, rig.log.stableOffset));
    }
  }

  /** With every transaction ended and time enough, only the latest values are left, and no ledger is orphaned. */
  async settleDown() {
    const { rig } = this;
    for (const end of [1, 2, 3]) await this.end({ end, committed: end === 1 });
    await rig.log.roll();
    for (let round = 0; round < 3; round++) {
      await this.compact({ maxKeys: 3 });
      await this.check();
      rig.clock.advance(25 * 3_600_000);
    }
    const latest = new Map(this.history.filter(({ fate }) => fate === 'committed').map((each) => [each.key, each]));
    const values = [...latest.values()].filter((each) => each.text !== each.key && each.offset >= rig.log.startOffset);
    assert.deepEqual(new Set((await rig.records()).map(({ text }) => text)), new Set(values.map(({ text }) => text)));
    await rig.storage.deleteLogs([{ logId: 'log', cursors: [] }], []);
    await rig.storage.close();
    assert.equal(rig.ledgers.sizeBytes, 0);
  }
}

t.test('whatever is written, aborted, deleted or killed, compaction removes only what it may', async (t) => {
  const property = fc.asyncProperty(steps, async (steps) => {
    const model = new Model(await openRig({ maxEntryBytes: 256 }));
    await model.run(steps);
    await model.settleDown();
  });
  await t.resolves(fc.assert(property, { seed: 1, numRuns: 60 }));
});

t.test('a kill at each step of a run loses nothing, and the next run finishes the work', async (t) => {
  const write = (keys, producerId = undefined) => ({
    write: [...keys].map((key) => [key.toLowerCase(), key < 'a' ? 0 : 1]),
    producerId,
  });
  const roll = { roll: true };
  const first = [write('abc'), write('ad', 1), roll, write('B'), write('c', 2), { end: 1, committed: false }, roll];
  const second = [{ end: 2, committed: true }, write('Ae'), roll, write('cd'), roll];
  let killAfter = 0;
  for (let finished = false; !finished; killAfter++) {
    const model = new Model(await openRig());
    await model.run([...first, { maxKeys: 9 }, { waitMs: 1000 }, ...second]);
    finished = await model.compact({ maxKeys: 3, segmentBytes: 200, killAfter });
    await model.check();
    await model.settleDown();
  }
  t.ok(killAfter > 30, `${killAfter} steps`);
});
