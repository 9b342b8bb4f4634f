import type { Topics } from '../../../../broker/topics/topics.ts';
import { allowedTopicById, allowedTopicByName, denial, may } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { Pacer } from '../../pacer.ts';
import { Refusal } from '../../refusal.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../../request-handler.ts';
import { array, bool, defineApi, int16, int32, int64, string, uuid, ZERO_UUID } from '../../wire/schema.ts';
import type { Coordinator } from '../coordinator.ts';
import type { MemberClaim } from '../group.ts';
import { type FetchedOffsets, fetchOffsets } from '../offsets/fetch.ts';
import type { CommittedOffset } from '../offsets/offset-table.ts';
import { logRefusals } from './refusals.ts';

/** Version 7 can hold back the offsets of open transactions, version 8 is batched, and version 9 names the member. */
export const OffsetFetch = defineApi({
  name: 'OffsetFetch',
  key: 9,
  versions: '1-10',
  flexibleVersions: '6+',
  request: {
    groupId: string('0-7'),
    topics: array('0-7', { name: string('0-7'), partitionIndexes: array('0-7', 'int32') }, { nullable: '2-7' }),
    groups: array('8+', {
      groupId: string('8+'),
      memberId: string('9+', { nullable: '9+', default: null }),
      memberEpoch: int32('9+', { default: -1 }),
      topics: array(
        '8+',
        { name: string('8-9'), topicId: uuid('10+'), partitionIndexes: array('8+', 'int32') },
        { nullable: '8+' },
      ),
    }),
    requireStable: bool('7+'),
  },
  response: {
    throttleTimeMs: int32('3+'),
    topics: array('0-7', {
      name: string('0-7'),
      partitions: array('0-7', {
        partitionIndex: int32('0-7'),
        committedOffset: int64('0-7'),
        committedLeaderEpoch: int32('5-7', { default: -1 }),
        metadata: string('0-7', { nullable: '0-7' }),
        errorCode: int16('0-7'),
      }),
    }),
    errorCode: int16('2-7'),
    groups: array('8+', {
      groupId: string('8+'),
      topics: array('8+', {
        name: string('8-9'),
        topicId: uuid('10+'),
        partitions: array('8+', {
          partitionIndex: int32('8+'),
          committedOffset: int64('8+'),
          committedLeaderEpoch: int32('8+', { default: -1 }),
          metadata: string('8+', { nullable: '8+' }),
          errorCode: int16('8+'),
        }),
      }),
      errorCode: int16('8+'),
    }),
  },
});

const FIRST_VERSION_WITH = { groupError: 2, batches: 8, topicIds: 10 } as const;
/** About what an answer for one partition takes in memory, without its metadata. */
const PARTITION_ANSWER_BYTES = 64;

interface TopicQuery {
  readonly name: string;
  readonly topicId?: string;
  readonly partitionIndexes: readonly number[];
}

interface GroupQuery {
  readonly groupId: string;
  /** Null asks for every offset. */
  readonly topics: readonly TopicQuery[] | null;
  readonly requireStable: boolean;
  readonly memberId?: string | null;
  readonly memberEpoch?: number;
}

interface PartitionAnswer {
  readonly partitionIndex: number;
  readonly committedOffset: number;
  readonly committedLeaderEpoch: number;
  readonly metadata: string;
  readonly errorCode: ErrorCode;
}

interface TopicAnswer {
  readonly name: string;
  readonly topicId: string;
  readonly partitions: readonly PartitionAnswer[];
}

interface GroupAnswer {
  readonly groupId: string;
  readonly topics: readonly TopicAnswer[];
  readonly errorCode: ErrorCode;
}

export function offsetFetchHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(OffsetFetch, async (request, context) => {
    const isBatched = context.version >= FIRST_VERSION_WITH.batches;
    const { requireStable } = request;
    const queries = isBatched ? request.groups.map((group) => ({ ...group, requireStable })) : [request];
    const groups = await answerAll(coordinator, queries, context);
    return isBatched ? { groups } : { ...groups[0] };
  });
}

/** One group at a time, so that the limit is noticed before the memory is spent. */
async function answerAll(
  coordinator: Coordinator,
  queries: readonly GroupQuery[],
  context: RequestContext,
): Promise<GroupAnswer[]> {
  const answers: GroupAnswer[] = [];
  const pacer = new Pacer();
  let bytesLeft = coordinator.limits.maxOffsetFetchBytes;
  for (const query of queries) {
    const found = bytesLeft < 0 ? ErrorCode.InvalidRequest : await lookUp(coordinator, query, context);
    const foundBytes = typeof found === 'number' ? 0 : sizeBytes(found);
    bytesLeft -= foundBytes;
    await pacer.step(1 + foundBytes / PARTITION_ANSWER_BYTES);
    const outcome = bytesLeft < 0 ? ErrorCode.InvalidRequest : found;
    if (typeof outcome === 'number') answers.push(refused(query, outcome, context.version));
    else answers.push({ groupId: query.groupId, topics: outcome, errorCode: ErrorCode.None });
  }
  const failed = answers.find(({ errorCode }) => errorCode !== ErrorCode.None);
  if (failed) logRefusals(context, OffsetFetch, failed, [failed.errorCode]);
  return answers;
}

async function lookUp(
  coordinator: Coordinator,
  query: GroupQuery,
  context: RequestContext,
): Promise<TopicAnswer[] | ErrorCode> {
  const denied = denial(context, 'describe', 'group', query.groupId);
  if (denied) return denied.errorCode;
  const isById = context.version >= FIRST_VERSION_WITH.topicIds;
  const asked = query.topics?.map((each) => ({
    ...each,
    topic: isById
      ? allowedTopicById(context, 'describe', each.topicId ?? ZERO_UUID)
      : allowedTopicByName(context, 'describe', each.name),
  }));
  const wanted = asked?.flatMap(({ topic, partitionIndexes: partitions }) =>
    topic instanceof Refusal ? [] : { topic, partitions },
  );
  const offsets = await fetchOffsets(coordinator, { ...query, wanted: wanted ?? null, claim: claimOf(query) });
  if (typeof offsets === 'number') return offsets;
  if (!asked)
    return everything(context.broker.topics, offsets).filter(({ name }) => may(context, 'describe', 'topic', name));
  return asked.map(({ topic, ...each }) => {
    if (topic instanceof Refusal) {
      // A name that is unknown has merely no offsets.
      return withoutOffsets(
        each,
        topic.errorCode === ErrorCode.UnknownTopicOrPartition && !context.injected ? ErrorCode.None : topic.errorCode,
      );
    }
    const partitions = each.partitionIndexes.map((partition) => fetchedAnswer(offsets, topic.id, partition));
    return { name: topic.name, topicId: topic.id, partitions };
  });
}

function claimOf({ memberId = null, memberEpoch: generation = -1 }: GroupQuery): MemberClaim | undefined {
  return !memberId && generation < 0 ? undefined : { memberId: memberId ?? '', instanceId: null, generation };
}

function everything(topics: Topics, fetched: FetchedOffsets): TopicAnswer[] {
  const { offsets } = fetched;
  return offsets.topicIds().flatMap((topicId) => {
    const topic = topics.getById(topicId);
    const committed = offsets.ofTopic(topicId).sort((a, b) => a.partition - b.partition);
    const partitions = committed.map(({ partition }) => fetchedAnswer(fetched, topicId, partition));
    return topic ? { name: topic.name, topicId, partitions } : [];
  });
}

function fetchedAnswer({ offsets, unstable }: FetchedOffsets, topicId: string, partition: number): PartitionAnswer {
  if (!unstable.get(topicId)?.has(partition)) return partitionAnswer(partition, offsets.get({ topicId, partition }));
  return { ...partitionAnswer(partition), errorCode: ErrorCode.UnstableOffsetCommit };
}

function partitionAnswer(partitionIndex: number, committed?: CommittedOffset): PartitionAnswer {
  return {
    partitionIndex,
    committedOffset: committed?.offset ?? -1,
    committedLeaderEpoch: committed?.leaderEpoch ?? -1,
    metadata: committed?.metadata ?? '',
    errorCode: ErrorCode.None,
  };
}

function withoutOffsets(query: TopicQuery, errorCode: ErrorCode): TopicAnswer {
  const partitions = query.partitionIndexes.map((partition) => ({ ...partitionAnswer(partition), errorCode }));
  return { name: query.name, topicId: query.topicId ?? ZERO_UUID, partitions };
}

function refused({ groupId, topics }: GroupQuery, errorCode: ErrorCode, version: number): GroupAnswer {
  // The oldest version has no place for an error but its partitions.
  const carriers = version < FIRST_VERSION_WITH.groupError ? (topics ?? []) : [];
  return { groupId, errorCode, topics: carriers.map((topic) => withoutOffsets(topic, errorCode)) };
}

function sizeBytes(topics: readonly TopicAnswer[]): number {
  let bytes = 0;
  for (const { name, partitions } of topics) {
    bytes += name.length;
    for (const { metadata } of partitions) bytes += PARTITION_ANSWER_BYTES + metadata.length;
  }
  return bytes;
}
