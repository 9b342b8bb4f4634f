import type { AppendResult, Log } from '../../../storage/log/log.ts';
import { BatchField, producerIdOf } from '../../../storage/records/batch.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import type { TransactionalProducer } from '../transaction-seams.ts';
import type { Shard } from './shard.ts';
import type { WriteTarget } from './transaction.ts';

/** Checks a transactional batch and hands it to its log in one step, so that its marker cannot come between the two. */
export type TransactionalAppend = (log: Log, batch: Buffer) => Promise<AppendResult> | Refusal;

/** Needs only the batch's header. Gives a promise, which never rejects, where another broker has to be asked. */
export type PrepareAppend = (target: WriteTarget, batch: Buffer) => TransactionalAppend | Promise<TransactionalAppend>;

/** What Produce asks of the transaction coordinator. */
export interface ProduceGate {
  appendsOf(transactionalId: string): Promise<PrepareAppend>;
}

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
  [ErrorCode.CoordinatorLoadInProgress, ErrorCode.NotEnoughReplicas],
]);

export function forProduce({ errorCode, errorMessage }: Refusal): Refusal {
  return new Refusal(PRODUCE_ERRORS.get(errorCode) ?? errorCode, errorMessage);
}

export function producerOf(transactionalId: string, batch: Buffer): TransactionalProducer {
  return {
    transactionalId,
    producerId: producerIdOf(batch),
    producerEpoch: batch.readInt16BE(BatchField.producerEpoch),
  };
}

/**
 * The batches are synced whatever the broker's durability. A transaction stays open across a restart, so its producer
 * could otherwise commit what a power cut had left of it.
 */
export function prepareOn(shard: Shard | Refusal, transactionalId: string): PrepareAppend {
  return (target) => (log, batch) => {
    if (shard instanceof Refusal) return forProduce(shard);
    const outcome = shard.whileOpen(producerOf(transactionalId, batch), target, () => log.append(batch, 'fsync'));
    return outcome instanceof Refusal ? forProduce(outcome) : outcome;
  };
}
