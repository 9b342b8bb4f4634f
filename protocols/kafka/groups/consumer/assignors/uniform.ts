import { type PartitionKey, type PartitionSet, partitionKey } from '../partition-set.ts';
import { type Cohort, type Pool, poolsOf } from './pools.ts';

/** One pass settles a group whose members subscribe alike. A tangle of subscriptions may be left slightly uneven. */
const MAX_PASSES = 32;

interface Worker {
  readonly target: Set<PartitionKey>;
  /** The sum of its shares' counts. */
  load: number;
}

/** A member's part in a pool. */
interface Share {
  readonly worker: Worker;
  /** The pool's partitions that it had before. */
  readonly previous: PartitionKey[];
  count: number;
}

interface Division {
  readonly partitions: readonly PartitionKey[];
  readonly shares: readonly Share[];
}

/**
 * Evens out the number of partitions, as far as subscriptions allow, and leaves partitions where they were if it can.
 * It first settles how many each member gets from each pool, and only then which.
 */
export function assignUniformly(cohorts: readonly Cohort[]): Map<string, PartitionSet> {
  const previousOwners = new Map<PartitionKey, string>();
  for (const { id, target } of cohorts.flatMap(({ members }) => members)) {
    for (const partition of target) previousOwners.set(partition, id);
  }
  const workers = new Map<string, Worker>();
  // The pools that leave the least choice go first.
  const pools = poolsOf(cohorts).sort((a, b) => a.members.length - b.members.length);
  const divisions = pools.map((pool) => divideAsBefore(pool, previousOwners, workers));
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    if (!divisions.map(level).includes(true)) break;
  }
  for (const division of divisions) handOut(division);
  return new Map(Array.from(workers, ([id, { target }]) => [id, target]));
}

function divideAsBefore(
  { topics, members }: Pool,
  previousOwners: ReadonlyMap<PartitionKey, string>,
  workers: Map<string, Worker>,
): Division {
  const shares = new Map<string | undefined, Share>();
  for (const { id } of members) {
    const worker = workers.get(id) ?? { target: new Set(), load: 0 };
    workers.set(id, worker);
    shares.set(id, { worker, previous: [], count: 0 });
  }
  const partitions = topics.flatMap(({ id, partitionCount }) =>
    Array.from({ length: partitionCount }, (_, partition) => partitionKey(id, partition)),
  );
  for (const partition of partitions) shares.get(previousOwners.get(partition))?.previous.push(partition);
  for (const share of shares.values()) setCount(share, share.previous.length);
  return { partitions, shares: [...shares.values()] };
}

function setCount(share: Share, count: number): void {
  share.worker.load += count - share.count;
  share.count = count;
}

function loadElsewhere({ worker, count }: Share): number {
  return worker.load - count;
}

/** Pours a pool over its members as water over uneven ground. Returns whether any share has changed. */
function level({ partitions, shares }: Division): boolean {
  const waterline = highestLevel(shares.map(loadElsewhere), partitions.length);
  const quotaOf = (share: Share): number => Math.max(0, waterline - loadElsewhere(share));
  const leftOver = partitions.length - shares.reduce((sum, share) => sum + quotaOf(share), 0);
  // What is left over goes to those who have it now, then to those who had it before.
  const claim = (share: Share): number =>
    2 * Number(share.count > quotaOf(share)) + Number(share.previous.length > quotaOf(share));
  const candidates = shares.filter((share) => loadElsewhere(share) <= waterline);
  const getsOneMore = new Set(candidates.sort((a, b) => claim(b) - claim(a)).slice(0, leftOver));
  let hasChanged = false;
  for (const share of shares) {
    const count = quotaOf(share) + Number(getsOneMore.has(share));
    hasChanged ||= count !== share.count;
    setCount(share, count);
  }
  return hasChanged;
}

/** The highest load to which `amount` can raise all of `loads`. */
function highestLevel(loads: readonly number[], amount: number): number {
  const ascending = loads.toSorted((a, b) => a - b);
  let total = amount;
  let covered = 0;
  for (const load of ascending) {
    if (load * covered > total) break;
    total += load;
    covered++;
  }
  return Math.floor(total / covered);
}

/** Deals the partitions that move one at a time, so that each topic is spread over the members. */
function handOut({ partitions, shares }: Division): void {
  const kept = new Set<PartitionKey>();
  const vacancies: { readonly worker: Worker; readonly round: number }[] = [];
  for (const { worker, previous, count } of shares) {
    for (const partition of previous.slice(0, count)) {
      worker.target.add(partition);
      kept.add(partition);
    }
    for (let round = 0; round < count - previous.length; round++) vacancies.push({ worker, round });
  }
  vacancies.sort((a, b) => a.round - b.round);
  const moving = partitions.filter((partition) => !kept.has(partition));
  for (const [index, partition] of moving.entries()) vacancies[index]?.worker.target.add(partition);
}
