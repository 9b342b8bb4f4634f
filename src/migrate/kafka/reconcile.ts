import type { GroupReport, TopicReport } from './report.ts';
import { type CopyRun, type PartitionCopy, positionOf, type TopicCopy, targetOf } from './run.ts';
import type { SourceGroup } from './source-groups.ts';

export function offsetsLeftIn(run: CopyRun, partitions: readonly PartitionCopy[]): number {
  return partitions.reduce((sum, partition) => sum + Math.max(0, partition.bounds.end - positionOf(run, partition)), 0);
}

function lagOf({ partitions }: TopicCopy): string {
  const held = partitions.find(({ bounds }) => bounds.stable < bounds.end);
  if (!held) return 'the source has more by now';
  return `a transaction is open in partition ${held.index} of the source, from offset ${held.bounds.stable}`;
}

/** Compares the journal, which `settle` has checked against the target, with the source's bounds. */
export function reportOnTopic(run: CopyRun, topic: TopicCopy, isDryRun: boolean): TopicReport {
  const { name, partitions, recordsThisRun, failure } = topic;
  const counts = partitions.map((partition) => run.journal.progressOf(targetOf(partition)).copied);
  const offsetsLeft = offsetsLeftIn(run, partitions);
  const isBehind =
    !isDryRun && (offsetsLeft > 0 || run.target.topics.get(name)?.partitions.length !== partitions.length);
  const unfailed = isBehind ? 'behind' : isDryRun ? 'planned' : 'copied';
  return {
    name,
    partitions: partitions.length,
    status: failure ? 'failed' : unfailed,
    records: counts.reduce((sum, count) => sum + count, 0),
    recordsThisRun,
    offsetsLeft,
    hasSameOffsets: partitions.every((partition, at) => positionOf(run, partition) === counts[at]),
    configs: Object.fromEntries(topic.configs),
    detail: failure ?? (isBehind ? lagOf(topic) : undefined),
  };
}

const positionsOf = (offsets: readonly string[]): string => offsets.toSorted().join();

/** Marks the groups that have committed in the source since their offsets were read. */
export function reconcileGroups(copied: readonly GroupReport[], now: readonly SourceGroup[]): GroupReport[] {
  const reports = new Map(copied.map((report) => [report.id, report]));
  for (const { id, offsets, hasMembers, failure } of now) {
    const report = reports.get(id) ?? { id, status: 'copied', offsets: [] };
    if (report.status === 'failed' || report.status === 'behind') continue;
    const before = positionsOf(report.offsets.map(({ topic, partition, source }) => `${topic}/${partition}/${source}`));
    const after = positionsOf(offsets.map(({ topic, partition, offset }) => `${topic}/${partition}/${offset}`));
    if (failure) reports.set(id, { ...report, status: 'failed', detail: failure });
    else if (hasMembers || before !== after) {
      reports.set(id, { ...report, status: 'behind', detail: 'it has been active on the source during the copy' });
    }
  }
  return [...reports.values()];
}
