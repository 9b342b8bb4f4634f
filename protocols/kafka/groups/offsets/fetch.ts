import type { Topic } from '../../../../broker/topics/topics.ts';
import { ErrorCode } from '../../error-codes.ts';
import type { Coordinator } from '../coordinator.ts';
import { clampedOffset } from './log-epochs.ts';
import { type CommittedOffset, OffsetTable } from './offset-table.ts';

export interface TopicPartitions {
  readonly topic: Topic;
  readonly partitions: readonly number[];
}

/** What a group has committed, among the partitions asked for or, given null, among all. Deleted topics are left out. */
export function fetchOffsets(
  coordinator: Coordinator,
  groupId: string,
  wanted: readonly TopicPartitions[] | null,
): Promise<OffsetTable | ErrorCode> {
  const refuse = (error: ErrorCode): OffsetTable | ErrorCode => error;
  return coordinator.withShard(groupId, refuse, async (shard) => {
    const entry = shard.get(groupId);
    if (!entry) return new OffsetTable();
    // A partition's new owner must see the last commit of the old one, which may still be on its way to the disk.
    await entry.writing;
    try {
      return await clampAll(coordinator, select(entry.offsets, wanted));
    } catch (err) {
      coordinator.broker.logger.error({ err, groupId }, "could not open a log to check a group's offset against it");
      return ErrorCode.CoordinatorNotAvailable;
    }
  });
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
