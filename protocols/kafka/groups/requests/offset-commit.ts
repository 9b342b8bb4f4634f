import type { BrokerView } from '../../../handler.ts';
import { ErrorCode } from '../../error-codes.ts';
import { topicById, topicByName } from '../../partitions.ts';
import { Refusal } from '../../refusal.ts';
import { defineHandler, type RequestHandler } from '../../request-handler.ts';
import { array, defineApi, int16, int32, int64, type RequestOf, string, uuid } from '../../wire/schema.ts';
import type { Coordinator } from '../coordinator.ts';
import { commitOffsets, type PartitionCommit } from '../offsets/commit.ts';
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

const FIRST_VERSION_WITH = { groupIdNotFound: 9, topicIds: 10 } as const;

type Request = RequestOf<typeof OffsetCommit>;

/** A partition of the request and its answer. It has a commit unless it has been refused already. */
interface Item {
  readonly partitionIndex: number;
  readonly commit?: PartitionCommit;
  errorCode: ErrorCode;
}

export function offsetCommitHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(OffsetCommit, async (request, context) => {
    const topics = request.topics.map((topic) => ({
      ...topic,
      partitions: resolve(context.broker, topic, context.version),
    }));
    const items = topics.flatMap(({ partitions }) => partitions);
    const known = items.filter(({ commit }) => commit);
    if (known.length > 0) await commitItems(coordinator, request, known, context.version);
    const outcomes = items.map(({ errorCode }) => errorCode);
    logRefusals(context, OffsetCommit, request, outcomes);
    return { topics };
  });
}

function resolve(
  broker: BrokerView,
  { name, topicId, partitions }: Request['topics'][number],
  version: number,
): Item[] {
  const topic = version >= FIRST_VERSION_WITH.topicIds ? topicById(broker, topicId) : topicByName(broker, name);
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

async function commitItems(coordinator: Coordinator, request: Request, items: Item[], version: number): Promise<void> {
  const { groupId, memberId, groupInstanceId: instanceId, generationIdOrMemberEpoch: generation } = request;
  const outcomes = await commitOffsets(coordinator, {
    groupId,
    claim: { memberId, instanceId, generation },
    retentionMs: request.retentionTimeMs,
    partitions: items.flatMap(({ commit }) => commit ?? []),
  });
  for (const [index, item] of items.entries()) {
    const outcome = outcomes[index] ?? ErrorCode.UnknownServerError;
    const isTooNew = outcome === ErrorCode.GroupIdNotFound && version < FIRST_VERSION_WITH.groupIdNotFound;
    item.errorCode = isTooNew ? ErrorCode.IllegalGeneration : outcome;
  }
}
