import type { Topics } from '../../../../broker/topics/topics.ts';
import { authorizedOperations, denial, may, OPERATIONS_NOT_ASKED } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { logRefusal, Refusal } from '../../refusal.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../../request-handler.ts';
import { array, bool, defineApi, type Encodable, int8, int16, int32, string, struct, uuid } from '../../wire/schema.ts';
import { ConsumerGroup } from '../consumer/consumer-group.ts';
import { byTopic, type PartitionSet } from '../consumer/partition-set.ts';
import type { ConsumerMember } from '../consumer/types.ts';
import type { Coordinator } from '../coordinator.ts';
import { describedHost } from './descriptions.ts';

const ASSIGNMENT = {
  topicPartitions: array('0+', { topicId: uuid('0+'), topicName: string('0+'), partitions: array('0+', 'int32') }),
};

const MEMBER = {
  memberId: string('0+'),
  instanceId: string('0+', { nullable: '0+', default: null }),
  rackId: string('0+', { nullable: '0+', default: null }),
  memberEpoch: int32('0+'),
  clientId: string('0+'),
  clientHost: string('0+'),
  subscribedTopicNames: array('0+', 'string'),
  subscribedTopicRegex: string('0+', { nullable: '0+', default: null }),
  assignment: struct('0+', ASSIGNMENT),
  targetAssignment: struct('0+', ASSIGNMENT),
  memberType: int8('1+', { default: -1 }),
};

const GROUP = {
  errorCode: int16('0+'),
  errorMessage: string('0+', { nullable: '0+', default: null }),
  groupId: string('0+'),
  groupState: string('0+'),
  groupEpoch: int32('0+'),
  assignmentEpoch: int32('0+'),
  assignorName: string('0+'),
  members: array('0+', MEMBER),
  authorizedOperations: int32('0+', { default: OPERATIONS_NOT_ASKED }),
};

export const ConsumerGroupDescribe = defineApi({
  name: 'ConsumerGroupDescribe',
  key: 69,
  versions: '0-1',
  flexibleVersions: '0+',
  request: { groupIds: array('0+', 'string'), includeAuthorizedOperations: bool('0+') },
  response: { throttleTimeMs: int32('0+'), groups: array('0+', GROUP) },
});

const CONSUMER_MEMBER_TYPE = 1;
const HIDDEN_TOPICS = new Refusal(
  ErrorCode.TopicAuthorizationFailed,
  'the group is assigned topics that the user may not describe',
);

type Description = Encodable<typeof GROUP>;

/** Admin clients ask this first of any group, and turn to DescribeGroups on GROUP_ID_NOT_FOUND, so that is not logged. */
export function consumerGroupDescribeHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(ConsumerGroupDescribe, async ({ groupIds, includeAuthorizedOperations }, context) => {
    const groups: Description[] = [];
    // Each is described once, or a short request could ask for a vast response.
    for (const groupId of new Set(groupIds)) {
      const found = await describe(coordinator, groupId, context);
      const isAsked = includeAuthorizedOperations && found.errorCode === ErrorCode.None;
      groups.push({
        ...found,
        authorizedOperations: isAsked ? authorizedOperations(context, 'group', groupId) : undefined,
      });
    }
    return { throttleTimeMs: 0, groups };
  });
}

async function describe(coordinator: Coordinator, groupId: string, context: RequestContext): Promise<Description> {
  const refuse = (errorCode: ErrorCode, errorMessage: string | null = null): Description => {
    const blank = { groupState: '', groupEpoch: 0, assignmentEpoch: 0, assignorName: '', members: [] };
    return { ...blank, groupId, errorCode, errorMessage };
  };
  const deny = (refusal: Refusal): Description => {
    logRefusal(context, refusal, { api: ConsumerGroupDescribe.name, groupId });
    return refuse(refusal.errorCode, refusal.errorMessage);
  };
  const denied = denial(context, 'describe', 'group', groupId);
  if (denied) return deny(denied);
  if (groupId === '') return refuse(ErrorCode.InvalidGroupId);
  return coordinator.withShard(groupId, refuse, (shard) => {
    const group = shard.get(groupId)?.group;
    if (!(group instanceof ConsumerGroup)) {
      return refuse(ErrorCode.GroupIdNotFound, 'no group of the consumer protocol has this id');
    }
    const members = group.members.all().map((member) => describeMember(coordinator.broker.topics, member));
    if (!members.every((member) => mayDescribeTopicsOf(member, context))) return deny(HIDDEN_TOPICS);
    return {
      errorCode: ErrorCode.None,
      groupId,
      groupState: group.state,
      groupEpoch: group.epochs.groupEpoch,
      assignmentEpoch: group.epochs.assignmentEpoch,
      assignorName: group.members.electAssignor(),
      members,
    };
  });
}

function mayDescribeTopicsOf(
  { assignment, targetAssignment }: Encodable<typeof MEMBER>,
  context: RequestContext,
): boolean {
  const topics = [...assignment.topicPartitions, ...targetAssignment.topicPartitions];
  return topics.every(({ topicName }) => may(context, 'describe', 'topic', topicName));
}

function describeMember(topics: Topics, member: ConsumerMember): Encodable<typeof MEMBER> {
  const { instanceId, rackId, clientId, clientHost, topicNames, pattern } = member.profile;
  return {
    memberId: member.id,
    instanceId,
    rackId,
    memberEpoch: member.epoch,
    clientId,
    clientHost: describedHost(clientHost),
    subscribedTopicNames: topicNames,
    subscribedTopicRegex: pattern,
    assignment: describeAssignment(topics, member.assigned),
    targetAssignment: describeAssignment(topics, member.target),
    memberType: CONSUMER_MEMBER_TYPE,
  };
}

function describeAssignment(topics: Topics, partitions: PartitionSet): Encodable<typeof ASSIGNMENT> {
  const topicPartitions = byTopic(partitions).flatMap((each) => {
    const topic = topics.getById(each.topicId);
    return topic ? { ...each, topicName: topic.name } : [];
  });
  return { topicPartitions };
}
