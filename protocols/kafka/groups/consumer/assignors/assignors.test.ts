import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { byTopic, NO_PARTITIONS, type PartitionSet } from '../partition-set.ts';
import { assignRanges } from './range.ts';
import { assignUniformly } from './uniform.ts';

const NOTHING = new Map<string, PartitionSet>();
const topicsOf = (counts: number[]) =>
  counts.map((partitionCount, i) => ({ id: `t${i}`, name: `t${i}`, partitionCount }));
const member = (id, previous = NOTHING, instanceId: string | null = null) => ({
  id,
  profile: { instanceId },
  target: previous.get(id) ?? NO_PARTITIONS,
});
const crowd = (size, previous = NOTHING) => Array.from({ length: size }, (_, i) => member(`m${i}`, previous));
const counts = fc.array(fc.integer({ min: 1, max: 20 }), { minLength: 1, maxLength: 5 });
const RUNS = { seed: 848, numRuns: 300 };

t.test('range cuts equal topics alike, with static members first', async (t) => {
  const members = [member('b'), member('a'), member('z', NOTHING, 'static')];
  const targets = assignRanges([{ members, topics: topicsOf([5, 5, 1]) }]);
  const runs = (id) => byTopic(targets.get(id) ?? NO_PARTITIONS).map(({ partitions }) => partitions.join());
  t.strictSame(['z', 'a', 'b'].map(runs), [
    ['0,1', '0,1', '0'],
    ['2,3', '2,3'],
    ['4', '4'],
  ]);
});

t.test('with any subscriptions each partition goes to one subscriber, and uniform has no move left that helps', (t) => {
  const subscriptions = fc.array(fc.subarray([0, 1, 2, 3, 4]), { minLength: 1, maxLength: 7 });
  const property = fc.property(counts, subscriptions, subscriptions, (sizes, earlier, wishes) => {
    const topics = topicsOf(sizes);
    const cohortsOf = (all: number[][], previous = NOTHING) =>
      all.map((wish, i) => ({ members: [member(`m${i}`, previous)], topics: wish.flatMap((n) => topics[n] ?? []) }));
    const cohorts = cohortsOf(wishes, assignUniformly(cohortsOf(earlier)));
    const wanted = [...new Set(cohorts.flatMap((cohort) => cohort.topics))];
    const uniform = assignUniformly(cohorts);
    for (const targets of [uniform, assignRanges(cohorts)]) {
      const all = [...targets.values()].flatMap((target) => [...target]);
      const total = wanted.reduce((sum, { partitionCount }) => sum + partitionCount, 0);
      assert.deepEqual([all.length, new Set(all).size], [total, total]);
      for (const [i, cohort] of cohorts.entries()) {
        const held = byTopic(targets.get(`m${i}`) ?? NO_PARTITIONS);
        assert.ok(held.every(({ topicId }) => cohort.topics.some(({ id }) => id === topicId)));
      }
    }
    for (const target of uniform.values()) {
      for (const [i, cohort] of cohorts.entries()) {
        const couldTake = byTopic(target).some(({ topicId }) => cohort.topics.some(({ id }) => id === topicId));
        assert.ok(!couldTake || target.size - (uniform.get(`m${i}`)?.size ?? 0) <= 1);
      }
    }
    assert.deepEqual(assignUniformly(cohortsOf(wishes, uniform)), uniform);
  });
  t.doesNotThrow(() => fc.assert(property, RUNS));
  t.end();
});

t.test('uniform moves only the partitions that a newcomer gets or a leaver had', async (t) => {
  const property = fc.property(
    counts,
    fc.integer({ min: 2, max: 9 }),
    fc.constantFrom(1, -1),
    (sizes, size, change) => {
      const topics = topicsOf(sizes);
      const before = assignUniformly([{ members: crowd(size), topics }]);
      const after = assignUniformly([{ members: crowd(size + change, before), topics }]);
      const [fewer, more] = change > 0 ? [before, after] : [after, before];
      for (const [id, target] of fewer)
        assert.ok([...(more.get(id) ?? [])].every((partition) => target.has(partition)));
    },
  );
  t.doesNotThrow(() => fc.assert(property, RUNS));
});

t.test('uniform divides 100,000 partitions among 1,000 members', async (t) => {
  const targets = assignUniformly([{ members: crowd(1000), topics: topicsOf(Array(1000).fill(100)) }]);
  t.strictSame(new Set([...targets.values()].map(({ size }) => size)), new Set([100]));
});
