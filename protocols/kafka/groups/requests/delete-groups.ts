import { denial } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { defineHandler, type RequestHandler } from '../../request-handler.ts';
import { array, defineApi, int16, int32, string } from '../../wire/schema.ts';
import type { Coordinator } from '../coordinator.ts';
import { logRefusals } from './refusals.ts';

export const DeleteGroups = defineApi({
  name: 'DeleteGroups',
  key: 42,
  versions: '0-2',
  flexibleVersions: '2+',
  request: { groupsNames: array('0+', 'string') },
  response: {
    throttleTimeMs: int32('0+'),
    results: array('0+', { groupId: string('0+'), errorCode: int16('0+') }),
  },
});

export function deleteGroupsHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(DeleteGroups, async ({ groupsNames }, context) => {
    const remove = async (groupId: string): Promise<{ groupId: string; errorCode: ErrorCode }> => {
      const denied = denial(context, 'delete', 'group', groupId);
      if (denied) return { groupId, errorCode: denied.errorCode };
      const errorCode = await coordinator.withShard(
        groupId,
        (error) => error,
        (shard) => shard.delete(groupId),
      );
      if (errorCode === ErrorCode.None)
        context.connection.logger.info({ clientId: context.clientId, groupId }, 'deleted a group');
      return { groupId, errorCode };
    };
    const results = await Promise.all([...new Set(groupsNames)].map(remove));
    const failed = results.find(({ errorCode }) => errorCode !== ErrorCode.None);
    if (failed) logRefusals(context, DeleteGroups, failed, [failed.errorCode]);
    return { throttleTimeMs: 0, results };
  });
}
