import { type PartitionKey, type PartitionSet, partitionKey } from '../partition-set.ts';
import { type Cohort, poolsOf } from './pools.ts';

/**
 * Cuts each topic into one run of partitions for each subscriber. Topics with the same subscribers and as many
 * partitions are cut alike, so that a member can join them by key.
 */
export function assignRanges(cohorts: readonly Cohort[]): Map<string, PartitionSet> {
  const targets = new Map<string, Set<PartitionKey>>();
  for (const { topics, members } of poolsOf(cohorts)) {
    for (const { id: topicId, partitionCount } of topics) {
      let next = 0;
      for (const [place, { id }] of members.entries()) {
        if (next === partitionCount) break;
        const end = next + Math.ceil((partitionCount - next) / (members.length - place));
        const target = targets.get(id) ?? new Set();
        while (next < end) target.add(partitionKey(topicId, next++));
        targets.set(id, target);
      }
    }
  }
  return targets;
}
