import { may } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import type { RequestContext } from '../../request-handler.ts';
import { ClassicGroup } from '../classic/classic-group.ts';
import type { Coordinator } from '../coordinator.ts';

/** Serves a request that only a member can make. A group that does not exist, or is not classic, knows no such members. */
export async function withClassicGroup<T>(
  coordinator: Coordinator,
  context: RequestContext,
  groupId: string,
  refuse: (error: ErrorCode) => T,
  serve: (group: ClassicGroup) => T | Promise<T>,
): Promise<T> {
  if (!may(context, 'read', 'group', groupId)) return refuse(ErrorCode.GroupAuthorizationFailed);
  if (groupId === '') return refuse(ErrorCode.InvalidGroupId);
  return coordinator.withShard(groupId, refuse, (shard) => {
    const group = shard.get(groupId)?.group;
    return group instanceof ClassicGroup ? serve(group) : refuse(ErrorCode.UnknownMemberId);
  });
}
