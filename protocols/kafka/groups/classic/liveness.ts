import { ErrorCode } from '../../error-codes.ts';
import type { MemberClaim } from '../group.ts';
import { ClassicGroup } from './classic-group.ts';
import { completeJoinIfReady, rebalance } from './rebalance.ts';
import type { ClassicHost, ClassicSnapshot, Leaver } from './types.ts';

/** A new group, or a stored one whose members' sessions start now. */
export function openClassicGroup(host: ClassicHost, snapshot?: ClassicSnapshot): ClassicGroup {
  return new ClassicGroup(host, endSession, snapshot);
}

export function heartbeat(group: ClassicGroup, claim: MemberClaim): ErrorCode {
  const member = group.verify(claim);
  if (typeof member === 'number') return member;
  group.renewSession(member);
  return group.state === 'PreparingRebalance' ? ErrorCode.RebalanceInProgress : ErrorCode.None;
}

/** Gives one outcome for each leaver. They share one rebalance. */
export function leave(group: ClassicGroup, leavers: readonly Leaver[]): ErrorCode[] {
  const outcomes = leavers.map((leaver) => removeLeaver(group, leaver));
  if (outcomes.includes(ErrorCode.None) && group.state !== 'Empty') rebalance(group, 'a member left');
  return outcomes;
}

function removeLeaver(group: ClassicGroup, leaver: Leaver): ErrorCode {
  if (group.pendingIds.has(leaver.memberId)) {
    group.dismiss(leaver.memberId, ErrorCode.UnknownMemberId);
    return ErrorCode.None;
  }
  // An admin tool names a static member by its instance id alone.
  const named = leaver.memberId === '' ? group.roster.getStatic(leaver.instanceId) : undefined;
  const member = named ?? group.roster.identify(leaver);
  if (typeof member === 'number') return member;
  group.remove(member, named ? 'it was removed by its instance id' : 'it left');
  return ErrorCode.None;
}

function endSession(group: ClassicGroup, memberId: string): void {
  const member = group.roster.get(memberId);
  if (!member) {
    group.pendingIds.delete(memberId);
    completeJoinIfReady(group);
    return;
  }
  // A client sends no heartbeats while its request is parked. The answer renews its session.
  if (!member.isNew && (group.joins.has(memberId) || group.syncs.has(memberId))) return;
  group.remove(member, 'its session timed out');
  rebalance(group, 'a session timed out');
}
