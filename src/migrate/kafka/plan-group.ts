import { groupedBy } from './chunks.ts';
import type { GroupOffset } from './client/groups.ts';
import type { GivenOffset, GroupChange } from './journal.ts';
import { type CopyRun, isSound, type PartitionCopy, positionOf, type TopicCopy, targetOf } from './run.ts';
import type { SourceGroup } from './source-groups.ts';

/** What the target has, as far as groups are concerned. */
export interface TargetView {
  readonly topics: ReadonlyMap<string, TopicCopy>;
  readonly starts: ReadonlyMap<PartitionCopy, number>;
  hasMembers(groupId: string): boolean;
}

export interface GroupPlan {
  readonly group: SourceGroup;
  readonly commits: GroupOffset[];
  readonly changes: GroupChange[];
  /** In some topic it has run on the target, since it was last given offsets. */
  hasMoved: boolean;
  failure?: string | undefined;
  /** Why the offsets will not do yet. */
  lag?: string | undefined;
}

export const IS_LIVE = 'it has members on Headrace, so its offsets there were left alone, and they are not up to date';
const WAS_USED = 'it has committed on Headrace too, so its offsets there were left alone, and they are not up to date';

/** If retention in the target has removed the record, the group gets the next, and not whatever its reset policy says. */
async function targetOffsetFor(
  { journal, findings }: CopyRun,
  groupId: string,
  partition: PartitionCopy,
  { source, start, given }: { source: number; start: number; given: GivenOffset | undefined },
): Promise<number> {
  const place = targetOf(partition);
  const exact = given?.source === source ? given.target : await journal.translate(place, source);
  if (exact >= start) return exact;
  const missed = start - Math.max(exact, await journal.translate(place, partition.bounds.start));
  if (missed > 0) {
    const records = `${missed} records of partition ${place.index} of ${place.name}`;
    findings.addProblem(
      `Headrace has removed ${records} that ${groupId} has yet to read, and that the source still has`,
    );
  }
  return start;
}

async function planTopic(
  run: CopyRun,
  view: TargetView,
  plan: GroupPlan,
  topic: TopicCopy,
  { wanted, present }: { wanted: readonly GroupOffset[]; present: readonly GroupOffset[] },
): Promise<void> {
  const groupId = plan.group.id;
  const given = run.journal.offsetsGivenTo(groupId, topic.targetId);
  const current = new Map(present.map((offset) => [offset.partition, offset]));
  const isLive = view.hasMembers(groupId);
  const wasUsed = present.some(
    ({ partition, offset }) => offset !== given[partition]?.target && offset !== given[partition]?.replaced,
  );
  const offsets = { ...given };
  const commitsBefore = plan.commits.length;
  let hasChanged = false;
  for (const offset of wanted) {
    const index = offset.partition;
    const partition = topic.partitions[index];
    // A partition that is newer than this pass waits for the next.
    const source = partition ? Math.min(offset.offset, positionOf(run, partition)) : -1;
    if (source < offset.offset) plan.lag = `its offset in partition ${index} of ${topic.name} is past what is copied`;
    if (!partition) continue;
    if (isLive || wasUsed) {
      plan.hasMoved = true;
      if (given[index]?.source !== source) plan.failure = isLive ? IS_LIVE : WAS_USED;
      continue;
    }
    const start = view.starts.get(partition) ?? 0;
    const target = await targetOffsetFor(run, groupId, partition, { source, start, given: given[index] });
    const now = current.get(index);
    const isInPlace = now?.offset === target && (now.metadata ?? '') === (offset.metadata ?? '');
    if (!isInPlace) plan.commits.push({ ...offset, offset: target });
    hasChanged ||= given[index]?.source !== source;
    offsets[index] = { source, target, replaced: now?.offset ?? null };
  }
  if (hasChanged || plan.commits.length > commitsBefore)
    plan.changes.push({ groupId, topicId: topic.targetId, offsets });
}

/** Works out what to commit for a group that has `present` in the target. A topic that it has read there is left alone. */
export async function planGroup(
  run: CopyRun,
  view: TargetView,
  group: SourceGroup,
  present: readonly GroupOffset[],
): Promise<GroupPlan> {
  const plan: GroupPlan = { group, commits: [], changes: [], hasMoved: false, failure: group.failure };
  if (group.hasMembers) plan.lag = 'it still has members on the source';
  const presentByTopic = groupedBy(present, ({ topic }) => topic);
  for (const [name, wanted] of groupedBy(group.offsets, ({ topic }) => topic)) {
    const topic = view.topics.get(name) as TopicCopy;
    if (isSound(topic)) await planTopic(run, view, plan, topic, { wanted, present: presentByTopic.get(name) ?? [] });
    else plan.failure ??= `its topic ${name} failed`;
  }
  return plan;
}
