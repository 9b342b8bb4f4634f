import type { Topics } from '../../../broker/topics/topics.ts';
import { ErrorCode } from '../error-codes.ts';
import { ProtocolError } from '../wire/protocol-error.ts';
import { Reader } from '../wire/reader.ts';
import { ClassicGroup } from './classic/classic-group.ts';
import { rebalance } from './classic/rebalance.ts';
import { metadataFor } from './classic/roster.ts';
import { CONSUMER_PROTOCOL_TYPE, subscribedTopics } from './classic/subscription.ts';
import { ConsumerGroup } from './consumer/consumer-group.ts';
import { byTopic, type TopicPartitions } from './consumer/partition-set.ts';
import type { Group } from './group.ts';
import type { PartitionId } from './offsets/offset-table.ts';

/** A member of a group of either protocol. */
export interface GroupMember {
  readonly id: string;
  readonly instanceId: string | null;
  readonly clientId: string;
  readonly clientHost: string;
  /** The names of the topics that it subscribes to, as far as they are known. */
  readonly subscribed: readonly string[];
  readonly assigned: readonly PartitionId[];
}

export function partitionIdsOf(topics: readonly TopicPartitions[]): PartitionId[] {
  return topics.flatMap(({ topicId, partitions }) => partitions.map((partition) => ({ topicId, partition })));
}

/** The partitions in a classic consumer's assignment, where they come first in every version. None if it is malformed. */
export function assignedPartitions(assignment: Buffer, topics: Topics): PartitionId[] {
  const reader = new Reader(assignment);
  const assigned: PartitionId[] = [];
  try {
    reader.int16();
    for (let topicsLeft = reader.int32(); topicsLeft > 0; topicsLeft--) {
      const topic = topics.get(reader.string(reader.int16(), false) ?? '');
      for (let partitionsLeft = reader.int32(); partitionsLeft > 0; partitionsLeft--) {
        const partition = reader.int32();
        if (topic && partition >= 0 && partition < topic.partitionCount)
          assigned.push({ topicId: topic.id, partition });
      }
    }
    return assigned;
  } catch (error) {
    if (error instanceof ProtocolError) return [];
    throw error;
  }
}

export function membersOf(group: Group, topics: Topics): GroupMember[] {
  if (group instanceof ConsumerGroup) {
    return group.members
      .all()
      .map(({ id, profile: { instanceId, clientId, clientHost, topicNames, pattern }, assigned }) => ({
        id,
        instanceId,
        clientId,
        clientHost,
        subscribed: [...topicNames, ...((pattern && group.host.topicsMatching(pattern)) || [])],
        assigned: partitionIdsOf(byTopic(assigned)),
      }));
  }
  if (!(group instanceof ClassicGroup)) return [];
  const areConsumers = group.protocolType === CONSUMER_PROTOCOL_TYPE;
  return group.roster.all().map((member) => {
    const { instanceId, clientId, clientHost, protocols } = member.profile;
    const metadata = metadataFor(member, group.protocolName ?? protocols[0]?.name ?? null);
    const subscribed = (areConsumers && subscribedTopics(metadata)) || [];
    const assigned = areConsumers ? assignedPartitions(member.assignment, topics) : [];
    return { id: member.id, instanceId, clientId, clientHost, subscribed, assigned };
  });
}

/**
 * Puts out the members with these ids, or all of them, at once. Their next request is refused with UNKNOWN_MEMBER_ID, after which
 * a client drops its partitions without committing, and joins again. The removal is on its way to the store once any promise resolves.
 */
export function expel(group: Group, reason: string, memberIds?: readonly string[]): Promise<unknown> | undefined {
  const isMeant = (id: string): boolean => memberIds?.includes(id) ?? true;
  if (group instanceof ConsumerGroup) {
    for (const member of group.members.all()) if (isMeant(member.id)) group.remove(member, reason);
    return new Promise((resolve) => group.saver.save(resolve));
  }
  if (!(group instanceof ClassicGroup)) return undefined;
  const pendingIds = [...group.pendingIds].filter(isMeant);
  const members = group.roster.all().filter(({ id }) => isMeant(id));
  for (const id of pendingIds) group.dismiss(id, ErrorCode.UnknownMemberId);
  for (const member of members) group.remove(member, reason);
  // An empty group has no more members to wait for.
  if (group.roster.size === 0) group.deadlines.cancel('initialDelay');
  if (members.length > 0 || group.state === 'PreparingRebalance') rebalance(group, reason);
  return undefined;
}
