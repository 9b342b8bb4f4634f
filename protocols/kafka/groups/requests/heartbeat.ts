import { defineHandler, type RequestHandler } from '../../request-handler.ts';
import { defineApi, int16, int32, string } from '../../wire/schema.ts';
import { heartbeat } from '../classic/liveness.ts';
import type { Coordinator } from '../coordinator.ts';
import { logRefusals } from './refusals.ts';
import { withClassicGroup } from './with-group.ts';

export const Heartbeat = defineApi({
  name: 'Heartbeat',
  key: 12,
  versions: '0-4',
  flexibleVersions: '4+',
  request: {
    groupId: string('0+'),
    generationId: int32('0+'),
    memberId: string('0+'),
    groupInstanceId: string('3+', { nullable: '3+', default: null }),
  },
  response: {
    throttleTimeMs: int32('1+'),
    errorCode: int16('0+'),
  },
});

export function heartbeatHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(Heartbeat, async (request, context) => {
    const claim = { memberId: request.memberId, instanceId: request.groupInstanceId, generation: request.generationId };
    const errorCode = await withClassicGroup(
      coordinator,
      context,
      request.groupId,
      (error) => error,
      (group) => heartbeat(group, claim),
    );
    logRefusals(context, Heartbeat, request, [errorCode]);
    return { errorCode };
  });
}
