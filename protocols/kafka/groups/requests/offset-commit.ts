import { allowedTopicById, allowedTopicByName, denial } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { defineHandler, type RequestHandler } from '../../request-handler.ts';
import { array, defineApi, int16, int32, int64, string, uuid } from '../../wire/schema.ts';
import type { Coordinator } from '../coordinator.ts';
import { commitOffsets } from '../offsets/commit.ts';
import { commitItemsOf, settleItems } from './commit-items.ts';
import { logRefusals } from './refusals.ts';

export const OffsetCommit = defineApi({
  name: 'OffsetCommit',
  key: 8,
  versions: '2-10',
  flexibleVersions: '8+',
  request: {
    groupId: string('0+'),
    generationIdOrMemberEpoch: int32('1+', { default: -1 }),
    memberId: string('1+'),
    groupInstanceId: string('7+', { nullable: '7+', default: null }),
    retentionTimeMs: int64('2-4', { default: -1 }),
    topics: array('0+', {
      name: string('0-9'),
      topicId: uuid('10+'),
      partitions: array('0+', {
        partitionIndex: int32('0+'),
        committedOffset: int64('0+'),
        committedLeaderEpoch: int32('6+', { default: -1 }),
        committedMetadata: string('0+', { nullable: '0+' }),
      }),
    }),
  },
  response: {
    throttleTimeMs: int32('3+'),
    topics: array('0+', {
      name: string('0-9'),
      topicId: uuid('10+'),
      partitions: array('0+', { partitionIndex: int32('0+'), errorCode: int16('0+') }),
    }),
  },
});

const FIRST_VERSION_WITH = { groupIdNotFound: 9, memberEpochs: 9, topicIds: 10 } as const;

export function offsetCommitHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(OffsetCommit, async (request, context) => {
    const { version } = context;
    const { groupId, memberId, groupInstanceId: instanceId, retentionTimeMs: retentionMs } = request;
    const claim = { memberId, instanceId, generation: request.generationIdOrMemberEpoch };
    const denied = denial(context, 'read', 'group', groupId);
    const topics = request.topics.map(({ name, topicId, partitions }) => {
      const topic =
        denied ??
        (version >= FIRST_VERSION_WITH.topicIds
          ? allowedTopicById(context, 'read', topicId)
          : allowedTopicByName(context, 'read', name));
      return { name, topicId, partitions: commitItemsOf(topic, partitions) };
    });
    const knowsMemberEpochs = version >= FIRST_VERSION_WITH.memberEpochs;
    const outcomes = await settleItems(topics, async (partitions) => {
      const errors = await commitOffsets(coordinator, { groupId, claim, knowsMemberEpochs, retentionMs, partitions });
      if (version >= FIRST_VERSION_WITH.groupIdNotFound) return errors;
      return errors.map((error) => (error === ErrorCode.GroupIdNotFound ? ErrorCode.IllegalGeneration : error));
    });
    logRefusals(context, OffsetCommit, request, outcomes);
    return { topics };
  });
}
