/** A topic id and a partition number as one value, so that sets of partitions are plain sets. */
export type PartitionKey = `${string}/${number}`;
export type PartitionSet = ReadonlySet<PartitionKey>;

export const NO_PARTITIONS: PartitionSet = new Set();

export interface TopicPartitions {
  readonly topicId: string;
  readonly partitions: readonly number[];
}

export function partitionKey(topicId: string, partition: number): PartitionKey {
  return `${topicId}/${partition}`;
}

export function toPartitionSet(topics: readonly TopicPartitions[]): PartitionSet {
  return new Set(topics.flatMap(({ topicId, partitions }) => partitions.map((each) => partitionKey(topicId, each))));
}

export function byTopic(set: PartitionSet): TopicPartitions[] {
  const topics = new Map<string, number[]>();
  for (const key of set) {
    const slash = key.lastIndexOf('/');
    const partitions = topics.get(key.slice(0, slash)) ?? [];
    partitions.push(Number(key.slice(slash + 1)));
    topics.set(key.slice(0, slash), partitions);
  }
  return Array.from(topics, ([topicId, partitions]) => ({ topicId, partitions: partitions.sort((a, b) => a - b) }));
}

export function filter(set: PartitionSet, keeps: (key: PartitionKey) => boolean): PartitionSet {
  return new Set([...set].filter(keeps));
}

export function isSubset(part: PartitionSet, whole: PartitionSet): boolean {
  return part.size <= whole.size && [...part].every((key) => whole.has(key));
}

export function areEqual(a: PartitionSet, b: PartitionSet): boolean {
  return a === b || (a.size === b.size && isSubset(a, b));
}

export function overlap(a: PartitionSet, b: PartitionSet): boolean {
  return [...a].some((key) => b.has(key));
}
