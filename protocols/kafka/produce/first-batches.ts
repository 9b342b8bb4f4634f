import type { Log } from '../../../storage/log/log.ts';
import { producerIdOf } from '../../../storage/records/batch.ts';
import type { ClientConnection } from '../../handler.ts';
import { ErrorCode } from '../error-codes.ts';
import { MAX_FAILED_BATCHES_PER_CONNECTION } from '../limits.ts';
import { Refusal } from '../refusal.ts';
import { isPassing, type Sent, sequenceKeyOf, sequenceOf } from './sent-batch.ts';

const FIRST_IS_MISSING = new Refusal(ErrorCode.OutOfOrderSequenceNumber, "the producer's first batch was not stored");

interface FirstBatch {
  /** Whether it is stored, or refused for good. */
  readonly isSettled: Promise<boolean>;
  /** Undefined if it was refused without a log. */
  readonly logEpoch: number | undefined;
}

const byConnection = new WeakMap<ClientConnection, FirstBatches>();

/**
 * A log takes any sequence from a producer that it does not know. A producer's first batch may fail for a passing reason and
 * the one in flight behind it succeed, and the first could then never be stored. So later batches wait for the first.
 */
export class FirstBatches {
  /** Those that are under way or have failed, oldest first. */
  readonly #unstored = new Map<string, FirstBatch>();

  static of(connection: ClientConnection): FirstBatches {
    const firstBatches = byConnection.get(connection) ?? new FirstBatches();
    byConnection.set(connection, firstBatches);
    return firstBatches;
  }

  note(sent: Sent, log: Log | Refusal, outcome: { errorCode: number } | Promise<{ errorCode: number }>): void {
    if (sequenceOf(sent.batch) !== 0) return;
    const key = sequenceKeyOf(sent);
    const isSettled = Promise.resolve(outcome).then(({ errorCode }) => {
      if (!isPassing(errorCode)) this.#unstored.delete(key);
      return !isPassing(errorCode);
    });
    this.#unstored.set(key, { isSettled, logEpoch: log instanceof Refusal ? undefined : log.epoch });
    if (this.#unstored.size <= MAX_FAILED_BATCHES_PER_CONNECTION) return;
    this.#unstored.delete(this.#unstored.keys().next().value as string);
  }

  /** Gives a promise only for a batch that follows a first one which is not known to be stored. */
  check(sent: Sent, log: Log): Promise<Refusal | undefined> | undefined {
    if (this.#unstored.size === 0 || !sequenceOf(sent.batch)) return undefined;
    const key = sequenceKeyOf(sent);
    const first = this.#unstored.get(key);
    return first?.isSettled.then((isSettled) => {
      // Another broker may have stored it since. A log that failed to store it still lists the producer.
      if (!isSettled && (first.logEpoch === log.epoch || !knowsProducerOf(log, sent.batch))) return FIRST_IS_MISSING;
      this.#unstored.delete(key);
      return undefined;
    });
  }
}

function knowsProducerOf(log: Log, batch: Buffer): boolean {
  const producerId = producerIdOf(batch);
  return log.producers().some(({ id }) => id === producerId);
}
