import type { ErrorCode } from './error-codes.ts';

/** Where the transaction coordinator and the group coordinator meet, so that neither imports the other. */

export interface TransactionalProducer {
  readonly transactionalId: string;
  readonly producerId: number;
  readonly producerEpoch: number;
}

/** What the groups ask of the transaction coordinator. */
export interface TransactionGate {
  /**
   * Runs `commit` only if the producer has a transaction open that includes the group. Otherwise resolves to the refusal.
   * The transaction may end while `commit` waits, so it calls `recheck` in the same step as it makes its write.
   */
  whileOpenFor<T extends object>(
    producer: TransactionalProducer,
    groupId: string,
    commit: (recheck: () => ErrorCode) => Promise<T>,
  ): Promise<T | ErrorCode>;
}

/** What the transaction coordinator asks of the groups. */
export interface TransactionalOffsets {
  /** Resolves once the offsets that the group holds pending are on disk, whatever the broker's durability. */
  syncPending(groupId: string): Promise<void>;
  /** Makes the producer's pending offsets the group's own, or drops them. On disk when it resolves, and safe to repeat. */
  complete(groupId: string, producerId: number, committed: boolean): Promise<void>;
}
