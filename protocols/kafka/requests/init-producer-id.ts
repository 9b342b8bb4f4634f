import { NO_PRODUCER_ID } from '../../../storage/records/batch.ts';
import { NO_TRANSACTIONS } from '../batch-admission.ts';
import { ErrorCode } from '../error-codes.ts';
import { NO_EPOCH } from '../partitions.ts';
import type { ProducerIds } from '../producer-ids.ts';
import { logRefusal, Refusal } from '../refusal.ts';
import { defineHandler, type RequestHandler } from '../request-handler.ts';
import { defineApi, int16, int32, int64, type RequestOf, string } from '../wire/schema.ts';

export const InitProducerId = defineApi({
  name: 'InitProducerId',
  key: 22,
  versions: '0-5',
  flexibleVersions: '2+',
  request: {
    transactionalId: string('0+', { nullable: '0+' }),
    transactionTimeoutMs: int32('0+'),
    producerId: int64('3+', { default: -1 }),
    producerEpoch: int16('3+', { default: -1 }),
  },
  response: {
    throttleTimeMs: int32('0+'),
    errorCode: int16('0+'),
    producerId: int64('0+', { default: -1 }),
    producerEpoch: int16('0+'),
  },
});

function check({ transactionalId, producerId, producerEpoch }: RequestOf<typeof InitProducerId>): Refusal | undefined {
  if ((producerId === NO_PRODUCER_ID) !== (producerEpoch === NO_EPOCH)) {
    return new Refusal(ErrorCode.InvalidRequest, 'a producer id and its epoch must be given together');
  }
  if (transactionalId === '') return new Refusal(ErrorCode.InvalidRequest, 'the transactional id is empty');
  return transactionalId === null ? undefined : NO_TRANSACTIONS;
}

/** A code that clients retry. */
function unavailable(fault: unknown): Refusal {
  return new Refusal(ErrorCode.CoordinatorNotAvailable, 'no producer id could be reserved', fault);
}

/** As in Kafka, a producer without a transactional id gets a new id even if it names its current one. */
export function initProducerIdHandler(producerIds: ProducerIds): RequestHandler {
  return defineHandler(InitProducerId, async (request, context) => {
    const outcome = check(request) ?? (await producerIds.next().catch(unavailable));
    if (!(outcome instanceof Refusal)) {
      return { throttleTimeMs: 0, errorCode: ErrorCode.None, producerId: outcome, producerEpoch: 0 };
    }
    logRefusal(context, outcome, { api: InitProducerId.name, transactionalId: request.transactionalId });
    return { throttleTimeMs: 0, errorCode: outcome.errorCode, producerEpoch: NO_EPOCH };
  });
}
