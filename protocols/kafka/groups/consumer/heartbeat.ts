import { isDeepStrictEqual } from 'node:util';
import { ErrorCode } from '../../error-codes.ts';
import { Refusal } from '../../refusal.ts';
import { checkRoom, identify } from './admission.ts';
import type { ConsumerGroup } from './consumer-group.ts';
import { areEqual, NO_PARTITIONS } from './partition-set.ts';
import { reconcile } from './reconcile.ts';
import { refreshTargets, subscriptionKey } from './targets.ts';
import {
  type ConsumerMember,
  type ConsumerProfile,
  Epoch,
  type HeartbeatRequest,
  type HeartbeatResult,
} from './types.ts';

/** For a member that waits for partitions, so that it takes them up soon after they are free. */
const WAITING_INTERVAL_MS = 500;
const UNCHANGED_TIMEOUT = -1;

export type HeartbeatOutcome = HeartbeatResult | Refusal;

/** Replies once what the reply tells is durable, so that a restart takes back no epoch and no partition. */
export function heartbeat(
  group: ConsumerGroup,
  request: HeartbeatRequest,
  reply: (outcome: HeartbeatOutcome) => void,
): void {
  const outcome = request.epoch < Epoch.Join ? leave(group, request) : stay(group, request);
  group.saver.save((error) => reply(error === ErrorCode.None ? outcome : new Refusal(error)));
}

function leave(group: ConsumerGroup, request: HeartbeatRequest): HeartbeatOutcome {
  const member = identify(group, request);
  if (member instanceof Refusal) return member;
  // One that is away keeps its partitions for as long as its session lasts.
  if (request.epoch === Epoch.Away) group.put({ ...member, epoch: Epoch.Away, revoking: NO_PARTITIONS });
  else group.remove(member, 'it left');
  return { memberId: member.id, epoch: request.epoch, intervalMs: 0, assignment: null };
}

function stay(group: ConsumerGroup, request: HeartbeatRequest): HeartbeatOutcome {
  const known = request.epoch === Epoch.Join ? findJoiner(group, request) : identify(group, request);
  if (known instanceof Refusal) return known;
  const profile = updatedProfile(known?.profile, request);
  const refusal = profile === known?.profile ? undefined : checkRoom(group, known, profile);
  if (refusal) return refusal;

  const admitted = admit(group, known, request, profile);
  group.renewSession(admitted);
  refreshTargets(group);
  const before = group.members.get(admitted.id) ?? admitted;
  const member = reconcile(group, before, request);
  if (member !== before) group.put(member);

  const isNews = request.epoch !== before.epoch || !areEqual(member.assigned, before.assigned);
  const assignment = isNews || isFull(request) ? member.assigned : null;
  return { memberId: member.id, epoch: member.epoch, intervalMs: intervalFor(group, member), assignment };
}

/** The member that a joiner is, or whose place it takes. */
function findJoiner({ members }: ConsumerGroup, request: HeartbeatRequest): ConsumerMember | Refusal | undefined {
  const namesake = members.get(request.memberId);
  const predecessor = request.instanceId === null ? undefined : members.getStatic(request.instanceId);
  if (!predecessor || predecessor === namesake) return namesake;
  if (namesake) return new Refusal(ErrorCode.FencedInstanceId, 'the instance id belongs to another member');
  if (predecessor.epoch === Epoch.Away) return predecessor;
  return new Refusal(ErrorCode.UnreleasedInstanceId, 'a member with this instance id is still in the group');
}

function admit(
  group: ConsumerGroup,
  known: ConsumerMember | undefined,
  { memberId: id, epoch }: HeartbeatRequest,
  profile: ConsumerProfile,
): ConsumerMember {
  if (known?.profile === profile && known.id === id && epoch !== Epoch.Join) return known;
  if (!known || needsNewTargets(known.profile, profile)) group.raiseEpoch();
  if (known && known.id !== id) group.forget(known.id);
  const { target = NO_PARTITIONS, assigned = NO_PARTITIONS } = known ?? {};
  const member =
    known && epoch !== Epoch.Join
      ? { ...known, profile }
      : { id, profile, epoch, previousEpoch: epoch, target, assigned, revoking: NO_PARTITIONS };
  group.put(member);
  return member;
}

function needsNewTargets(old: ConsumerProfile, profile: ConsumerProfile): boolean {
  return subscriptionKey(old) !== subscriptionKey(profile) || old.assignor !== profile.assignor;
}

/** Returns `old` itself if nothing has changed. */
function updatedProfile(old: ConsumerProfile | undefined, request: HeartbeatRequest): ConsumerProfile {
  // A joiner says everything, so it inherits no subscription from its predecessor.
  const base = request.epoch === Epoch.Join ? undefined : old;
  const { rebalanceTimeoutMs, restrictedUser } = request;
  const pattern = request.pattern ?? base?.pattern ?? '';
  const profile: ConsumerProfile = {
    instanceId: request.instanceId ?? old?.instanceId ?? null,
    rackId: request.rackId ?? base?.rackId ?? null,
    clientId: request.clientId,
    clientHost: request.clientHost,
    rebalanceTimeoutMs: base && rebalanceTimeoutMs === UNCHANGED_TIMEOUT ? base.rebalanceTimeoutMs : rebalanceTimeoutMs,
    topicNames: request.topicNames ? [...new Set(request.topicNames)].sort() : (base?.topicNames ?? []),
    pattern,
    ...(pattern !== '' && restrictedUser !== undefined ? { restrictedUser } : {}),
    assignor: request.assignor ?? base?.assignor ?? null,
  };
  return old && isDeepStrictEqual(old, profile) ? old : profile;
}

/** A client sends every field when it joins and after any failure, when it may have missed an assignment. */
function isFull({ rebalanceTimeoutMs, topicNames, pattern, owned }: HeartbeatRequest): boolean {
  return rebalanceTimeoutMs !== UNCHANGED_TIMEOUT && (topicNames !== null || pattern !== null) && owned !== null;
}

function intervalFor(group: ConsumerGroup, member: ConsumerMember): number {
  const intervalMs = group.host.limits.consumerHeartbeatIntervalMs;
  return group.awaitsPatterns || !group.isReconciled(member) ? Math.min(intervalMs, WAITING_INTERVAL_MS) : intervalMs;
}
