import { NO_PRODUCER_ID } from '../../../storage/records/batch.ts';
import { clusterDenial, denial } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { NO_EPOCH } from '../partitions.ts';
import type { ProducerIds } from '../produce/producer-ids.ts';
import { Refusal } from '../refusal.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../request-handler.ts';
import type { TransactionCoordinator } from '../transactions/coordinator.ts';
import { initTransactions } from '../transactions/init.ts';
import { errorCodeOf } from '../transactions/requests/outcome.ts';
import type { Producer } from '../transactions/transaction.ts';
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

const FIRST_VERSION_WITH_PRODUCER_FENCED = 4;

/** A code that clients retry. */
function unavailable(fault: unknown): Refusal {
  return new Refusal(ErrorCode.CoordinatorNotAvailable, 'no producer id could be reserved', fault);
}

function denialOf(transactionalId: string | null, context: RequestContext): Refusal | undefined {
  if (transactionalId !== null) return denial(context, 'write', 'transactional-id', transactionalId);
  return context.broker.access.mayWriteSomeTopic(context.principal)
    ? undefined
    : clusterDenial(context, 'idempotent-write');
}

/** As in Kafka, a producer without a transactional id gets a new id even if it names its current one. */
async function identify(
  { transactionalId, transactionTimeoutMs: timeoutMs, producerId, producerEpoch }: RequestOf<typeof InitProducerId>,
  producerIds: ProducerIds,
  transactions: TransactionCoordinator,
): Promise<Producer | Refusal> {
  if ((producerId === NO_PRODUCER_ID) !== (producerEpoch === NO_EPOCH)) {
    return new Refusal(ErrorCode.InvalidRequest, 'a producer id and its epoch must be given together');
  }
  const newProducerId = (): Promise<number | Refusal> => producerIds.next().catch(unavailable);
  if (transactionalId !== null) {
    const from = producerId === NO_PRODUCER_ID ? null : { producerId, producerEpoch };
    return initTransactions(transactions, transactionalId, { timeoutMs, from }, newProducerId);
  }
  const reserved = await newProducerId();
  return reserved instanceof Refusal ? reserved : { producerId: reserved, producerEpoch: 0 };
}

export function initProducerIdHandler(producerIds: ProducerIds, transactions: TransactionCoordinator): RequestHandler {
  return defineHandler(InitProducerId, async (request, context) => {
    const outcome = denialOf(request.transactionalId, context) ?? (await identify(request, producerIds, transactions));
    const subject = { api: InitProducerId.name, transactionalId: request.transactionalId };
    const errorCode = errorCodeOf(outcome, context, subject, FIRST_VERSION_WITH_PRODUCER_FENCED);
    if (outcome instanceof Refusal) return { throttleTimeMs: 0, errorCode, producerEpoch: NO_EPOCH };
    return { throttleTimeMs: 0, errorCode, producerId: outcome.producerId, producerEpoch: outcome.producerEpoch };
  });
}
