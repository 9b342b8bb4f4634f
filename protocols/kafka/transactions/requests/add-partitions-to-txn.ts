import type { Topic } from '../../../../broker/topics/topics.ts';
import { allowedTopicByName, denial } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { withPartition } from '../../partitions.ts';
import { logRefusal, Refusal } from '../../refusal.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../../request-handler.ts';
import { array, defineApi, int16, int32, int64, type RequestOf, type ResponseOf, string } from '../../wire/schema.ts';
import type { TransactionCoordinator } from '../coordinator.ts';
import { addParticipants, NO_PARTICIPANTS, type Participants } from '../transaction.ts';
import { errorCodeOf } from './outcome.ts';

export const AddPartitionsToTxn = defineApi({
  name: 'AddPartitionsToTxn',
  key: 24,
  // Later versions are sent only between Kafka's brokers.
  versions: '0-3',
  flexibleVersions: '3+',
  request: {
    v3AndBelowTransactionalId: string('0-3'),
    v3AndBelowProducerId: int64('0-3'),
    v3AndBelowProducerEpoch: int16('0-3'),
    v3AndBelowTopics: array('0-3', { name: string('0+'), partitions: array('0+', 'int32') }),
  },
  response: {
    throttleTimeMs: int32('0+'),
    resultsByTopicV3AndBelow: array('0-3', {
      name: string('0+'),
      resultsByPartition: array('0+', { partitionIndex: int32('0+'), partitionErrorCode: int16('0+') }),
    }),
  },
});

type Wanted = RequestOf<typeof AddPartitionsToTxn>['v3AndBelowTopics'];

function topicOf(context: RequestContext, name: string, partition: number): Topic | Refusal {
  return withPartition(allowedTopicByName(context, 'write', name), partition);
}

/** Refused unless all of them exist, and may be written to. */
function participantsOf(context: RequestContext, wanted: Wanted): Participants | Refusal {
  const byTopicId = new Map<string, Set<number>>();
  for (const { name, partitions } of wanted) {
    for (const partition of partitions) {
      const topic = topicOf(context, name, partition);
      if (topic instanceof Refusal) return topic;
      byTopicId.set(topic.id, (byTopicId.get(topic.id) ?? new Set<number>()).add(partition));
    }
  }
  return { ...NO_PARTICIPANTS, partitions: byTopicId };
}

function respond(
  wanted: Wanted,
  codeOf: (name: string, partition: number) => ErrorCode,
): ResponseOf<typeof AddPartitionsToTxn> {
  const resultsByTopicV3AndBelow = wanted.map(({ name, partitions }) => ({
    name,
    resultsByPartition: partitions.map((index) => ({ partitionIndex: index, partitionErrorCode: codeOf(name, index) })),
  }));
  return { throttleTimeMs: 0, resultsByTopicV3AndBelow };
}

/** Adds all of the partitions or none. */
export function addPartitionsToTxnHandler(coordinator: TransactionCoordinator): RequestHandler {
  return defineHandler(AddPartitionsToTxn, async (request, context) => {
    const { v3AndBelowTransactionalId: transactionalId, v3AndBelowTopics: wanted } = request;
    const subject = { api: AddPartitionsToTxn.name, transactionalId };
    const denied = denial(context, 'write', 'transactional-id', transactionalId);
    const added = denied ?? participantsOf(context, wanted);
    if (added instanceof Refusal) {
      logRefusal(context, added, subject);
      return respond(wanted, (name, partition) => {
        const topic = denied ?? topicOf(context, name, partition);
        return topic instanceof Refusal ? topic.errorCode : ErrorCode.OperationNotAttempted;
      });
    }
    const producer = { producerId: request.v3AndBelowProducerId, producerEpoch: request.v3AndBelowProducerEpoch };
    const outcome = await coordinator.change(transactionalId, (current, nowMs) =>
      addParticipants(current, producer, added, nowMs),
    );
    const errorCode = errorCodeOf(outcome, context, subject);
    return respond(wanted, () => errorCode);
  });
}
