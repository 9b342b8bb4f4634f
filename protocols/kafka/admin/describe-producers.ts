import type { ProducerState } from '../../../storage/log/log.ts';
import { denial } from '../authorization.ts';
import { openPartition, topicByValidName } from '../partitions.ts';
import { Refusal } from '../refusal.ts';
import { defineHandler } from '../request-handler.ts';
import { array, defineApi, int16, int32, int64, type ResponseOf, string } from '../wire/schema.ts';
import { mapInWaves, mergeTopics, statusOf } from './items.ts';

export const DescribeProducers = defineApi({
  name: 'DescribeProducers',
  key: 61,
  versions: '0',
  flexibleVersions: '0+',
  request: {
    topics: array('0+', { name: string('0+'), partitionIndexes: array('0+', 'int32') }),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    topics: array('0+', {
      name: string('0+'),
      partitions: array('0+', {
        partitionIndex: int32('0+'),
        errorCode: int16('0+'),
        errorMessage: string('0+', { nullable: '0+', default: null }),
        activeProducers: array('0+', {
          producerId: int64('0+'),
          producerEpoch: int32('0+'),
          lastSequence: int32('0+', { default: -1 }),
          lastTimestamp: int64('0+', { default: -1 }),
          coordinatorEpoch: int32('0+'),
          currentTxnStartOffset: int64('0+', { default: -1 }),
        }),
      }),
    }),
  },
});

type ActiveProducer = ResponseOf<
  typeof DescribeProducers
>['topics'][number]['partitions'][number]['activeProducers'][number];

/** A log does not keep track of which coordinator wrote a producer's markers. */
const UNKNOWN_COORDINATOR_EPOCH = -1;

function describe(producer: ProducerState): ActiveProducer {
  return {
    producerId: producer.id,
    producerEpoch: producer.epoch,
    lastSequence: producer.lastSequence,
    lastTimestamp: producer.lastAppendMs,
    coordinatorEpoch: UNKNOWN_COORDINATOR_EPOCH,
    currentTxnStartOffset: producer.transactionOffset,
  };
}

export const describeProducersHandler = defineHandler(DescribeProducers, async (request, context) => {
  const topics = [];
  for (const [name, indexes] of mergeTopics(request.topics.map((topic) => [topic.name, topic.partitionIndexes]))) {
    const topic = denial(context, 'read', 'topic', name) ?? topicByValidName(context.broker, name);
    const partitions = await mapInWaves(indexes, async (partitionIndex) => {
      const log = await openPartition(context.broker, topic, partitionIndex);
      const status = statusOf(log, context, { api: DescribeProducers.name, topic: name, partition: partitionIndex });
      return {
        partitionIndex,
        ...status,
        activeProducers: log instanceof Refusal ? [] : log.producers().map(describe),
      };
    });
    topics.push({ name, partitions });
  }
  return { topics };
});
