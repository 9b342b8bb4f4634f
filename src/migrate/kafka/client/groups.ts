import { ListGroups } from '../../../../protocols/kafka/groups/requests/list-groups.ts';
import { OffsetCommit } from '../../../../protocols/kafka/groups/requests/offset-commit.ts';
import { OffsetFetch } from '../../../../protocols/kafka/groups/requests/offset-fetch.ts';
import { groupedBy } from '../chunks.ts';
import type { Cluster } from './cluster.ts';
import { check } from './failure.ts';

const LAST_FETCH_OF_ONE_GROUP = 7;
const LAST_COMMIT_BY_NAME = 9;
/** Before Kafka 2.6 a list has no states. */
const IDLE_STATES = ['Empty', 'Dead', ''];

export interface ListedGroup {
  readonly id: string;
  readonly hasMembers: boolean;
  readonly isShareGroup: boolean;
}

export interface GroupOffset {
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
  readonly metadata: string | null;
}

export function listGroups(cluster: Cluster): Promise<Map<string, ListedGroup>> {
  return cluster.retrying(async () => {
    const groups = new Map<string, ListedGroup>();
    for (const broker of cluster.brokers.values()) {
      const response = await (await cluster.connectionTo(broker)).send(ListGroups, {});
      check(response, `list the groups of ${cluster.side}`);
      for (const { groupId: id, groupState, protocolType } of response.groups) {
        groups.set(id, { id, hasMembers: !IDLE_STATES.includes(groupState), isShareGroup: protocolType === 'share' });
      }
    }
    return groups;
  });
}

/** With `requireStable`, waits for offsets that a transaction holds. */
export function fetchOffsets(cluster: Cluster, groupId: string, requireStable = false): Promise<GroupOffset[]> {
  const action = `read the offsets of ${groupId} on ${cluster.side}`;
  return cluster.atCoordinator('group', groupId, async (connection) => {
    const request = { groupId, topics: null, requireStable };
    const response = await connection.send(OffsetFetch, request, LAST_FETCH_OF_ONE_GROUP);
    check(response, action);
    return response.topics.flatMap(({ name: topic, partitions }) =>
      partitions.flatMap(({ errorCode, partitionIndex: partition, committedOffset: offset, metadata }) => {
        check({ errorCode }, action);
        return offset < 0 ? [] : [{ topic, partition, offset, metadata }];
      }),
    );
  });
}

/** Commits as no member, which the coordinator refuses with UNKNOWN_MEMBER_ID if the group has any. */
export function commitOffsets(cluster: Cluster, groupId: string, offsets: readonly GroupOffset[]): Promise<void> {
  const topics = [...groupedBy(offsets, ({ topic }) => topic)].map(([name, own]) => ({
    name,
    partitions: own.map(({ partition, offset, metadata }) => ({
      partitionIndex: partition,
      committedOffset: offset,
      committedMetadata: metadata,
    })),
  }));
  return cluster.atCoordinator('group', groupId, async (connection) => {
    const response = await connection.send(OffsetCommit, { groupId, topics }, LAST_COMMIT_BY_NAME);
    for (const { partitions } of response.topics) {
      for (const answer of partitions) check(answer, `commit the offsets of ${groupId} on ${cluster.side}`);
    }
  });
}
