import { DEFAULT_NAMESPACE } from '../../../broker/topics/topics.ts';
import { clusterDenial } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { openPartition, partitionsOf, topicByName } from '../partitions.ts';
import { logRefusal, Refusal } from '../refusal.ts';
import { defineHandler, type RequestContext } from '../request-handler.ts';
import { array, bool, defineApi, int16, int32, int64, type ResponseOf, string } from '../wire/schema.ts';
import { mapInWaves, mergeTopics, statusOf } from './items.ts';

export const DescribeLogDirs = defineApi({
  name: 'DescribeLogDirs',
  key: 35,
  versions: '1-4',
  flexibleVersions: '2+',
  request: {
    topics: array('0+', { topic: string('0+'), partitions: array('0+', 'int32') }, { nullable: '0+' }),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    errorCode: int16('3+'),
    results: array('0+', {
      errorCode: int16('0+'),
      logDir: string('0+'),
      topics: array('0+', {
        name: string('0+'),
        partitions: array('0+', {
          partitionIndex: int32('0+'),
          partitionSize: int64('0+'),
          offsetLag: int64('0+'),
          isFutureKey: bool('0+'),
        }),
      }),
      totalBytes: int64('4+', { default: -1 }),
      usableBytes: int64('4+', { default: -1 }),
    }),
  },
});

type Sizes = ResponseOf<typeof DescribeLogDirs>['results'][number]['topics'][number]['partitions'];

/** All partitions share one store, which need not be a directory. */
const STORE_NAME = 'ledgers';

/** As in Kafka, a partition that is not here is left out, since the response has no place for its error. */
async function sizesOf(name: string, indexes: readonly number[], context: RequestContext): Promise<Sizes> {
  const topic = topicByName(context.broker, name);
  const sizes = await mapInWaves(indexes, async (partitionIndex) => {
    const log = await openPartition(context.broker, topic, partitionIndex);
    if (!(log instanceof Refusal))
      return [{ partitionIndex, partitionSize: log.sizeBytes, offsetLag: 0, isFutureKey: false }];
    logRefusal(context, log, { api: DescribeLogDirs.name, topic: name, partition: partitionIndex });
    return [];
  });
  return sizes.flat();
}

export const describeLogDirsHandler = defineHandler(DescribeLogDirs, async (request, context) => {
  const denied = clusterDenial(context, 'describe');
  if (denied) return { errorCode: statusOf(denied, context, { api: DescribeLogDirs.name }).errorCode, results: [] };
  const wanted = request.topics
    ? mergeTopics(request.topics.map(({ topic, partitions }) => [topic, partitions]))
    : context.broker.topics.list(DEFAULT_NAMESPACE).map((topic) => [topic.name, partitionsOf(topic)] as const);
  const topics = [];
  for (const [name, indexes] of wanted) {
    const partitions = await sizesOf(name, indexes, context);
    if (partitions.length > 0) topics.push({ name, partitions });
  }
  return { results: [{ errorCode: ErrorCode.None, logDir: STORE_NAME, topics }] };
});
