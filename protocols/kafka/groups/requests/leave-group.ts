import { ErrorCode } from '../../error-codes.ts';
import { defineHandler, type RequestHandler } from '../../request-handler.ts';
import { array, defineApi, int16, int32, string } from '../../wire/schema.ts';
import { leave } from '../classic/liveness.ts';
import type { Coordinator } from '../coordinator.ts';
import { logRefusals } from './refusals.ts';
import { withClassicGroup } from './with-group.ts';

/** Version 3 removes many members at once, and answers for each. */
export const LeaveGroup = defineApi({
  name: 'LeaveGroup',
  key: 13,
  versions: '0-5',
  flexibleVersions: '4+',
  request: {
    groupId: string('0+'),
    memberId: string('0-2'),
    members: array('3+', {
      memberId: string('3+'),
      groupInstanceId: string('3+', { nullable: '3+', default: null }),
      reason: string('5+', { nullable: '5+', default: null }),
    }),
  },
  response: {
    throttleTimeMs: int32('1+'),
    errorCode: int16('0+'),
    members: array('3+', {
      memberId: string('3+'),
      groupInstanceId: string('3+', { nullable: '3+' }),
      errorCode: int16('3+'),
    }),
  },
});

const FIRST_BATCHED_VERSION = 3;

export function leaveGroupHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(LeaveGroup, async (request, context) => {
    const isBatched = context.version >= FIRST_BATCHED_VERSION;
    const members = isBatched ? request.members : [{ memberId: request.memberId, groupInstanceId: null }];
    const leavers = members.map(({ memberId, groupInstanceId }) => ({ memberId, instanceId: groupInstanceId }));
    const outcomes = await withClassicGroup<ErrorCode | ErrorCode[]>(
      coordinator,
      context,
      request.groupId,
      (error) => (error === ErrorCode.UnknownMemberId ? leavers.map(() => error) : error),
      (group) => leave(group, leavers),
    );
    logRefusals(context, LeaveGroup, request, [outcomes].flat());
    if (typeof outcomes === 'number') return { errorCode: outcomes };
    if (!isBatched) return { errorCode: outcomes[0] ?? ErrorCode.None };
    const answers = members.map((member, index) => ({ ...member, errorCode: outcomes[index] }));
    return { errorCode: ErrorCode.None, members: answers };
  });
}
