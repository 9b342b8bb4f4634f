import { createHash } from 'node:crypto';
import { ASSIGNORS, type Cohort } from './assignors/index.ts';
import type { ConsumerGroup } from './consumer-group.ts';
import { areEqual, NO_PARTITIONS } from './partition-set.ts';
import type { AssignableTopic, ConsumerMember, ConsumerProfile } from './types.ts';

/** Spares a large group from looking up all of its topics at every heartbeat. */
export const TOPIC_CHECK_INTERVAL_MS = 1000;

const subscriptionKeys = new WeakMap<ConsumerProfile, string>();

/** Equal for equal subscriptions. */
export function subscriptionKey(profile: ConsumerProfile): string {
  const { pattern, topicNames, restrictedUser, clientHost } = profile;
  const key =
    subscriptionKeys.get(profile) ?? digest([pattern, topicNames, restrictedUser && [restrictedUser, clientHost]]);
  subscriptionKeys.set(profile, key);
  return key;
}

/** Notices topics that have come, grown or gone, and computes new targets if the group has changed since the last. */
export function refreshTargets(group: ConsumerGroup): void {
  const { host, members } = group;
  const nowMs = host.livenessClock.nowMs();
  const isOutOfDate = group.epochs.groupEpoch > group.epochs.assignmentEpoch;
  if (!isOutOfDate && !group.awaitsPatterns && nowMs - group.topicsCheckedAtMs < TOPIC_CHECK_INTERVAL_MS) return;
  group.topicsCheckedAtMs = nowMs;
  group.awaitsPatterns = [...members.patterns.keys()].map((each) => host.topicsMatching(each)).includes(undefined);
  // To assign now would take partitions away only to give them back. A new group has none to lose, and needs an epoch.
  if (group.awaitsPatterns && group.epochs.assignmentEpoch > 0) return;

  const cohorts = cohortsOf(group);
  const topicsDigest = digestOfTopics(cohorts);
  if (!isOutOfDate && topicsDigest === group.epochs.topicsDigest) return;
  if (!isOutOfDate) group.raiseEpoch();
  assign(group, cohorts);
  group.setEpochs({ assignmentEpoch: group.epochs.groupEpoch, topicsDigest });
}

function assign(group: ConsumerGroup, cohorts: readonly Cohort[]): void {
  const assignor = group.members.electAssignor();
  const targets = ASSIGNORS[assignor](cohorts);
  for (const member of group.members.all()) {
    const target = targets.get(member.id) ?? NO_PARTITIONS;
    if (!areEqual(target, member.target)) group.put({ ...member, target });
  }
  const fields = { epoch: group.epochs.groupEpoch, assignor, members: group.members.size };
  group.host.logger.info(fields, 'a group has a new assignment');
}

function cohortsOf(group: ConsumerGroup): Cohort[] {
  const cohorts = new Map<string, { members: ConsumerMember[]; topics: AssignableTopic[] }>();
  for (const member of group.members.all()) {
    const key = subscriptionKey(member.profile);
    const cohort = cohorts.get(key) ?? { members: [], topics: topicsOf(group, member.profile) };
    cohort.members.push(member);
    cohorts.set(key, cohort);
  }
  return [...cohorts.values()];
}

function topicsOf({ host }: ConsumerGroup, profile: ConsumerProfile): AssignableTopic[] {
  const { topicNames, pattern, restrictedUser, clientHost } = profile;
  const isVisible = (name: string): boolean =>
    restrictedUser === undefined || host.mayDescribe({ name: restrictedUser, host: clientHost }, name);
  const matches = [...((pattern === '' ? undefined : host.topicsMatching(pattern)) ?? [])].filter(isVisible);
  return [...new Set([...topicNames, ...matches])].flatMap((name) => host.topic(name) ?? []);
}

/** It does not depend on the order of members or topics, which a restart may change. */
function digestOfTopics(cohorts: readonly Cohort[]): string {
  const digests = cohorts.map(({ topics }) => digest(topics.map((each) => `${each.id}/${each.partitionCount}`).sort()));
  return digest(digests.sort());
}

function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('base64');
}
