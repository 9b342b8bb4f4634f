import type { CopyReport } from '../../migrate/kafka/report.ts';
import { paragraphs, table } from '../output/table.ts';

function verdictOf({ dryRun, isComplete, topics, groups, problems }: CopyReport): string {
  if (dryRun) return `This was a dry run, and changed nothing.${isComplete ? '' : ' The copy would not be complete.'}`;
  if (isComplete) return 'The copy is complete.';
  const hasFailed = problems.length > 0 || [...topics, ...groups].some(({ status }) => status === 'failed');
  return hasFailed
    ? 'The copy is not complete.'
    : 'The copy is behind. Stop the clients of the source, and run this again before they move.';
}

export function reportText(report: CopyReport): string {
  const sections = [
    table(
      ['TOPIC', 'STATUS', 'PARTITIONS', 'RECORDS', 'THIS RUN', 'LEFT', 'OFFSETS', ''],
      report.topics.map((topic) => [
        topic.name,
        topic.status,
        topic.partitions,
        topic.records,
        topic.recordsThisRun,
        topic.offsetsLeft,
        report.dryRun || topic.status === 'failed' ? null : topic.hasSameOffsets ? 'same' : 'renumbered',
        topic.detail ?? '',
      ]),
    ),
    table(
      ['GROUP', 'STATUS', 'PARTITIONS', ''],
      report.groups.map(({ id, status, offsets, detail }) => [id, status, offsets.length, detail ?? '']),
    ),
    table(
      ['NOT CARRIED OVER', 'NAME', 'WHY'],
      report.notCopied.map(({ kind, name, reason }) => [kind, name, reason]),
    ),
    table(
      ['PROBLEMS'],
      report.problems.map((problem) => [problem]),
    ),
    verdictOf(report),
  ];
  return `${paragraphs(...sections)}\n`;
}
