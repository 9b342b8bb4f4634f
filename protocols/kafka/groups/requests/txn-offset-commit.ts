import { allowedTopicByName, denial } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { defineHandler, type RequestHandler } from '../../request-handler.ts';
import type { TransactionGate } from '../../transaction-seams.ts';
import { array, defineApi, int16, int32, int64, string } from '../../wire/schema.ts';
import type { Coordinator } from '../coordinator.ts';
import { commitOffsets, DEFAULT_RETENTION } from '../offsets/commit.ts';
import { commitItemsOf, settleItems } from './commit-items.ts';
import { logRefusals } from './refusals.ts';

/** Version 3 names the member, so that one that has lost its partitions is fenced. */
export const TxnOffsetCommit = defineApi({
  name: 'TxnOffsetCommit',
  key: 28,
  versions: '0-5',
  flexibleVersions: '3+',
  request: {
    transactionalId: string('0+'),
    groupId: string('0+'),
    producerId: int64('0+'),
    producerEpoch: int16('0+'),
    generationId: int32('3+', { default: -1 }),
    memberId: string('3+'),
    groupInstanceId: string('3+', { nullable: '3+', default: null }),
    topics: array('0+', {
      name: string('0+'),
      partitions: array('0+', {
        partitionIndex: int32('0+'),
        committedOffset: int64('0+'),
        committedLeaderEpoch: int32('2+', { default: -1 }),
        committedMetadata: string('0+', { nullable: '0+' }),
      }),
    }),
  },
  response: {
    throttleTimeMs: int32('0+'),
    topics: array('0+', {
      name: string('0+'),
      partitions: array('0+', { partitionIndex: int32('0+'), errorCode: int16('0+') }),
    }),
  },
});

/** Errors that no version of this request has, and what producers expect in their place. */
const STAND_INS: ReadonlyMap<ErrorCode, ErrorCode> = new Map<ErrorCode, ErrorCode>([
  [ErrorCode.GroupIdNotFound, ErrorCode.IllegalGeneration],
  [ErrorCode.StaleMemberEpoch, ErrorCode.IllegalGeneration],
  [ErrorCode.ProducerFenced, ErrorCode.InvalidProducerEpoch],
  [ErrorCode.ConcurrentTransactions, ErrorCode.CoordinatorLoadInProgress],
]);

export function txnOffsetCommitHandler(coordinator: Coordinator, transactions: TransactionGate): RequestHandler {
  return defineHandler(TxnOffsetCommit, async (request, context) => {
    const { transactionalId, producerId, producerEpoch, groupId } = request;
    const claim = { memberId: request.memberId, instanceId: request.groupInstanceId, generation: request.generationId };
    const denied =
      denial(context, 'write', 'transactional-id', transactionalId) ?? denial(context, 'read', 'group', groupId);
    const topics = request.topics.map(({ name, partitions }) => ({
      name,
      partitions: commitItemsOf(denied ?? allowedTopicByName(context, 'read', name), partitions),
    }));
    const outcomes = await settleItems(topics, async (partitions) => {
      const result = await transactions.whileOpenFor(
        { transactionalId, producerId, producerEpoch },
        groupId,
        (recheck) =>
          commitOffsets(coordinator, {
            groupId,
            claim,
            producerId,
            recheck,
            retentionMs: DEFAULT_RETENTION,
            partitions,
          }),
      );
      const errors = typeof result === 'number' ? partitions.map(() => result) : result;
      return errors.map((error) => STAND_INS.get(error) ?? error);
    });
    logRefusals(context, TxnOffsetCommit, request, outcomes);
    return { throttleTimeMs: 0, topics };
  });
}
