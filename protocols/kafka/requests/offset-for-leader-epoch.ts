import { allowedTopicByName, mayOnCluster } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { Pacer } from '../pacer.ts';
import { atLeaderEpoch, openPartition, topicByName } from '../partitions.ts';
import { logRefusal, Refusal } from '../refusal.ts';
import { defineHandler, type RequestContext } from '../request-handler.ts';
import { array, defineApi, int16, int32, int64, type RequestOf, type ResponseOf, string } from '../wire/schema.ts';

export const OffsetForLeaderEpoch = defineApi({
  name: 'OffsetForLeaderEpoch',
  key: 23,
  versions: '2-4',
  flexibleVersions: '4+',
  request: {
    replicaId: int32('3+', { default: -2 }),
    topics: array('0+', {
      topic: string('0+'),
      partitions: array('0+', {
        partition: int32('0+'),
        currentLeaderEpoch: int32('2+', { default: -1 }),
        leaderEpoch: int32('0+'),
      }),
    }),
  },
  response: {
    throttleTimeMs: int32('2+'),
    topics: array('0+', {
      topic: string('0+'),
      partitions: array('0+', {
        errorCode: int16('0+'),
        partition: int32('0+'),
        leaderEpoch: int32('1+', { default: -1 }),
        endOffset: int64('0+', { default: -1 }),
      }),
    }),
  },
});

type WantedPartition = RequestOf<typeof OffsetForLeaderEpoch>['topics'][number]['partitions'][number];
type PartitionResponse = ResponseOf<typeof OffsetForLeaderEpoch>['topics'][number]['partitions'][number];

async function answer(topic: string, wanted: WantedPartition, context: RequestContext): Promise<PartitionResponse> {
  const { partition } = wanted;
  const found = mayOnCluster(context, 'cluster-action')
    ? topicByName(context.broker, topic)
    : allowedTopicByName(context, 'describe', topic);
  const opened = await openPartition(context.broker, found, partition);
  const log = atLeaderEpoch(opened, wanted.currentLeaderEpoch);
  if (log instanceof Refusal) {
    logRefusal(context, log, { api: OffsetForLeaderEpoch.name, topic, partition });
    return { errorCode: log.errorCode, partition };
  }
  const end = log.endOfEpoch(wanted.leaderEpoch);
  return { errorCode: ErrorCode.None, partition, leaderEpoch: end?.epoch, endOffset: end?.endOffset };
}

export const offsetForLeaderEpochHandler = defineHandler(OffsetForLeaderEpoch, async (request, context) => {
  const pacer = new Pacer();
  const topics = [];
  for (const { topic, partitions } of request.topics) {
    topics.push({ topic, partitions: await pacer.map(partitions, (wanted) => answer(topic, wanted, context)) });
  }
  return { topics };
});
