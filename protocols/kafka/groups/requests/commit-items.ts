import type { Topic } from '../../../../broker/topics/topics.ts';
import { ErrorCode } from '../../error-codes.ts';
import { Refusal } from '../../refusal.ts';
import type { PartitionCommit } from '../offsets/commit.ts';

interface RequestedCommit {
  readonly partitionIndex: number;
  readonly committedOffset: number;
  readonly committedLeaderEpoch: number;
  readonly committedMetadata: string | null;
}

/** A partition of a request and its answer. It has a commit unless it has been refused already. */
export interface CommitItem {
  readonly partitionIndex: number;
  readonly commit?: PartitionCommit;
  errorCode: ErrorCode;
}

export function commitItemsOf(topic: Topic | Refusal, partitions: readonly RequestedCommit[]): CommitItem[] {
  return partitions.map(({ partitionIndex, committedOffset, committedLeaderEpoch, committedMetadata }) => {
    if (topic instanceof Refusal) return { partitionIndex, errorCode: topic.errorCode };
    if (partitionIndex < 0 || partitionIndex >= topic.partitionCount) {
      return { partitionIndex, errorCode: ErrorCode.UnknownTopicOrPartition };
    }
    const commit = {
      topic,
      partition: partitionIndex,
      offset: committedOffset,
      leaderEpoch: Math.max(committedLeaderEpoch, -1),
      metadata: committedMetadata ?? '',
    };
    return { partitionIndex, errorCode: ErrorCode.None, commit };
  });
}

/** Answers the items that are still open with what `commit` gives for them. Returns the outcomes of all. */
export async function settleItems(
  topics: readonly { readonly partitions: readonly CommitItem[] }[],
  commit: (partitions: PartitionCommit[]) => Promise<ErrorCode[]>,
): Promise<ErrorCode[]> {
  const items = topics.flatMap(({ partitions }) => partitions);
  const open = items.filter((item) => item.commit);
  const outcomes = open.length > 0 ? await commit(open.flatMap((item) => item.commit ?? [])) : [];
  for (const [index, item] of open.entries()) item.errorCode = outcomes[index] ?? ErrorCode.UnknownServerError;
  return items.map(({ errorCode }) => errorCode);
}
