import { mapByWeight } from '../../../../broker/in-turns.ts';
import { OperationError } from '../../../../broker/operations/operation-error.ts';
import type { Topic } from '../../../../broker/topics/topics.ts';
import { StorageError } from '../../../../storage/errors.ts';
import { ErrorCode } from '../../error-codes.ts';
import { ClassicGroup } from '../classic/classic-group.ts';
import { ConsumerGroup } from '../consumer/consumer-group.ts';
import type { Coordinator } from '../coordinator.ts';
import type { GroupListing } from '../group.ts';
import type { GroupEntry } from '../group-entry.ts';
import { expel, type GroupMember, membersOf } from '../membership.ts';
import { commitOffsets, DEFAULT_RETENTION } from '../offsets/commit.ts';
import { fetchOffsets } from '../offsets/fetch.ts';
import { NO_EPOCH, type OffsetTable, type PartitionId } from '../offsets/offset-table.ts';

export interface GroupOffset extends PartitionId {
  readonly offset: number;
}

/** A group at one moment, as plain data. */
export interface GroupState extends GroupListing {
  readonly groupId: string;
  /** For the consumer protocol, the group's epoch. */
  readonly generation: number;
  readonly assignor: string | null;
  readonly members: readonly GroupMember[];
  readonly offsets: readonly GroupOffset[];
}

export interface NewOffset extends GroupOffset {
  /** Nothing is stored if the group has meanwhile committed beyond `offset`. */
  readonly mustNotRewind?: boolean;
}

const OUTSIDER = { memberId: '', instanceId: null, generation: -1 };

export const noSuchGroup = (groupId: string): OperationError =>
  new OperationError('not_found', `there is no group ${JSON.stringify(groupId)}`);

export const hasMembers = (groupId: string): OperationError =>
  new OperationError('busy', `the group ${JSON.stringify(groupId)} has members: stop them, or force them to rejoin`);

/** What an operator's request needs of a group's coordinator. Other brokers call it, and have checked the rights. */
export class CoordinatedGroups {
  readonly #coordinator: Coordinator;

  constructor(coordinator: Coordinator) {
    this.#coordinator = coordinator;
  }

  async all(): Promise<GroupState[]> {
    const shards = await this.#coordinator.ownShards();
    if (!shards) throw new OperationError('unavailable', 'some groups are moving, or could not be loaded');
    const entries = shards.flatMap((shard) => shard.entries());
    return mapByWeight(
      entries,
      (entry) => this.#stateOf(entry),
      ({ offsets }) => offsets.size,
    );
  }

  async find(groupId: string): Promise<GroupState | null> {
    const entry = await this.#coordinator.withShard(groupId, fail, (shard) => shard.get(groupId));
    return entry ? this.#stateOf(entry) : null;
  }

  /**
   * With `force`, the members are put out in the same step as the offsets are written. So none can commit after them, and none
   * can fetch its offsets before them. A mere rebalance would not do: clients commit where they are as they enter one.
   */
  async commit(groupId: string, offsets: readonly NewOffset[], force: boolean): Promise<void> {
    let expelling: Promise<unknown> | undefined;
    const outcomes = await commitOffsets(this.#coordinator, {
      groupId,
      claim: OUTSIDER,
      retentionMs: DEFAULT_RETENTION,
      partitions: offsets.map(({ topicId, partition, offset }) => ({
        topic: this.#topic(topicId),
        partition,
        offset,
        leaderEpoch: NO_EPOCH,
        metadata: '',
      })),
      beforeAdmission: (entry) => {
        if (offsets.some((each) => each.mustNotRewind && (entry.offsets.get(each)?.offset ?? 0) > each.offset)) {
          throw new OperationError('busy', 'the group has moved on meanwhile');
        }
        if (force) expelling = expel(entry.group, 'an operator moved its offsets');
        else if (entry.group.listing.groupState !== 'Empty') throw hasMembers(groupId);
      },
    });
    await expelling;
    const failure = outcomes.find((outcome) => outcome !== ErrorCode.None);
    if (failure !== undefined) fail(failure);
  }

  async delete(groupId: string): Promise<void> {
    const outcome = await this.#coordinator.withShard(groupId, fail, (shard) => shard.delete(groupId));
    if (outcome === ErrorCode.GroupIdNotFound) throw noSuchGroup(groupId);
    if (outcome === ErrorCode.NonEmptyGroup) {
      throw new OperationError(
        'busy',
        `the group ${JSON.stringify(groupId)} has members, or offsets in an open transaction`,
      );
    }
    if (outcome !== ErrorCode.None) fail(outcome);
  }

  #topic(topicId: string): Topic {
    return this.#coordinator.broker.topics.getById(topicId) ?? fail(ErrorCode.UnknownTopicOrPartition);
  }

  async #offsetsOf(entry: GroupEntry): Promise<OffsetTable> {
    // Bookies never lose a log's tail, so there is no need to check an offset with its partition's owner, who may be silent.
    if (this.#coordinator.broker.ownership.isCluster) {
      await entry.writing;
      return entry.offsets;
    }
    const query = { groupId: entry.id, wanted: null, requireStable: false, claim: undefined };
    const fetched = await fetchOffsets(this.#coordinator, query);
    return typeof fetched === 'number' ? fail(fetched) : fetched.offsets;
  }

  async #stateOf(entry: GroupEntry): Promise<GroupState> {
    const offsets = await this.#offsetsOf(entry);
    const committed = offsets.topicIds().flatMap((topicId) => offsets.ofTopic(topicId));
    const { group } = entry;
    const classic = group instanceof ClassicGroup ? group : undefined;
    const consumer = group instanceof ConsumerGroup ? group : undefined;
    return {
      ...group.listing,
      groupId: entry.id,
      generation: classic?.generation ?? consumer?.epochs.groupEpoch ?? 0,
      assignor: classic?.protocolName ?? consumer?.members.electAssignor() ?? null,
      members: membersOf(group, this.#coordinator.broker.topics),
      // Clients commit a negative offset to say that they have none.
      offsets: committed.flatMap(({ topicId, partition, offset }) =>
        offset < 0 ? [] : { topicId, partition, offset },
      ),
    };
  }
}

/** Every change here can be made twice, so after NOT_COORDINATOR the call goes on to the next owner. */
function fail(error: ErrorCode): never {
  if (error === ErrorCode.NotCoordinator) throw new StorageError('NOT_OWNER', 'another broker coordinates the group');
  if (error === ErrorCode.UnknownTopicOrPartition)
    throw new OperationError('not_found', 'a topic has just been deleted');
  if (error === ErrorCode.InvalidCommitOffsetSize)
    throw new OperationError('invalid', 'too many offsets for one commit');
  throw new OperationError('unavailable', "the group could not be read or stored; see the broker's log");
}
