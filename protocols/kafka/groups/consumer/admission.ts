import { ErrorCode } from '../../error-codes.ts';
import { Refusal } from '../../refusal.ts';
import type { ConsumerGroup } from './consumer-group.ts';
import { profileBytes } from './members.ts';
import { isSubset } from './partition-set.ts';
import { type ConsumerMember, type ConsumerProfile, Epoch, type HeartbeatRequest } from './types.ts';

/** The member that sent a heartbeat other than a join, or the reason to refuse it. One that leaves needs no epoch. */
export function identify({ members }: ConsumerGroup, request: HeartbeatRequest): ConsumerMember | Refusal {
  const { memberId, instanceId, epoch } = request;
  const member = instanceId === null ? members.get(memberId) : members.getStatic(instanceId);
  if (!member) return new Refusal(ErrorCode.UnknownMemberId, 'the group has no such member');
  if (member.id !== memberId) return new Refusal(ErrorCode.FencedInstanceId, 'another member has the instance id');
  if (epoch < Epoch.Join || epoch === member.epoch || hasMissedAnAnswer(member, request)) return member;
  const message = `the member's epoch is ${member.epoch}, not ${epoch}; it must give up its partitions and join again`;
  return new Refusal(ErrorCode.FencedMemberEpoch, message);
}

function hasMissedAnAnswer(member: ConsumerMember, { epoch, owned }: HeartbeatRequest): boolean {
  if (member.epoch === Epoch.Away || epoch !== member.previousEpoch) return false;
  return owned !== null && isSubset(owned, member.assigned);
}

/** Refuses a profile, for a new member or in place of that of `known`, that would take the group past a limit. */
export function checkRoom(
  { members, host }: ConsumerGroup,
  known: ConsumerMember | undefined,
  profile: ConsumerProfile,
): Refusal | undefined {
  const { maxMembers, maxMembershipBytes, maxPatternsPerGroup } = host.limits;
  const full = (limit: string): Refusal => new Refusal(ErrorCode.GroupMaxSizeReached, `a group may have ${limit}`);
  const size = members.size + (known ? 0 : 1);
  if (!known && size > maxMembers) return full(`${maxMembers} members`);
  // Each member's record repeats the group id.
  const keyBytes = size * Buffer.byteLength(host.groupId);
  const bytes = keyBytes + members.profileBytes + profileBytes(profile) - (known ? profileBytes(known.profile) : 0);
  if (bytes > maxMembershipBytes) return full(`${maxMembershipBytes} bytes of names and subscriptions`);
  const addsPattern = profile.pattern !== '' && !members.patterns.has(profile.pattern);
  const freesPattern = known !== undefined && members.patterns.get(known.profile.pattern) === 1;
  const hasTooMany = addsPattern && !freesPattern && members.patterns.size >= maxPatternsPerGroup;
  return hasTooMany ? full(`${maxPatternsPerGroup} different patterns`) : undefined;
}
