import { DEFAULT_NAMESPACE, type Topic } from '../../../broker/topics/topics.ts';
import { authorizedOperations, denial, may, OPERATIONS_NOT_ASKED } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { MAX_PARTITIONS_PER_PAGE } from '../limits.ts';
import { partitionsOf, topicByValidName } from '../partitions.ts';
import { Refusal, refusalFor } from '../refusal.ts';
import { defineHandler, type RequestContext } from '../request-handler.ts';
import { awaitLeaders, describePartition } from '../requests/metadata.ts';
import {
  array,
  bool,
  defineApi,
  int16,
  int32,
  type RequestOf,
  type ResponseOf,
  string,
  struct,
  uuid,
  ZERO_UUID,
} from '../wire/schema.ts';
import { statusOf } from './items.ts';

const CURSOR = struct(
  '0+',
  { topicName: string('0+'), partitionIndex: int32('0+') },
  { nullable: '0+', default: null },
);

export const DescribeTopicPartitions = defineApi({
  name: 'DescribeTopicPartitions',
  key: 75,
  versions: '0',
  flexibleVersions: '0+',
  request: {
    topics: array('0+', { name: string('0+') }),
    responsePartitionLimit: int32('0+', { default: 2000 }),
    cursor: CURSOR,
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    topics: array('0+', {
      errorCode: int16('0+'),
      name: string('0+', { nullable: '0+' }),
      topicId: uuid('0+'),
      isInternal: bool('0+', { default: false }),
      partitions: array('0+', {
        errorCode: int16('0+'),
        partitionIndex: int32('0+'),
        leaderId: int32('0+'),
        leaderEpoch: int32('0+', { default: -1 }),
        replicaNodes: array('0+', 'int32'),
        isrNodes: array('0+', 'int32'),
        eligibleLeaderReplicas: array('0+', 'int32', { nullable: '0+', default: null }),
        lastKnownElr: array('0+', 'int32', { nullable: '0+', default: null }),
        offlineReplicas: array('0+', 'int32'),
      }),
      topicAuthorizedOperations: int32('0+', { default: OPERATIONS_NOT_ASKED }),
    }),
    nextCursor: CURSOR,
  },
});

type Request = RequestOf<typeof DescribeTopicPartitions>;
type TopicResponse = ResponseOf<typeof DescribeTopicPartitions>['topics'][number];

interface Page {
  readonly parts: { readonly name: string; readonly topic: Topic | Refusal; readonly indexes: number[] }[];
  readonly nextCursor: Request['cursor'];
}

const BAD_CURSOR = new Refusal(ErrorCode.InvalidRequest, 'the cursor must be at a partition of a requested topic');

function isCursorValid({ topics, cursor }: Request): boolean {
  if (cursor === null) return true;
  return cursor.partitionIndex >= 0 && (topics.length === 0 || topics.some(({ name }) => name === cursor.topicName));
}

function pageOf({ topics, cursor, responsePartitionLimit }: Request, context: RequestContext): Page {
  const { broker } = context;
  const wanted =
    topics.length > 0
      ? topics
      : broker.topics.list(DEFAULT_NAMESPACE).filter(({ name }) => may(context, 'describe', 'topic', name));
  const names = [...new Set(wanted.map(({ name }) => name))].filter((name) => name >= (cursor?.topicName ?? ''));
  const parts: Page['parts'] = [];
  let room = Math.max(Math.min(responsePartitionLimit, MAX_PARTITIONS_PER_PAGE), 1);
  for (const name of names.sort()) {
    if (room === 0) return { parts, nextCursor: { topicName: name, partitionIndex: 0 } };
    const topic = denial(context, 'describe', 'topic', name) ?? topicByValidName(broker, name);
    const rest =
      topic instanceof Refusal ? [] : partitionsOf(topic).slice(name === cursor?.topicName ? cursor.partitionIndex : 0);
    parts.push({ name, topic, indexes: rest.slice(0, room) });
    const partitionIndex = rest[room];
    if (partitionIndex !== undefined) return { parts, nextCursor: { topicName: name, partitionIndex } };
    room -= rest.length;
  }
  return { parts, nextCursor: null };
}

function refuse(name: string, refusal: Refusal, context: RequestContext): TopicResponse {
  const { errorCode } = statusOf(refusal, context, { api: DescribeTopicPartitions.name, topic: name });
  return { errorCode, name, topicId: ZERO_UUID, partitions: [] };
}

async function describe(topic: Topic, indexes: readonly number[], context: RequestContext): Promise<TopicResponse> {
  const { broker } = context;
  const partitions = indexes.map(async (index) => ({
    ...describePartition(broker, topic, index, await broker.topics.epoch(topic, index)),
    // Java's admin client cannot read the null that the schema allows.
    eligibleLeaderReplicas: [],
    lastKnownElr: [],
  }));
  return {
    errorCode: ErrorCode.None,
    name: topic.name,
    topicId: topic.id,
    partitions: await Promise.all(partitions),
    topicAuthorizedOperations: authorizedOperations(context, 'topic', topic.name),
  };
}

export const describeTopicPartitionsHandler = defineHandler(DescribeTopicPartitions, async (request, context) => {
  if (!isCursorValid(request)) return { topics: request.topics.map(({ name }) => refuse(name, BAD_CURSOR, context)) };
  const { parts, nextCursor } = pageOf(request, context);
  await awaitLeaders(
    parts.map(({ topic }) => topic),
    context,
  );
  const topics = parts.map(async ({ name, topic, indexes }) => {
    const outcome = topic instanceof Refusal ? topic : await describe(topic, indexes, context).catch(refusalFor);
    return outcome instanceof Refusal ? refuse(name, outcome, context) : outcome;
  });
  return { topics: await Promise.all(topics), nextCursor };
});
