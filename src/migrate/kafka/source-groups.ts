import { mapInWaves } from '../../../protocols/kafka/admin/items.ts';
import { asOutcome, CopyFailure } from './client/failure.ts';
import { fetchOffsets, type GroupOffset, listGroups } from './client/groups.ts';
import { admits, type NameFilter } from './name-filter.ts';
import type { CopyRun, TopicCopy } from './run.ts';

export interface SourceGroup {
  readonly id: string;
  readonly hasMembers: boolean;
  /** In the topics that are copied. */
  readonly offsets: readonly GroupOffset[];
  /** Why its offsets could not be read. */
  readonly failure?: string;
}

/** The groups that the filter admits, by id. */
export async function readSourceGroups(
  { source, findings }: CopyRun,
  topics: ReadonlyMap<string, TopicCopy>,
  filter: NameFilter,
): Promise<SourceGroup[]> {
  const listed = [...(await listGroups(source)).values()].filter(({ id }) => admits(filter, id));
  listed.sort((a, b) => (a.id < b.id ? -1 : 1));
  return mapInWaves(listed, async ({ id, hasMembers, isShareGroup }): Promise<SourceGroup> => {
    if (isShareGroup) {
      findings.omit('group', id, 'Headrace has no share groups');
      return { id, hasMembers, offsets: [] };
    }
    // A running application may never be without a transaction that holds offsets.
    const offsets = await fetchOffsets(source, id, !hasMembers).catch((error) =>
      error instanceof CopyFailure && error.code !== undefined ? error : asOutcome(error),
    );
    if (offsets instanceof CopyFailure) return { id, hasMembers, offsets: [], failure: offsets.message };
    return { id, hasMembers, offsets: offsets.filter(({ topic }) => topics.has(topic)) };
  });
}
