import type { AppendResult, Log } from '../../../storage/log/log.ts';
import { BatchField, producerIdOf } from '../../../storage/records/batch.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import type { TransactionCoordinator } from './coordinator.ts';
import type { WriteTarget } from './transaction.ts';

/** Checks a transactional batch and hands it to its log in one step, so that its marker cannot come between the two. */
export type TransactionalAppend = (log: Log, target: WriteTarget, batch: Buffer) => Promise<AppendResult> | Refusal;

const NO_TRANSACTIONAL_ID = new Refusal(
  ErrorCode.TransactionalIdAuthorizationFailed,
  'a transactional batch needs a transactional id in its request',
);

export const withoutTransactionalId: TransactionalAppend = () => NO_TRANSACTIONAL_ID;

/** The coordinator's codes that a producer does not expect from Produce, and those that it acts on in the same way. */
const PRODUCE_ERRORS: ReadonlyMap<ErrorCode, ErrorCode> = new Map([
  [ErrorCode.ProducerFenced, ErrorCode.InvalidProducerEpoch],
  [ErrorCode.NotCoordinator, ErrorCode.NotLeaderOrFollower],
  [ErrorCode.CoordinatorNotAvailable, ErrorCode.KafkaStorageError],
]);

function forProduce({ errorCode, errorMessage }: Refusal): Refusal {
  return new Refusal(PRODUCE_ERRORS.get(errorCode) ?? errorCode, errorMessage);
}

/**
 * The batches are synced whatever the broker's durability. A transaction stays open across a restart, so its producer
 * could otherwise commit what a power cut had left of it.
 */
export async function transactionalAppendFor(
  coordinator: TransactionCoordinator,
  transactionalId: string,
): Promise<TransactionalAppend> {
  const shard = await coordinator.shardOf(transactionalId);
  if (shard instanceof Refusal) return () => forProduce(shard);
  return (log, target, batch) => {
    const producerEpoch = batch.readInt16BE(BatchField.producerEpoch);
    const producer = { transactionalId, producerId: producerIdOf(batch), producerEpoch };
    const outcome = shard.whileOpen(producer, target, () => log.append(batch, 'fsync'));
    return outcome instanceof Refusal ? forProduce(outcome) : outcome;
  };
}
