import { ErrorCode } from '../../../protocols/kafka/error-codes.ts';
import { chunksOf } from './chunks.ts';
import { asOutcome, CopyFailure } from './client/failure.ts';
import { commitOffsets, fetchOffsets, type GroupOffset, listGroups } from './client/groups.ts';
import { listOffsets } from './client/partitions.ts';
import { type GroupPlan, IS_LIVE, planGroup, type TargetView } from './plan-group.ts';
import type { GroupReport } from './report.ts';
import { answered, type CopyRun, soundPartitions, type TopicCopy, targetOf } from './run.ts';
import type { SourceGroup } from './source-groups.ts';

const GROUPS_AT_A_TIME = 32;

const keyOf = ({ topic, partition }: GroupOffset): string => `${topic}/${partition}`;

function statusOf({ failure, lag, hasMoved }: GroupPlan): GroupReport['status'] {
  if (failure) return 'failed';
  if (lag) return 'behind';
  return hasMoved ? 'moved' : 'copied';
}

/** Reads the offsets back, so that the report has what the target has. */
async function reportOn({ target }: CopyRun, plan: GroupPlan): Promise<GroupReport> {
  const { id, offsets } = plan.group;
  const present = await fetchOffsets(target, id).catch(asOutcome);
  if (present instanceof CopyFailure) plan.failure ??= present.message;
  const stored = new Map(present instanceof CopyFailure ? [] : present.map((each) => [keyOf(each), each.offset]));
  if (plan.commits.some((commit) => stored.get(keyOf(commit)) !== commit.offset)) {
    plan.failure ??= 'its offsets in Headrace are not those that were just committed';
  }
  return {
    id,
    status: statusOf(plan),
    offsets: offsets.map((each) => ({
      topic: each.topic,
      partition: each.partition,
      source: each.offset,
      target: stored.get(keyOf(each)) ?? null,
    })),
    detail: plan.failure ?? plan.lag,
  };
}

async function planFor(run: CopyRun, view: TargetView, group: SourceGroup): Promise<GroupPlan> {
  const present = await fetchOffsets(run.target, group.id).catch(asOutcome);
  if (!(present instanceof CopyFailure)) return planGroup(run, view, group, present);
  return { group, commits: [], changes: [], hasMoved: false, failure: present.message };
}

/** Gives whether the plan's offsets are in place. */
async function commit({ target }: CopyRun, plan: GroupPlan): Promise<boolean> {
  if (plan.commits.length === 0) return true;
  const failure = await commitOffsets(target, plan.group.id, plan.commits).catch(asOutcome);
  if (failure) plan.failure = failure.code === ErrorCode.UnknownMemberId ? IS_LIVE : failure.message;
  return !failure;
}

async function copySome(run: CopyRun, view: TargetView, groups: readonly SourceGroup[]): Promise<GroupReport[]> {
  const { journal } = run;
  const plans = await Promise.all(groups.map((group) => planFor(run, view, group)));
  const undoings = plans.map(({ changes }) =>
    changes.map((change) => ({ ...change, offsets: journal.offsetsGivenTo(change.groupId, change.topicId) })),
  );
  await journal.saveGroups(plans.flatMap(({ changes }) => changes));
  const areInPlace = await Promise.all(plans.map((plan) => commit(run, plan)));
  // Or the next run would take a group that has just come alive for one that started from these offsets.
  await journal.saveGroups(undoings.filter((_, at) => !areInPlace[at] && plans[at]?.failure === IS_LIVE).flat());
  return Promise.all(plans.map((plan) => reportOn(run, plan)));
}

/** Gives each group the target offsets of the records that it would read next in the source. */
export async function copyGroups(
  run: CopyRun,
  topics: ReadonlyMap<string, TopicCopy>,
  groups: readonly SourceGroup[],
): Promise<GroupReport[]> {
  if (groups.length === 0) return [];
  const partitions = soundPartitions([...topics.values()]);
  const starts = answered(run, partitions, await listOffsets(run.target, partitions.map(targetOf), 'start'));
  const listed = await listGroups(run.target);
  const view: TargetView = {
    topics,
    starts: new Map(starts.map(([partition, { offset }]) => [partition, offset])),
    hasMembers: (groupId) => listed.get(groupId)?.hasMembers === true,
  };
  const reports: GroupReport[] = [];
  for (const some of chunksOf(groups, GROUPS_AT_A_TIME)) reports.push(...(await copySome(run, view, some)));
  return reports;
}

/** What a dry run can say before the records are there. */
export async function previewGroups({ target }: CopyRun, groups: readonly SourceGroup[]): Promise<GroupReport[]> {
  const listed = await listGroups(target);
  return groups.map(({ id, offsets, failure }) => ({
    id,
    status: failure ? 'failed' : 'planned',
    offsets: offsets.map(({ topic, partition, offset }) => ({ topic, partition, source: offset, target: null })),
    detail: failure ?? (listed.get(id)?.hasMembers ? 'it has members on Headrace, and would be left alone' : undefined),
  }));
}
