import { NO_PRODUCER_ID } from '../../../../storage/records/batch.ts';
import { allowedTopicById, denial } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { NO_EPOCH } from '../../partitions.ts';
import { logRefusal, Refusal } from '../../refusal.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../../request-handler.ts';
import { array, defineApi, int16, int32, int64, type ResponseOf, string } from '../../wire/schema.ts';
import type { TransactionCoordinator } from '../coordinator.ts';
import { NOT_STARTED, type Transaction } from '../transaction.ts';

export const DescribeTransactions = defineApi({
  name: 'DescribeTransactions',
  key: 65,
  versions: '0',
  flexibleVersions: '0+',
  request: { transactionalIds: array('0+', 'string') },
  response: {
    throttleTimeMs: int32('0+'),
    transactionStates: array('0+', {
      errorCode: int16('0+'),
      transactionalId: string('0+'),
      transactionState: string('0+'),
      transactionTimeoutMs: int32('0+'),
      transactionStartTimeMs: int64('0+'),
      producerId: int64('0+'),
      producerEpoch: int16('0+'),
      topics: array('0+', { topic: string('0+'), partitions: array('0+', 'int32') }),
    }),
  },
});

type Description = ResponseOf<typeof DescribeTransactions>['transactionStates'][number];

const NOT_FOUND = new Refusal(ErrorCode.TransactionalIdNotFound, 'the transactional id is unknown or has expired');
const NO_DESCRIPTION = {
  transactionState: '',
  transactionTimeoutMs: 0,
  transactionStartTimeMs: NOT_STARTED,
  producerId: NO_PRODUCER_ID,
  producerEpoch: NO_EPOCH,
  topics: [],
};

function describe(transactionalId: string, transaction: Transaction, context: RequestContext): Description {
  return {
    errorCode: ErrorCode.None,
    transactionalId,
    transactionState: transaction.state,
    transactionTimeoutMs: transaction.timeoutMs,
    transactionStartTimeMs: transaction.startedAtMs,
    producerId: transaction.producerId,
    producerEpoch: transaction.producerEpoch,
    topics: [...transaction.partitions].flatMap(([topicId, partitions]) => {
      const topic = allowedTopicById(context, 'describe', topicId);
      return topic instanceof Refusal ? [] : [{ topic: topic.name, partitions: [...partitions] }];
    }),
  };
}

export function describeTransactionsHandler(coordinator: TransactionCoordinator): RequestHandler {
  return defineHandler(DescribeTransactions, async ({ transactionalIds }, context) => {
    const transactionStates: Description[] = [];
    // Each id is described once, or a small request could ask for a response of any size.
    for (const transactionalId of new Set(transactionalIds)) {
      const shard =
        denial(context, 'describe', 'transactional-id', transactionalId) ??
        (await coordinator.shardOf(transactionalId));
      const found = shard instanceof Refusal ? shard : (shard.get(transactionalId) ?? NOT_FOUND);
      if (found instanceof Refusal) {
        logRefusal(context, found, { api: DescribeTransactions.name, transactionalId });
        transactionStates.push({ ...NO_DESCRIPTION, errorCode: found.errorCode, transactionalId });
      } else {
        transactionStates.push(describe(transactionalId, found, context));
      }
    }
    return { throttleTimeMs: 0, transactionStates };
  });
}
