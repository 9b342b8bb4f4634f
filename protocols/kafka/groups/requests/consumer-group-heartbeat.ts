import { randomUUID } from 'node:crypto';
import { denial } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { logRefusal, Refusal } from '../../refusal.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../../request-handler.ts';
import { array, defineApi, int16, int32, type RequestOf, string, struct, uuid } from '../../wire/schema.ts';
import { ASSIGNORS, isAssignorName } from '../consumer/assignors/index.ts';
import { ConsumerGroup } from '../consumer/consumer-group.ts';
import { type HeartbeatOutcome, heartbeat } from '../consumer/heartbeat.ts';
import { byTopic, toPartitionSet } from '../consumer/partition-set.ts';
import { Epoch, type HeartbeatRequest } from '../consumer/types.ts';
import type { Coordinator } from '../coordinator.ts';
import type { Shard } from '../shard.ts';

const TOPIC_PARTITIONS = { topicId: uuid('0+'), partitions: array('0+', 'int32') };

/** In version 1 a member chooses its own id, and may subscribe by a regular expression. */
export const ConsumerGroupHeartbeat = defineApi({
  name: 'ConsumerGroupHeartbeat',
  key: 68,
  versions: '0-1',
  flexibleVersions: '0+',
  request: {
    groupId: string('0+'),
    memberId: string('0+'),
    memberEpoch: int32('0+'),
    instanceId: string('0+', { nullable: '0+', default: null }),
    rackId: string('0+', { nullable: '0+', default: null }),
    rebalanceTimeoutMs: int32('0+', { default: -1 }),
    subscribedTopicNames: array('0+', 'string', { nullable: '0+', default: null }),
    subscribedTopicRegex: string('1+', { nullable: '1+', default: null }),
    serverAssignor: string('0+', { nullable: '0+', default: null }),
    topicPartitions: array('0+', TOPIC_PARTITIONS, { nullable: '0+', default: null }),
  },
  response: {
    throttleTimeMs: int32('0+'),
    errorCode: int16('0+'),
    errorMessage: string('0+', { nullable: '0+', default: null }),
    memberId: string('0+', { nullable: '0+', default: null }),
    memberEpoch: int32('0+'),
    heartbeatIntervalMs: int32('0+'),
    assignment: struct('0+', { topicPartitions: array('0+', TOPIC_PARTITIONS) }, { nullable: '0+', default: null }),
  },
});

const FIRST_VERSION_WITH_OWN_ID = 1;
/** Clients use UUIDs. */
export const MAX_MEMBER_ID_LENGTH = 255;

type Request = RequestOf<typeof ConsumerGroupHeartbeat>;

export function consumerGroupHeartbeatHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(ConsumerGroupHeartbeat, async (request, context) => {
    const outcome =
      denialOf(request, context) ??
      check(coordinator, request, context.version) ??
      (await serve(coordinator, request, context));
    if (outcome instanceof Refusal) {
      const { groupId, memberId } = request;
      const { errorCode, errorMessage } = outcome;
      const subject = { api: ConsumerGroupHeartbeat.name, groupId, memberId };
      if (errorCode !== ErrorCode.NotCoordinator) logRefusal(context, outcome, subject);
      return { throttleTimeMs: 0, errorCode, errorMessage, memberEpoch: 0, heartbeatIntervalMs: 0 };
    }
    return {
      throttleTimeMs: 0,
      errorCode: ErrorCode.None,
      memberId: outcome.memberId,
      memberEpoch: outcome.epoch,
      heartbeatIntervalMs: outcome.intervalMs,
      assignment: outcome.assignment && { topicPartitions: byTopic(outcome.assignment) },
    };
  });
}

function denialOf({ groupId, subscribedTopicNames }: Request, context: RequestContext): Refusal | undefined {
  let denied = denial(context, 'read', 'group', groupId);
  for (const name of subscribedTopicNames ?? []) denied ??= denial(context, 'describe', 'topic', name);
  return denied;
}

function check(coordinator: Coordinator, request: Request, version: number): Refusal | undefined {
  const flaw = flawInNames(request, version) ?? flawForEpoch(request);
  if (flaw) return new Refusal(ErrorCode.InvalidRequest, flaw);
  const { serverAssignor, subscribedTopicRegex } = request;
  if (serverAssignor !== null && !isAssignorName(serverAssignor)) {
    const message = `the assignors are ${Object.keys(ASSIGNORS).join(' and ')}, not ${serverAssignor}`;
    return new Refusal(ErrorCode.UnsupportedAssignor, message);
  }
  const isLeaving = request.memberEpoch < Epoch.Join;
  return subscribedTopicRegex && !isLeaving ? coordinator.patterns.check(subscribedTopicRegex) : undefined;
}

function flawInNames(request: Request, version: number): string | undefined {
  const needsId = version >= FIRST_VERSION_WITH_OWN_ID || request.memberEpoch !== Epoch.Join;
  if (needsId && request.memberId.trim() === '') return 'the member id is empty';
  if (request.memberId.length > MAX_MEMBER_ID_LENGTH) return `the member id is over ${MAX_MEMBER_ID_LENGTH} characters`;
  if (request.groupId.trim() === '') return 'the group id is empty';
  if (request.instanceId?.trim() === '') return 'the instance id is empty';
  return request.rackId?.trim() === '' ? 'the rack id is empty' : undefined;
}

function flawForEpoch(request: Request): string | undefined {
  const { memberEpoch, rebalanceTimeoutMs } = request;
  if (memberEpoch < Epoch.Away) return 'the member epoch is not valid';
  if (memberEpoch === Epoch.Away && request.instanceId === null) return 'only a static member can leave for a while';
  if (rebalanceTimeoutMs < -1) return 'the rebalance timeout is negative';
  if (memberEpoch !== Epoch.Join) return undefined;
  if (rebalanceTimeoutMs === -1) return 'a member that joins must give its rebalance timeout';
  if (request.topicPartitions?.length !== 0) return 'a member that joins must give an empty list of partitions';
  const hasSubscription = request.subscribedTopicNames !== null || request.subscribedTopicRegex !== null;
  return hasSubscription ? undefined : 'a member that joins must give topic names or a regular expression';
}

function serve(coordinator: Coordinator, request: Request, context: RequestContext): Promise<HeartbeatOutcome> {
  const refuse = (error: ErrorCode): HeartbeatOutcome => new Refusal(error);
  return coordinator.withShard(request.groupId, refuse, (shard) => {
    const group = groupFor(shard, request);
    if (group instanceof Refusal) return group;
    return new Promise<HeartbeatOutcome>((reply) => heartbeat(group, toHeartbeatRequest(request, context), reply));
  });
}

function groupFor(shard: Shard, { groupId, memberEpoch }: Request): ConsumerGroup | Refusal {
  if (memberEpoch !== Epoch.Join) {
    const group = shard.get(groupId)?.group;
    if (group instanceof ConsumerGroup) return group;
    return new Refusal(ErrorCode.GroupIdNotFound, 'no group of the consumer protocol has this id');
  }
  const entry = shard.getOrCreate(groupId);
  if (!entry) return new Refusal(ErrorCode.CoordinatorNotAvailable, 'there is no room for another group');
  const inUse = 'the group has members of the classic protocol, and can change its protocol only while it is empty';
  return shard.groups.asConsumer(entry) ?? new Refusal(ErrorCode.GroupIdNotFound, inUse);
}

function toHeartbeatRequest(request: Request, context: RequestContext): HeartbeatRequest {
  const { broker, clientId, connection, principal } = context;
  const { serverAssignor, topicPartitions } = request;
  return {
    memberId: request.memberId || randomUUID(),
    epoch: request.memberEpoch,
    instanceId: request.instanceId,
    rackId: request.rackId,
    clientId,
    clientHost: connection.remote.host,
    restrictedUser: broker.access.isUnrestricted(principal) ? undefined : principal.name,
    rebalanceTimeoutMs: request.rebalanceTimeoutMs,
    topicNames: request.subscribedTopicNames,
    pattern: request.subscribedTopicRegex,
    assignor: serverAssignor !== null && isAssignorName(serverAssignor) ? serverAssignor : null,
    owned: topicPartitions && toPartitionSet(topicPartitions),
  };
}
