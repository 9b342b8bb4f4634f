import { ErrorCode } from '../../error-codes.ts';
import type { ClassicGroup } from './classic-group.ts';
import { rebalance } from './rebalance.ts';
import { type Member, profileBytes } from './roster.ts';
import { failedJoin, type JoinRequest, type JoinResult, NO_BYTES, type Protocol, type Reply } from './types.ts';

/** A member id starts with a name that the client chose, and must still fit in a protocol string. */
const MAX_ID_PREFIX_BYTES = 1024;

export function join(group: ClassicGroup, request: JoinRequest, reply: Reply<JoinResult>): void {
  const { memberId, profile } = request;
  if (!hasRoomFor(group, request)) reply(failedJoin(ErrorCode.GroupMaxSizeReached, ''));
  else if (!isCompatible(group, request)) reply(failedJoin(ErrorCode.InconsistentGroupProtocol, memberId));
  else if (memberId === '') joinWithoutId(group, request, reply);
  else if (group.pendingIds.has(memberId) && profile.instanceId === null) addMember(group, memberId, request, reply);
  else rejoin(group, request, reply);
}

function hasRoomFor({ roster, host }: ClassicGroup, { memberId, profile }: JoinRequest): boolean {
  const known = roster.get(memberId) ?? roster.getStatic(profile.instanceId);
  if (!known && roster.size >= host.limits.maxMembers) return false;
  const freedBytes = known ? profileBytes(known.profile) : 0;
  return roster.sizeBytes - freedBytes + profileBytes(profile) <= host.limits.maxMembershipBytes;
}

function isCompatible(group: ClassicGroup, { protocolType, profile }: JoinRequest): boolean {
  const typeFits = group.state === 'Empty' ? protocolType !== '' : protocolType === group.protocolType;
  return typeFits && group.roster.firstShared(profile.protocols) !== undefined;
}

function joinWithoutId(group: ClassicGroup, request: JoinRequest, reply: Reply<JoinResult>): void {
  const { instanceId, clientId } = request.profile;
  const prefix = Buffer.from(instanceId ?? clientId).toString('utf8', 0, MAX_ID_PREFIX_BYTES);
  const memberId = `${prefix}-${group.host.uniqueId()}`;
  const predecessor = group.roster.getStatic(instanceId);
  if (predecessor) {
    replaceStaticMember(group, predecessor, memberId, request, reply);
  } else if (instanceId === null && request.canRetryWithId) {
    // A client that gives up and retries then comes back under the same id, instead of leaving a ghost each time.
    reserveId(group, memberId, request.profile.sessionTimeoutMs);
    reply(failedJoin(ErrorCode.MemberIdRequired, memberId));
  } else {
    addMember(group, memberId, request, reply);
  }
}

function reserveId(group: ClassicGroup, memberId: string, timeoutMs: number): void {
  const [oldest] = group.pendingIds;
  if (oldest !== undefined && group.pendingIds.size >= group.host.limits.maxPendingMembers) {
    group.dismiss(oldest, ErrorCode.UnknownMemberId);
  }
  group.pendingIds.add(memberId);
  group.startSession(memberId, timeoutMs);
}

function addMember(group: ClassicGroup, id: string, request: JoinRequest, reply: Reply<JoinResult>): void {
  group.pendingIds.delete(id);
  group.protocolType = request.protocolType;
  group.isStillGrowing = true;
  group.roster.add({ id, profile: request.profile, assignment: NO_BYTES, isNew: true, owesSync: false });
  group.startSession(id, group.host.limits.newMemberJoinTimeoutMs);
  park(group, id, reply);
  rebalance(group, 'a member joined');
}

function rejoin(group: ClassicGroup, { memberId, profile }: JoinRequest, reply: Reply<JoinResult>): void {
  const member = group.roster.identify({ memberId, instanceId: profile.instanceId });
  if (typeof member === 'number') {
    reply(failedJoin(member, memberId));
    return;
  }
  const isUnchanged = areSameProtocols(member.profile.protocols, profile.protocols);
  // The leader rejoins a stable group to have it rebalance, as when a topic has gained partitions.
  const isStableFollower = group.state === 'Stable' && memberId !== group.roster.leaderId;
  if (isUnchanged && (isStableFollower || group.state === 'CompletingRebalance')) {
    // It has only missed the answer.
    reply(group.joinResult(memberId));
    return;
  }
  group.roster.replace(member, memberId, { ...profile, instanceId: member.profile.instanceId });
  park(group, memberId, reply);
  rebalance(group, isUnchanged ? 'the leader rejoined' : 'a member changed its metadata');
}

/** A static member has restarted. Its old id is fenced, and a stable group carries on if the protocol still stands. */
function replaceStaticMember(
  group: ClassicGroup,
  predecessor: Member,
  memberId: string,
  request: JoinRequest,
  reply: Reply<JoinResult>,
): void {
  const previousLeader = group.roster.leaderId ?? '';
  group.dismiss(predecessor.id, ErrorCode.FencedInstanceId);
  const member = group.roster.replace(predecessor, memberId, request.profile);
  member.isNew = false;
  group.renewSession(member);
  park(group, memberId, reply);
  if (group.state !== 'Stable' || group.roster.electProtocol() !== group.protocolName) {
    rebalance(group, 'a static member restarted');
    return;
  }
  // Were the new id not stored first, a restart of the broker would fence the live member in favour of the dead one.
  group.host.store(group.snapshot(), (error) => {
    // A rebalance that began meanwhile has taken the parked request over.
    if (group.state !== 'Stable' || group.joins.get(memberId) !== reply) return;
    const result = resumedGeneration(group, memberId, request.canSkipAssignment, previousLeader);
    group.joins.answer(memberId, error === ErrorCode.None ? result : failedJoin(error, ''));
    group.renewSession(member);
  });
}

/** A stable group would not hand out new assignments, so a returning leader must be kept from making any. */
function resumedGeneration(group: ClassicGroup, memberId: string, canSkip: boolean, oldLeader: string): JoinResult {
  const result = group.joinResult(memberId);
  // An older client is kept from it by being told that its former self still leads.
  if (!canSkip) return { ...result, leader: oldLeader, members: [] };
  return { ...result, skipAssignment: result.leader === memberId };
}

function park(group: ClassicGroup, memberId: string, reply: Reply<JoinResult>): void {
  group.joins.park(memberId, reply, failedJoin(ErrorCode.RebalanceInProgress, memberId));
}

function areSameProtocols(known: readonly Protocol[], offered: readonly Protocol[]): boolean {
  const isSame = ({ name, metadata }: Protocol, index: number): boolean =>
    name === offered[index]?.name && metadata.equals(offered[index].metadata);
  return known.length === offered.length && known.every(isSame);
}
