import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { Codec } from '../../../storage/records/batch.ts';
import { openOperationsRig } from '../test-support/operations-rig.ts';

const producerId = fc.integer({ min: 1, max: 2 });
const keys = fc.array(fc.constantFrom(...'abcdefgh'), { minLength: 1, maxLength: 4 });
const step = fc.oneof(
  { weight: 3, arbitrary: fc.record({ type: fc.constant('write'), keys, isCompressed: fc.boolean() }) },
  { weight: 3, arbitrary: fc.record({ type: fc.constant('write'), keys, producerId }) },
  { weight: 3, arbitrary: fc.record({ type: fc.constant('end'), producerId, committed: fc.boolean() }) },
  { weight: 3, arbitrary: fc.record({ type: fc.constantFrom('roll', 'compact', 'restart', 'trim') }) },
);
const look = fc.record({
  at: fc.nat(),
  acknowledged: fc.array(fc.nat(), { maxLength: 4 }),
  by: fc.integer({ min: -6, max: 6 }),
  limit: fc.integer({ min: 1, max: 5 }),
});

/** `open` has the offsets of each producer's open transaction. */
async function play(rig, open, { type, keys, isCompressed, producerId, committed }) {
  rig.clock.advance(1000);
  if (type === 'write') {
    const codec = isCompressed ? Codec.gzip : Codec.none;
    const { baseOffset } = await rig.write(
      keys.map((key) => `${key}=v`),
      { producerId, codec },
    );
    if (producerId) open.set(producerId, [...(open.get(producerId) ?? []), ...keys.map((_, at) => baseOffset + at)]);
  } else if (type === 'end') {
    await rig.end(producerId, committed);
    open.delete(producerId);
  } else if (type === 'restart') await rig.restart();
  else if (type === 'trim') await rig.log.deleteBefore(Math.min(rig.log.startOffset + 2, rig.log.stableOffset));
  else await rig.log.roll();
  if (type === 'compact') await rig.compact();
}

async function check(rig, open, { at, acknowledged: picks, by, limit }) {
  const { startOffset, stableOffset, endOffset } = rig.log;
  const undecided = [...open.values()].flat();
  const all = (await rig.records())
    .filter(({ aborted, offset }) => !aborted && !undecided.includes(offset))
    .map(({ offset }) => offset);
  const offset = at % (endOffset + 1);
  const done = picks.map((pick) => pick % (endOffset + 1)).filter((each) => each > offset && each < stableOffset);
  const reading = rig.at(offset, { acknowledged: done.map((each) => [each, each + 1]) });
  const waiting = all.filter((each) => each >= offset && !done.includes(each));
  const readable = waiting.filter((each) => each < stableOffset);

  const [lag] = await rig.operations.lags([reading]);
  assert.equal(lag.messages, waiting.length, 'lag');
  assert.equal(lag.bytes > 0, waiting.length > 0, 'bytes');
  assert.equal(await rig.operations.count(rig.topic, 0, offset, endOffset, reading.acknowledged), waiting.length);
  const shown = (await rig.pages(reading, { limit })).flatMap(({ messages }) => messages);
  assert.deepEqual(
    shown.map((message) => message.offset),
    readable,
    'browsed',
  );
  if (shown[0]) assert.equal(lag.seconds, (rig.clock.nowMs() - shown[0].timestampMs) / 1000, 'seconds');

  const { to, repeated, skipped } = await rig.operations.plan(reading, { by });
  assert.ok(to >= startOffset && to <= endOffset);
  assert.equal(repeated, all.filter((each) => each >= to && !waiting.includes(each)).length, 'repeated');
  assert.equal(skipped, waiting.filter((each) => each < to).length, 'skipped');
  assert.equal(skipped, Math.min(Math.max(by, 0), readable.length), 'forward');
  const behind = all.filter((each) => each < offset);
  assert.equal(behind.filter((each) => each >= to).length, Math.min(Math.max(-by, 0), behind.length), 'backward');
}

t.test('lag, counts, pages and moves agree with the records, whatever has been done to the log', async (t) => {
  const property = fc.asyncProperty(fc.array(fc.tuple(step, look), { maxLength: 30, size: 'max' }), async (steps) => {
    const rig = await openOperationsRig();
    const open = new Map();
    for (const [change, question] of steps) {
      await play(rig, open, change);
      await check(rig, open, question);
    }
    await rig.stop();
  });
  await t.resolves(fc.assert(property, { numRuns: Number(process.env.RUNS ?? 40) }));
});
