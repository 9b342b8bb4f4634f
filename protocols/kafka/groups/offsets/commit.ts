import type { Topic } from '../../../../broker/topics/topics.ts';
import { ErrorCode } from '../../error-codes.ts';
import { Pacer } from '../../pacer.ts';
import type { Coordinator } from '../coordinator.ts';
import type { Group, MemberClaim } from '../group.ts';
import type { GroupEntry } from '../group-entry.ts';
import { offsetRecordBytes } from '../records.ts';
import type { Shard } from '../shard.ts';
import { epochToStore } from './log-epochs.ts';
import { type CommittedOffset, NO_EPOCH, NO_EXPIRY } from './offset-table.ts';

export const DEFAULT_RETENTION = -1;

export interface PartitionCommit {
  readonly topic: Topic;
  readonly partition: number;
  readonly offset: number;
  readonly leaderEpoch: number;
  readonly metadata: string;
}

export interface Commit {
  readonly groupId: string;
  readonly claim: MemberClaim;
  /** Set for a commit inside a transaction, whose offsets stay pending until that ends. */
  readonly producerId?: number;
  /** For such a commit: whether the transaction is still open. */
  readonly recheck?: () => ErrorCode;
  /** For an operator's commit: may change the group, or throw, with nothing between that and the write. */
  readonly beforeAdmission?: (entry: GroupEntry) => void;
  /** The request's version can tell a member that its epoch is stale. */
  readonly knowsMemberEpochs?: boolean;
  /** -1 for the broker's. */
  readonly retentionMs: number;
  /** They all exist. */
  readonly partitions: readonly PartitionCommit[];
}

/**
 * Gives one outcome for each partition, once those that are accepted are durable. A member of a group that does not
 * exist gets GROUP_ID_NOT_FOUND.
 */
export async function commitOffsets(coordinator: Coordinator, commit: Commit): Promise<ErrorCode[]> {
  // Logs are opened first, so that nothing comes between the check of the member and the write.
  const prepared = await new Pacer().map(commit.partitions, (partition) => prepare(coordinator, commit, partition));
  const refuse = (error: ErrorCode): ErrorCode[] => prepared.map(() => error);
  return coordinator.withShard(commit.groupId, refuse, async (shard) => {
    const standing = commit.recheck?.() ?? ErrorCode.None;
    if (standing !== ErrorCode.None) return refuse(standing);
    const entry = entryFor(shard, commit);
    if (typeof entry === 'number') return refuse(entry);
    commit.beforeAdmission?.(entry);
    const { claim, producerId, knowsMemberEpochs = false } = commit;
    const admission =
      producerId === undefined
        ? entry.group.admitCommit(claim, knowsMemberEpochs)
        : admitTransactionalCommit(entry.group, claim);
    if (admission !== ErrorCode.None) return refuse(admission);
    const offsets = prepared.filter((item) => typeof item !== 'number');
    if (sizeBytes(commit.groupId, offsets) > coordinator.limits.maxCommitBytes) {
      return refuse(ErrorCode.InvalidCommitOffsetSize);
    }
    const outcome = offsets.length > 0 ? await store(shard, entry, producerId, offsets) : ErrorCode.None;
    return prepared.map((item) => (typeof item === 'number' ? item : outcome));
  });
}

/** A producer that names no member is vouched for by its own epoch alone. */
function admitTransactionalCommit(group: Group, claim: MemberClaim): ErrorCode {
  const isAnonymous = claim.generation < 0 && claim.memberId === '' && claim.instanceId === null;
  return isAnonymous ? ErrorCode.None : group.admitTransactionalCommit(claim);
}

function store(
  shard: Shard,
  entry: GroupEntry,
  producerId: number | undefined,
  offsets: readonly CommittedOffset[],
): Promise<ErrorCode> {
  if (producerId === undefined) return shard.offsets.commit(entry, offsets);
  return shard.offsets.addPending(entry, producerId, offsets);
}

function entryFor(shard: Shard, { groupId, claim }: Commit): GroupEntry | ErrorCode {
  if (claim.generation >= 0) return shard.get(groupId) ?? ErrorCode.GroupIdNotFound;
  return shard.getOrCreate(groupId) ?? ErrorCode.CoordinatorNotAvailable;
}

async function prepare(
  { broker, limits }: Coordinator,
  { groupId, retentionMs }: Commit,
  { topic, ...position }: PartitionCommit,
): Promise<CommittedOffset | ErrorCode> {
  if (position.metadata.length > limits.maxOffsetMetadataLength) return ErrorCode.OffsetMetadataTooLarge;
  try {
    // In a cluster no log loses what was read from it, and this one may be another broker's.
    const logEpoch = broker.ownership.isCluster
      ? NO_EPOCH
      : epochToStore(await broker.topics.log(topic, position.partition), position.offset);
    const committedAtMs = broker.messageClock.nowMs();
    const expiresAtMs = expiryOf(committedAtMs, retentionMs);
    return { ...position, topicId: topic.id, logEpoch, committedAtMs, expiresAtMs };
  } catch (err) {
    if (!broker.topics.getById(topic.id)) return ErrorCode.UnknownTopicOrPartition;
    const fields = { err, groupId, topic: topic.name, partition: position.partition };
    broker.logger.error(fields, 'could not open the log that an offset was committed for');
    return ErrorCode.CoordinatorNotAvailable;
  }
}

function expiryOf(nowMs: number, retentionMs: number): number {
  if (retentionMs === DEFAULT_RETENTION) return NO_EXPIRY;
  return Math.min(nowMs + Math.max(retentionMs, 0), Number.MAX_SAFE_INTEGER);
}

function sizeBytes(groupId: string, offsets: readonly CommittedOffset[]): number {
  const groupIdBytes = Buffer.byteLength(groupId);
  return offsets.reduce((sum, offset) => sum + offsetRecordBytes(groupIdBytes, offset), 0);
}
