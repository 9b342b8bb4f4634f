import { may, mayOnCluster } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { areAllBundlesOwned } from '../../owners.ts';
import { defineHandler, type RequestHandler } from '../../request-handler.ts';
import { array, defineApi, int16, int32, string } from '../../wire/schema.ts';
import type { Coordinator } from '../coordinator.ts';

export const ListGroups = defineApi({
  name: 'ListGroups',
  key: 16,
  versions: '0-5',
  flexibleVersions: '3+',
  request: { statesFilter: array('4+', 'string'), typesFilter: array('5+', 'string') },
  response: {
    throttleTimeMs: int32('1+'),
    errorCode: int16('0+'),
    groups: array('0+', {
      groupId: string('0+'),
      protocolType: string('0+'),
      groupState: string('4+'),
      groupType: string('5+'),
    }),
  },
});

export function listGroupsHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(ListGroups, async ({ statesFilter, typesFilter }, context) => {
    if (!(await areAllBundlesOwned(context))) return { errorCode: ErrorCode.CoordinatorLoadInProgress, groups: [] };
    const shards = await coordinator.ownShards();
    if (!shards) return { errorCode: ErrorCode.CoordinatorNotAvailable, groups: [] };
    const [isWantedState, isWantedType] = [matcherFor(statesFilter), matcherFor(typesFilter)];
    const maySeeAll = mayOnCluster(context, 'describe');
    const groups = shards
      .flatMap((shard) => shard.entries().map(({ id, group }) => ({ groupId: id, ...group.listing })))
      .filter(({ groupState, groupType }) => isWantedState(groupState) && isWantedType(groupType))
      .filter(({ groupId }) => maySeeAll || may(context, 'describe', 'group', groupId));
    return { errorCode: ErrorCode.None, groups };
  });
}

/** An empty filter lets everything through, and case does not count. */
function matcherFor(filter: readonly string[]): (value: string) => boolean {
  const wanted = new Set(filter.map((each) => each.trim().toLowerCase()));
  return (value) => wanted.size === 0 || wanted.has(value.toLowerCase());
}
