import { authorizedOperations, denial, OPERATIONS_NOT_ASKED } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { logRefusal } from '../../refusal.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../../request-handler.ts';
import { array, bool, bytes, defineApi, type Encodable, int16, int32, string } from '../../wire/schema.ts';
import { ClassicGroup } from '../classic/classic-group.ts';
import { metadataFor } from '../classic/roster.ts';
import { NO_BYTES } from '../classic/types.ts';
import type { Coordinator } from '../coordinator.ts';
import { describedHost } from './descriptions.ts';

const GROUP = {
  errorCode: int16('0+'),
  errorMessage: string('6+', { nullable: '6+', default: null }),
  groupId: string('0+'),
  groupState: string('0+'),
  protocolType: string('0+'),
  protocolData: string('0+'),
  members: array('0+', {
    memberId: string('0+'),
    groupInstanceId: string('4+', { nullable: '4+', default: null }),
    clientId: string('0+'),
    clientHost: string('0+'),
    memberMetadata: bytes('0+'),
    memberAssignment: bytes('0+'),
  }),
  authorizedOperations: int32('3+', { default: OPERATIONS_NOT_ASKED }),
};

/** Describes classic groups. Any other is Dead, and from version 6 an error too. */
export const DescribeGroups = defineApi({
  name: 'DescribeGroups',
  key: 15,
  versions: '0-6',
  flexibleVersions: '5+',
  request: { groups: array('0+', 'string'), includeAuthorizedOperations: bool('3+') },
  response: { throttleTimeMs: int32('1+'), groups: array('0+', GROUP) },
});

const FIRST_VERSION_WITH_NOT_FOUND = 6;

type Description = Encodable<typeof GROUP>;

export function describeGroupsHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(DescribeGroups, async (request, context) => {
    const groups: Description[] = [];
    // Each is described once, or a short request could ask for a vast response.
    for (const groupId of new Set(request.groups)) {
      const found = await describe(coordinator, groupId, context);
      const isAsked = request.includeAuthorizedOperations && found.errorCode === ErrorCode.None;
      groups.push({
        ...found,
        authorizedOperations: isAsked ? authorizedOperations(context, 'group', groupId) : undefined,
      });
    }
    return { groups };
  });
}

async function describe(coordinator: Coordinator, groupId: string, context: RequestContext): Promise<Description> {
  const blank = { groupId, groupState: '', protocolType: '', protocolData: '', members: [] };
  const refuse = (errorCode: ErrorCode): Description => ({ ...blank, errorCode });
  const denied = denial(context, 'describe', 'group', groupId);
  if (denied) {
    logRefusal(context, denied, { api: DescribeGroups.name, groupId });
    return refuse(denied.errorCode);
  }
  return coordinator.withShard(groupId, refuse, (shard) => {
    const group = shard.get(groupId)?.group;
    if (group instanceof ClassicGroup) return describeClassic(groupId, group);
    const errorCode = context.version >= FIRST_VERSION_WITH_NOT_FOUND ? ErrorCode.GroupIdNotFound : ErrorCode.None;
    return { ...blank, groupState: 'Dead', errorCode, errorMessage: 'no classic group has this id' };
  });
}

/** Until a rebalance is over, the protocol is not settled, so it and its metadata are left out. */
function describeClassic(groupId: string, group: ClassicGroup): Description {
  const isStable = group.state === 'Stable';
  const members = group.roster.all().map((member) => ({
    memberId: member.id,
    groupInstanceId: member.profile.instanceId,
    clientId: member.profile.clientId,
    clientHost: describedHost(member.profile.clientHost),
    memberMetadata: isStable ? metadataFor(member, group.protocolName) : NO_BYTES,
    memberAssignment: member.assignment,
  }));
  const protocolData = isStable ? (group.protocolName ?? '') : '';
  return { ...group.listing, errorCode: ErrorCode.None, groupId, protocolData, members };
}
