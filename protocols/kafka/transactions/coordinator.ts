import type { Timer } from '../../../storage/clock.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import { type NoShard, Shards } from '../shards.ts';
import type { TransactionalOffsets, TransactionalProducer, TransactionGate } from '../transaction-seams.ts';
import type { TransactionsBroker } from './driver.ts';
import { EXPIRY_CHECK_INTERVAL_MS, MAX_RETRY_DELAY_MS } from './limits.ts';
import { type DeliverMarker, deliverLocally } from './markers.ts';
import { type Decide, NOT_COORDINATOR, Shard } from './shard.ts';
import type { Transaction } from './transaction.ts';
import { type PrepareAppend, type ProduceGate, prepareOn } from './transactional-append.ts';

const STATE_LOG_NAME = 'transactions';

export const EMPTY_ID = new Refusal(ErrorCode.InvalidRequest, 'the transactional id is empty');
const NOT_LOADED = new Refusal(ErrorCode.CoordinatorNotAvailable, 'the transactions could not be loaded');

function explained(shard: Shard | NoShard): Shard | Refusal {
  if (shard instanceof Shard) return shard;
  return shard === ErrorCode.NotCoordinator ? NOT_COORDINATOR : NOT_LOADED;
}

/**
 * Finds the shard of a transactional id, and runs the housekeeping of all shards. On a single node it is also the gate for
 * a transaction's writes, and does not let a transaction end while one is under way.
 */
export class TransactionCoordinator implements TransactionGate, ProduceGate {
  readonly #broker: TransactionsBroker;
  /** These two are set while the coordinator is running. */
  #shards: Shards<Shard> | undefined;
  #offsets: TransactionalOffsets | undefined;
  #sweepTimer: Timer | undefined;

  constructor(broker: TransactionsBroker) {
    this.#broker = broker;
  }

  /** Returns at once. Unfinished transactions hold up consumers, so they are loaded without waiting for a request. */
  start(offsets: TransactionalOffsets, deliver: DeliverMarker = deliverLocally(this.#broker.topics, offsets)): void {
    this.#offsets = offsets;
    this.#shards = new Shards(this.#broker, STATE_LOG_NAME, (stateLog) => new Shard(this.#broker, stateLog, deliver));
    this.#sweepAfter(0);
  }

  /** Waits for the steps under way, which need the groups to be running still. */
  async stop(): Promise<void> {
    const shards = this.#shards;
    this.#shards = undefined;
    this.#offsets = undefined;
    this.#sweepTimer?.cancel();
    await shards?.stop();
  }

  async shardOf(transactionalId: string): Promise<Shard | Refusal> {
    if (transactionalId === '') return EMPTY_ID;
    return this.#shards?.with(this.#broker.ownership.bundleOf(transactionalId), explained) ?? NOT_COORDINATOR;
  }

  /** One for each bundle that this broker owns. */
  async shards(): Promise<(Shard | Refusal)[]> {
    return this.#shards ? (await this.#shards.all()).map(explained) : [NOT_COORDINATOR];
  }

  async appendsOf(transactionalId: string): Promise<PrepareAppend> {
    return prepareOn(await this.shardOf(transactionalId), transactionalId);
  }

  /** As `Shard.change`. */
  async change(transactionalId: string, decide: Decide): Promise<Transaction | Refusal> {
    const shard = await this.shardOf(transactionalId);
    return shard instanceof Refusal ? shard : shard.change(transactionalId, decide);
  }

  /** The offsets are synced before they are acknowledged, for the same reason as a transaction's records. */
  async whileOpenFor<T extends object>(
    producer: TransactionalProducer,
    groupId: string,
    commit: (recheck: () => ErrorCode) => Promise<T>,
  ): Promise<T | ErrorCode> {
    const shard = await this.shardOf(producer.transactionalId);
    const offsets = this.#offsets;
    if (shard instanceof Refusal) return shard.errorCode;
    if (!offsets) return ErrorCode.NotCoordinator;
    const outcome = shard.whileOpen(producer, { groupId }, async () => {
      const result = await commit(() => ErrorCode.None);
      try {
        await offsets.syncPending(groupId);
        return result;
      } catch (err) {
        this.#broker.logger.error({ err, groupId }, "could not sync a transaction's offsets");
        return ErrorCode.CoordinatorNotAvailable;
      }
    });
    if (!(outcome instanceof Refusal)) return outcome;
    // No version of TxnOffsetCommit has PRODUCER_FENCED.
    return outcome.errorCode === ErrorCode.ProducerFenced ? ErrorCode.InvalidProducerEpoch : outcome.errorCode;
  }

  #sweepAfter(delayMs: number): void {
    this.#sweepTimer = this.#broker.livenessClock.setTimer(delayMs, () => void this.#sweep());
  }

  async #sweep(): Promise<void> {
    const shards = await this.shards();
    if (!this.#shards) return;
    for (const shard of this.#shards.loaded()) shard.forgetExpired();
    this.#sweepAfter(shards.includes(NOT_LOADED) ? MAX_RETRY_DELAY_MS : EXPIRY_CHECK_INTERVAL_MS);
  }
}
