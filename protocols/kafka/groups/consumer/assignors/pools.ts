import type { PartitionSet } from '../partition-set.ts';
import type { AssignableTopic } from '../types.ts';

export interface Subscriber {
  readonly id: string;
  readonly profile: { readonly instanceId: string | null };
  /** From the last assignment. */
  readonly target: PartitionSet;
}

/** Members with the same subscription, and its topics. */
export interface Cohort {
  readonly members: readonly Subscriber[];
  readonly topics: readonly AssignableTopic[];
}

/** Gives every partition to one of its topic's subscribers. The result is by member id, and may omit those with none. */
export type Assignor = (cohorts: readonly Cohort[]) => ReadonlyMap<string, PartitionSet>;

/** Topics with the same subscribers. Most groups have one pool, however many topics and members they have. */
export interface Pool {
  readonly topics: AssignableTopic[];
  /** Static members come first, by instance id, so that a restart does not change their places. */
  readonly members: readonly Subscriber[];
}

export function poolsOf(cohorts: readonly Cohort[]): Pool[] {
  const audiences = new Map<string, { topic: AssignableTopic; cohortIndexes: number[] }>();
  for (const [index, { topics }] of cohorts.entries()) {
    for (const topic of topics) {
      const audience = audiences.get(topic.name) ?? { topic, cohortIndexes: [] };
      audience.cohortIndexes.push(index);
      audiences.set(topic.name, audience);
    }
  }
  const pools = new Map<string, Pool>();
  for (const [, { topic, cohortIndexes }] of [...audiences].sort(([a], [b]) => compare(a, b))) {
    const key = cohortIndexes.join();
    const pool = pools.get(key) ?? {
      topics: [],
      members: cohortIndexes.flatMap((index) => cohorts[index]?.members ?? []).sort(byPlace),
    };
    pool.topics.push(topic);
    pools.set(key, pool);
  }
  return [...pools.values()];
}

function byPlace(a: Subscriber, b: Subscriber): number {
  const [first, second] = [a.profile.instanceId, b.profile.instanceId];
  if (first === null) return second === null ? compare(a.id, b.id) : 1;
  return second === null ? -1 : compare(first, second);
}

function compare(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
