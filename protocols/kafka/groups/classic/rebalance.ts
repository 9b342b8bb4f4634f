import { ErrorCode } from '../../error-codes.ts';
import type { ClassicGroup } from './classic-group.ts';
import { failedSync, type SyncResult } from './types.ts';

/** Keeps a rebalance timeout of zero from turning the wait for absent static members into a busy loop. */
const MIN_JOIN_EXTENSION_MS = 1000;

/** Starts a rebalance. If one is collecting joins already, ends that phase when nobody is missing. */
export function rebalance(group: ClassicGroup, reason: string): void {
  if (group.state !== 'PreparingRebalance') prepare(group, reason);
  completeJoinIfReady(group);
}

export function completeJoinIfReady(group: ClassicGroup): void {
  if (group.state !== 'PreparingRebalance' || group.deadlines.has('initialDelay')) return;
  if (group.joins.size === group.roster.size && group.pendingIds.size === 0) completeJoin(group);
}

/** Sessions do not run out while their members wait, so each starts afresh here. */
export function answerSyncs(group: ClassicGroup, resultFor: (assignment: Buffer) => SyncResult): void {
  for (const member of group.roster.all()) {
    if (!group.syncs.has(member.id)) continue;
    group.syncs.answer(member.id, resultFor(member.assignment));
    group.renewSession(member);
  }
}

function prepare(group: ClassicGroup, reason: string): void {
  const wasEmpty = group.state === 'Empty';
  group.host.logger.info({ generation: group.generation, reason }, 'a group is rebalancing');
  group.moveTo('PreparingRebalance');
  group.deadlines.cancel('sync');
  answerSyncs(group, () => failedSync(ErrorCode.RebalanceInProgress));

  const delayMs = group.host.initialRebalanceDelayMs;
  if (!wasEmpty) group.deadlines.set('join', rebalanceTimeoutMs(group), () => completeJoin(group));
  else if (delayMs > 0) awaitMoreMembers(group, delayMs, rebalanceTimeoutMs(group) - delayMs);
  else completeJoin(group);
}

/** Members that start together should share one rebalance, so the first lasts while they keep arriving. */
function awaitMoreMembers(group: ClassicGroup, delayMs: number, remainingMs: number): void {
  group.isStillGrowing = false;
  group.deadlines.set('initialDelay', delayMs, () => {
    const nextMs = Math.min(group.host.initialRebalanceDelayMs, remainingMs);
    if (group.isStillGrowing && nextMs > 0) awaitMoreMembers(group, nextMs, remainingMs - nextMs);
    else completeJoin(group);
  });
}

function completeJoin(group: ClassicGroup): void {
  const { roster, joins } = group;
  group.deadlines.cancel('join');
  for (const member of roster.all()) {
    // A static member keeps its place until its session ends.
    if (!joins.has(member.id) && member.profile.instanceId === null) group.remove(member, 'it did not rejoin in time');
  }
  if (roster.size === 0) {
    becomeEmpty(group);
  } else if (joins.size === 0) {
    // Only absent static members are left, so nobody could lead.
    group.deadlines.set('join', Math.max(rebalanceTimeoutMs(group), MIN_JOIN_EXTENSION_MS), () => completeJoin(group));
  } else {
    startGeneration(group);
  }
}

function becomeEmpty(group: ClassicGroup): void {
  group.generation++;
  group.protocolName = null;
  group.moveTo('Empty');
  // Nobody waits for this. If it is lost, the old members come back after a restart and their sessions run out.
  group.host.store(group.snapshot(), () => {});
}

function startGeneration(group: ClassicGroup): void {
  const { roster, joins } = group;
  if (roster.leaderId === null || !joins.has(roster.leaderId)) roster.leaderId = joins.memberIds()[0] ?? null;
  group.generation++;
  group.protocolName = roster.electProtocol();
  group.moveTo('CompletingRebalance');
  for (const member of roster.all()) {
    member.isNew = false;
    member.owesSync = true;
    joins.answer(member.id, group.joinResult(member.id));
    group.renewSession(member);
  }
  group.deadlines.set('sync', rebalanceTimeoutMs(group), () => removeUnsynced(group));
}

/** Heartbeats alone must not let a member, least of all the leader, hold partitions that it never asked for. */
function removeUnsynced(group: ClassicGroup): void {
  const late = group.roster.all().filter((member) => member.owesSync);
  for (const member of late) group.remove(member, 'it did not ask for its assignment in time');
  if (late.length > 0) rebalance(group, 'a member did not sync');
}

function rebalanceTimeoutMs(group: ClassicGroup): number {
  return group.roster.all().reduce((longest, member) => Math.max(longest, member.profile.rebalanceTimeoutMs), 0);
}
