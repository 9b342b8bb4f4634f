import type { Topic } from '../../../../broker/topics/topics.ts';
import { ErrorCode } from '../../error-codes.ts';
import type { Coordinator } from '../coordinator.ts';
import type { MemberClaim } from '../group.ts';
import { clampedOffset } from './log-epochs.ts';
import { type CommittedOffset, OffsetTable, type PartitionId } from './offset-table.ts';

export interface TopicPartitions {
  readonly topic: Topic;
  readonly partitions: readonly number[];
}

export interface OffsetQuery {
  readonly groupId: string;
  /** Null asks for all. */
  readonly wanted: readonly TopicPartitions[] | null;
  readonly requireStable: boolean;
  /** Set by a member of the consumer protocol. */
  readonly claim: MemberClaim | undefined;
}

export interface FetchedOffsets {
  readonly offsets: OffsetTable;
  /** By topic id, the partitions whose offset a transaction may yet change. Empty unless stable offsets were asked for. */
  readonly unstable: ReadonlyMap<string, ReadonlySet<number>>;
}

/** What a group has committed. Deleted topics are left out. */
export function fetchOffsets(coordinator: Coordinator, query: OffsetQuery): Promise<FetchedOffsets | ErrorCode> {
  const { groupId, wanted, requireStable, claim } = query;
  const refuse = (error: ErrorCode): FetchedOffsets | ErrorCode => error;
  return coordinator.withShard(groupId, refuse, async (shard) => {
    const entry = shard.get(groupId);
    if (!entry) return { offsets: new OffsetTable(), unstable: new Map() };
    const admission = claim ? entry.group.admitFetch(claim) : ErrorCode.None;
    if (admission !== ErrorCode.None) return admission;
    // A partition's new owner must see the last commit of the old one, which may still be on its way to the disk.
    await entry.writing;
    // Taken at the same moment as the offsets, or a transaction could end between the two.
    const unstable = byTopic(requireStable ? entry.pending.partitions() : []);
    try {
      return { offsets: await clampAll(coordinator, select(entry.offsets, wanted)), unstable };
    } catch (err) {
      coordinator.broker.logger.error({ err, groupId }, "could not open a log to check a group's offset against it");
      return ErrorCode.CoordinatorNotAvailable;
    }
  });
}

function byTopic(partitions: readonly PartitionId[]): Map<string, Set<number>> {
  const topics = new Map<string, Set<number>>();
  for (const { topicId, partition } of partitions) {
    topics.set(topicId, (topics.get(topicId) ?? new Set<number>()).add(partition));
  }
  return topics;
}

function select(table: OffsetTable, wanted: readonly TopicPartitions[] | null): CommittedOffset[] {
  if (!wanted) return table.topicIds().flatMap((topicId) => table.ofTopic(topicId));
  return wanted.flatMap(({ topic, partitions }) =>
    partitions.flatMap((partition) => table.get({ topicId: topic.id, partition }) ?? []),
  );
}

async function clampAll({ broker: { topics } }: Coordinator, offsets: CommittedOffset[]): Promise<OffsetTable> {
  const clamped = new OffsetTable();
  const clamp = async (stored: CommittedOffset): Promise<void> => {
    const topic = topics.getById(stored.topicId);
    try {
      if (topic) clamped.set({ ...stored, offset: await clampedOffset(topics, topic, stored) });
    } catch (error) {
      // Otherwise the topic was deleted meanwhile, and its offsets with it.
      if (topics.getById(stored.topicId)) throw error;
    }
  };
  await Promise.all(offsets.map(clamp));
  return clamped;
}
