import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import { EMPTY_ID, type TransactionCoordinator } from './coordinator.ts';
import { MAX_TRANSACTION_TIMEOUT_MS, MAX_TRANSACTIONAL_ID_BYTES } from './limits.ts';
import { type InitRequest, initProducer, NEEDS_PRODUCER_ID, type Transaction } from './transaction.ts';

function check(transactionalId: string, timeoutMs: number): Refusal | undefined {
  if (transactionalId === '') return EMPTY_ID;
  if (Buffer.byteLength(transactionalId) > MAX_TRANSACTIONAL_ID_BYTES) {
    return new Refusal(ErrorCode.InvalidRequest, `a transactional id may have ${MAX_TRANSACTIONAL_ID_BYTES} bytes`);
  }
  if (timeoutMs > 0 && timeoutMs <= MAX_TRANSACTION_TIMEOUT_MS) return undefined;
  const message = `the transaction timeout is ${timeoutMs} ms, and must be from 1 to ${MAX_TRANSACTION_TIMEOUT_MS}`;
  return new Refusal(ErrorCode.InvalidTransactionTimeout, message);
}

/** Gives a producer the transactional id. Where Kafka has the client ask again after an abort, this waits for it. */
export async function initTransactions(
  coordinator: TransactionCoordinator,
  transactionalId: string,
  request: InitRequest,
  newProducerId: () => Promise<number | Refusal>,
): Promise<Transaction | Refusal> {
  const refusal = check(transactionalId, request.timeoutMs);
  if (refusal) return refusal;
  let spareProducerId: number | undefined;
  for (;;) {
    const outcome = await coordinator.change(transactionalId, (current, nowMs) =>
      initProducer(current, { ...request, spareProducerId }, nowMs),
    );
    if (outcome === NEEDS_PRODUCER_ID) {
      const reserved = await newProducerId();
      if (reserved instanceof Refusal) return reserved;
      spareProducerId = reserved;
    } else if (outcome instanceof Refusal || outcome.state === 'Empty') {
      return outcome;
    }
  }
}
