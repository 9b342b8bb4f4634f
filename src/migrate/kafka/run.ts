import type { Cluster } from './client/cluster.ts';
import { CopyFailure } from './client/failure.ts';
import type { Outcomes, Place } from './client/leaders.ts';
import type { Configs } from './client/topics.ts';
import type { Journal } from './journal.ts';
import type { Findings } from './report.ts';

/** What every step of one run of the command works with. */
export interface CopyRun {
  readonly source: Cluster;
  readonly target: Cluster;
  readonly journal: Journal;
  readonly findings: Findings;
}

export interface TopicCopy {
  readonly name: string;
  readonly sourceId: string;
  /** Empty until the topic exists in the target. */
  targetId: string;
  partitions: PartitionCopy[];
  /** The source's, as the target is to have them in the end. */
  configs: Configs;
  /** These override `configs` while records are written that the topic would otherwise change or refuse. */
  readonly relaxed: Map<string, string>;
  /** What this run last set in the target, as JSON. */
  appliedConfigs?: string;
  /** The most to read from one partition at a time. */
  fetchBytes: number;
  recordsThisRun: number;
  /** Why the run does no more for this topic. */
  failure?: string;
}

export interface PartitionCopy {
  readonly topic: TopicCopy;
  readonly index: number;
  /** The source's offsets, as last seen. */
  readonly bounds: { start: number; stable: number; end: number };
}

export function sourceOf({ topic, index }: PartitionCopy): Place {
  return { name: topic.name, topicId: topic.sourceId, index };
}

export function targetOf({ topic, index }: PartitionCopy): Place {
  return { name: topic.name, topicId: topic.targetId, index };
}

export function isSound({ failure }: TopicCopy): boolean {
  return failure === undefined;
}

export function soundPartitions(topics: readonly TopicCopy[]): PartitionCopy[] {
  return topics.filter(isSound).flatMap(({ partitions }) => partitions);
}

export function giveUp({ findings }: CopyRun, topic: TopicCopy, reason: string): void {
  if (!isSound(topic)) return;
  topic.failure = reason;
  findings.announce(`gave up on ${topic.name}: ${reason}`);
}

/** Pairs each item with its answer, and gives up on the topics of those that have none. */
export function answered<Item extends { readonly topic: TopicCopy }, Answer>(
  run: CopyRun,
  items: readonly Item[],
  outcomes: Outcomes<Answer>,
): [Item, Answer][] {
  const pairs: [Item, Answer][] = [];
  for (const [index, item] of items.entries()) {
    const outcome = outcomes[index] as Answer | CopyFailure;
    if (outcome instanceof CopyFailure) giveUp(run, item.topic, outcome.message);
    else pairs.push([item, outcome]);
  }
  return pairs.filter(([{ topic }]) => isSound(topic));
}

/** The source offset to read next. */
export function positionOf({ journal }: CopyRun, partition: PartitionCopy): number {
  return Math.max(journal.progressOf(targetOf(partition)).next ?? 0, partition.bounds.start);
}
