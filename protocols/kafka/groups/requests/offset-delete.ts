import type { Topic } from '../../../../broker/topics/topics.ts';
import { allowedTopicByName, denial } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { Refusal } from '../../refusal.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../../request-handler.ts';
import { array, defineApi, int16, int32, type RequestOf, type ResponseOf, string } from '../../wire/schema.ts';
import { CONSUMER_PROTOCOL_TYPE } from '../classic/subscription.ts';
import type { Coordinator } from '../coordinator.ts';
import type { PartitionId } from '../offsets/offset-table.ts';
import type { Shard } from '../shard.ts';
import { logRefusals } from './refusals.ts';

export const OffsetDelete = defineApi({
  name: 'OffsetDelete',
  key: 47,
  versions: '0',
  request: {
    groupId: string('0+'),
    topics: array('0+', { name: string('0+'), partitions: array('0+', { partitionIndex: int32('0+') }) }),
  },
  response: {
    errorCode: int16('0+'),
    throttleTimeMs: int32('0+'),
    topics: array('0+', {
      name: string('0+'),
      partitions: array('0+', { partitionIndex: int32('0+'), errorCode: int16('0+') }),
    }),
  },
});

type Request = RequestOf<typeof OffsetDelete>;
type Response = ResponseOf<typeof OffsetDelete>;

export function offsetDeleteHandler(coordinator: Coordinator): RequestHandler {
  return defineHandler(OffsetDelete, async (request, context) => {
    const response = await serve(coordinator, request, context);
    const outcomes = response.topics.flatMap(({ partitions }) => partitions.map(({ errorCode }) => errorCode));
    logRefusals(context, OffsetDelete, request, [response.errorCode, ...outcomes]);
    return response;
  });
}

function refuse(errorCode: ErrorCode): Response {
  return { errorCode, throttleTimeMs: 0, topics: [] };
}

async function serve(coordinator: Coordinator, request: Request, context: RequestContext): Promise<Response> {
  const denied = denial(context, 'delete', 'group', request.groupId);
  if (denied) return refuse(denied.errorCode);
  if (request.groupId === '') return refuse(ErrorCode.InvalidGroupId);
  return coordinator.withShard(request.groupId, refuse, (shard) => deleteOffsets(shard, request, context));
}

async function deleteOffsets(shard: Shard, request: Request, context: RequestContext): Promise<Response> {
  const entry = shard.get(request.groupId);
  if (!entry) return refuse(ErrorCode.GroupIdNotFound);
  const { group, offsets, pending } = entry;
  // Only consumers say which topics they use.
  if (!group.isIdle && group.listing.protocolType !== CONSUMER_PROTOCOL_TYPE) return refuse(ErrorCode.NonEmptyGroup);
  const inUse = group.topicsInUse();
  const doomed = new Map<string, PartitionId>();
  const judge = (topic: Topic | Refusal, partition: number): ErrorCode => {
    if (topic instanceof Refusal) return topic.errorCode;
    if (partition < 0 || partition >= topic.partitionCount) return ErrorCode.UnknownTopicOrPartition;
    if (inUse === 'all' || inUse.has(topic.name)) return ErrorCode.GroupSubscribedToTopic;
    const id = { topicId: topic.id, partition };
    if (offsets.get(id) || pending.ofPartition(id).length > 0) doomed.set(`${topic.id}/${partition}`, id);
    return ErrorCode.None;
  };
  const topics = request.topics.map(({ name, partitions }) => {
    const topic = allowedTopicByName(context, 'read', name);
    return { name, partitions: partitions.map((each) => ({ ...each, errorCode: judge(topic, each.partitionIndex) })) };
  });
  const errorCode = await shard.offsets.remove(entry, [...doomed.values()]);
  return errorCode === ErrorCode.None ? { errorCode, throttleTimeMs: 0, topics } : refuse(errorCode);
}
