import { may } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../../request-handler.ts';
import { array, bool, bytes, defineApi, int16, int32, type RequestOf, string } from '../../wire/schema.ts';
import { join } from '../classic/join.ts';
import { failedJoin, type JoinRequest, type JoinResult } from '../classic/types.ts';
import type { Coordinator } from '../coordinator.ts';
import { awaitReply } from './parked.ts';
import { logRefusals } from './refusals.ts';

export const JoinGroup = defineApi({
  name: 'JoinGroup',
  key: 11,
  versions: '0-9',
  flexibleVersions: '6+',
  request: {
    groupId: string('0+'),
    sessionTimeoutMs: int32('0+'),
    rebalanceTimeoutMs: int32('1+', { default: -1 }),
    memberId: string('0+'),
    groupInstanceId: string('5+', { nullable: '5+', default: null }),
    protocolType: string('0+'),
    protocols: array('0+', { name: string('0+'), metadata: bytes('0+') }),
    reason: string('8+', { nullable: '8+', default: null }),
  },
  response: {
    throttleTimeMs: int32('2+'),
    errorCode: int16('0+'),
    generationId: int32('0+', { default: -1 }),
    protocolType: string('7+', { nullable: '7+', default: null }),
    protocolName: string('0+', { nullable: '7+' }),
    leader: string('0+'),
    skipAssignment: bool('9+'),
    memberId: string('0+'),
    members: array('0+', {
      memberId: string('0+'),
      groupInstanceId: string('5+', { nullable: '5+', default: null }),
      metadata: bytes('0+'),
    }),
  },
});

const FIRST_VERSION_WITH = { rebalanceTimeout: 1, memberIdRequired: 4, skipAssignment: 9 } as const;

type Request = RequestOf<typeof JoinGroup>;

export function joinGroupHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(JoinGroup, async (request, context) => {
    const { groupId, memberId, reason } = request;
    context.connection.logger.debug({ clientId: context.clientId, groupId, memberId, reason }, 'a client asks to join');
    const result = await joinGroup(coordinator, request, context);
    logRefusals(context, JoinGroup, request, [result.errorCode]);
    return result;
  });
}

async function joinGroup(coordinator: Coordinator, request: Request, context: RequestContext): Promise<JoinResult> {
  const { groupId, memberId, sessionTimeoutMs } = request;
  const { minSessionTimeoutMs, maxSessionTimeoutMs } = coordinator.limits;
  const refuse = (error: ErrorCode): JoinResult => failedJoin(error, memberId);
  if (!may(context, 'read', 'group', groupId)) return refuse(ErrorCode.GroupAuthorizationFailed);
  if (groupId === '') return refuse(ErrorCode.InvalidGroupId);
  if (sessionTimeoutMs < minSessionTimeoutMs || sessionTimeoutMs > maxSessionTimeoutMs) {
    return refuse(ErrorCode.InvalidSessionTimeout);
  }
  return coordinator.withShard(groupId, refuse, (shard) => {
    const entry = memberId === '' ? shard.getOrCreate(groupId) : shard.get(groupId);
    if (!entry) return refuse(memberId === '' ? ErrorCode.CoordinatorNotAvailable : ErrorCode.UnknownMemberId);
    // A member id cannot be from the classic protocol if the group has left that, and must not make it change back.
    if (memberId !== '' && entry.group.listing.groupType !== 'classic') return refuse(ErrorCode.UnknownMemberId);
    const group = shard.groups.asClassic(entry);
    if (!group) return refuse(ErrorCode.InconsistentGroupProtocol);
    return awaitReply(context, refuse(ErrorCode.NotCoordinator), (reply) =>
      join(group, toJoinRequest(request, context), reply),
    );
  });
}

function toJoinRequest(request: Request, { version, clientId, connection }: RequestContext): JoinRequest {
  const { sessionTimeoutMs } = request;
  return {
    memberId: request.memberId,
    protocolType: request.protocolType,
    canRetryWithId: version >= FIRST_VERSION_WITH.memberIdRequired,
    canSkipAssignment: version >= FIRST_VERSION_WITH.skipAssignment,
    profile: {
      instanceId: request.groupInstanceId,
      clientId,
      clientHost: connection.remote.host,
      sessionTimeoutMs,
      rebalanceTimeoutMs:
        version >= FIRST_VERSION_WITH.rebalanceTimeout ? request.rebalanceTimeoutMs : sessionTimeoutMs,
      protocols: request.protocols,
    },
  };
}
