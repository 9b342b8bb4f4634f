import { ErrorCode } from '../../error-codes.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../../request-handler.ts';
import { array, bytes, defineApi, int16, int32, type RequestOf, string } from '../../wire/schema.ts';
import type { ClassicGroup } from '../classic/classic-group.ts';
import { sync } from '../classic/sync.ts';
import { failedSync, type SyncRequest, type SyncResult } from '../classic/types.ts';
import type { Coordinator } from '../coordinator.ts';
import { awaitReply } from './parked.ts';
import { logRefusals } from './refusals.ts';
import { withClassicGroup } from './with-group.ts';

export const SyncGroup = defineApi({
  name: 'SyncGroup',
  key: 14,
  versions: '0-5',
  flexibleVersions: '4+',
  request: {
    groupId: string('0+'),
    generationId: int32('0+'),
    memberId: string('0+'),
    groupInstanceId: string('3+', { nullable: '3+', default: null }),
    protocolType: string('5+', { nullable: '5+', default: null }),
    protocolName: string('5+', { nullable: '5+', default: null }),
    assignments: array('0+', { memberId: string('0+'), assignment: bytes('0+') }),
  },
  response: {
    throttleTimeMs: int32('1+'),
    errorCode: int16('0+'),
    protocolType: string('5+', { nullable: '5+', default: null }),
    protocolName: string('5+', { nullable: '5+', default: null }),
    assignment: bytes('0+'),
  },
});

const FIRST_VERSION_WITH_PROTOCOL = 5;

type Request = RequestOf<typeof SyncGroup>;

export function syncGroupHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(SyncGroup, async (request, context) => {
    const result = await syncGroup(coordinator, request, context);
    logRefusals(context, SyncGroup, request, [result.errorCode]);
    return result;
  });
}

async function syncGroup(coordinator: Coordinator, request: Request, context: RequestContext): Promise<SyncResult> {
  const { version } = context;
  // The schema lets them be null, but Kafka does not.
  if (version >= FIRST_VERSION_WITH_PROTOCOL && (request.protocolType === null || request.protocolName === null)) {
    return failedSync(ErrorCode.InconsistentGroupProtocol);
  }
  const serve = (group: ClassicGroup): Promise<SyncResult> =>
    awaitReply(context, failedSync(ErrorCode.NotCoordinator), (reply) => sync(group, toSyncRequest(request), reply));
  return withClassicGroup(coordinator, context, request.groupId, failedSync, serve);
}

function toSyncRequest(request: Request): SyncRequest {
  return {
    memberId: request.memberId,
    instanceId: request.groupInstanceId,
    generation: request.generationId,
    protocolType: request.protocolType,
    protocolName: request.protocolName,
    assignments: new Map(request.assignments.map(({ memberId, assignment }) => [memberId, assignment])),
  };
}
