import { ErrorCode } from '../../error-codes.ts';
import type { ClassicGroup } from '../classic/classic-group.ts';
import type { Coordinator } from '../coordinator.ts';

/** Serves a request that only a member can make. A group that does not exist knows no members. */
export async function withClassicGroup<T>(
  coordinator: Coordinator,
  groupId: string,
  refuse: (error: ErrorCode) => T,
  serve: (group: ClassicGroup) => T | Promise<T>,
): Promise<T> {
  if (groupId === '') return refuse(ErrorCode.InvalidGroupId);
  return coordinator.withShard(groupId, refuse, (shard) => {
    const entry = shard.get(groupId);
    return entry ? serve(entry.group) : refuse(ErrorCode.UnknownMemberId);
  });
}
