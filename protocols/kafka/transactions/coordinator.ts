import type { Timer } from '../../../storage/clock.ts';
import { openOnce } from '../../../storage/open-once.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import type { TransactionalOffsets, TransactionalProducer, TransactionGate } from '../transaction-seams.ts';
import type { TransactionsBroker } from './driver.ts';
import { EXPIRY_CHECK_INTERVAL_MS, MAX_RETRY_DELAY_MS } from './limits.ts';
import { type Decide, NOT_COORDINATOR, Shard } from './shard.ts';
import type { Transaction } from './transaction.ts';

export const STATE_LOG_NAME = 'transactions';

export const EMPTY_ID = new Refusal(ErrorCode.InvalidRequest, 'the transactional id is empty');
const NOT_LOADED = new Refusal(ErrorCode.CoordinatorNotAvailable, 'the transactions could not be loaded');

/** Finds the shard of a transactional id, and runs the housekeeping of all shards. */
export class TransactionCoordinator implements TransactionGate {
  readonly #broker: TransactionsBroker;
  readonly #loads = new Map<number, Promise<Shard | Refusal>>();
  readonly #loaded = new Set<Shard>();
  /** Set while the coordinator is running. */
  #offsets: TransactionalOffsets | undefined;
  #sweepTimer: Timer | undefined;

  constructor(broker: TransactionsBroker) {
    this.#broker = broker;
  }

  /** Returns at once. Unfinished transactions hold up consumers, so they are loaded without waiting for a request. */
  start(offsets: TransactionalOffsets): void {
    this.#offsets = offsets;
    this.#sweepAfter(0);
  }

  /** Waits for the steps under way, which need the groups to be running still. */
  async stop(): Promise<void> {
    this.#offsets = undefined;
    this.#sweepTimer?.cancel();
    await Promise.allSettled([...Array.from(this.#loaded, (shard) => shard.close()), ...this.#loads.values()]);
  }

  async shardOf(transactionalId: string): Promise<Shard | Refusal> {
    return transactionalId === '' ? EMPTY_ID : this.#shard(this.#broker.ownership.bundleOf(transactionalId));
  }

  /** One for each bundle that this broker owns. */
  shards(): Promise<(Shard | Refusal)[]> {
    const bundles = Array.from({ length: this.#broker.ownership.bundleCount }, (_, bundle) => bundle);
    return Promise.all(bundles.filter((bundle) => this.#owns(bundle)).map((bundle) => this.#shard(bundle)));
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
    commit: () => Promise<T>,
  ): Promise<T | ErrorCode> {
    const shard = await this.shardOf(producer.transactionalId);
    const offsets = this.#offsets;
    if (shard instanceof Refusal) return shard.errorCode;
    if (!offsets) return ErrorCode.NotCoordinator;
    const outcome = shard.whileOpen(producer, { groupId }, async () => {
      const result = await commit();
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

  #owns(bundle: number): boolean {
    const { ownership } = this.#broker;
    return ownership.ownerOf(bundle).id === ownership.self.id;
  }

  async #shard(bundle: number): Promise<Shard | Refusal> {
    if (!this.#offsets || !this.#owns(bundle)) return NOT_COORDINATOR;
    return openOnce(this.#loads, bundle, () => this.#load(bundle)).catch(() => NOT_LOADED);
  }

  async #load(bundle: number): Promise<Shard | Refusal> {
    try {
      const stateLog = await this.#broker.stateLog(STATE_LOG_NAME, bundle);
      if (!this.#offsets) return NOT_COORDINATOR;
      const shard = new Shard(this.#broker, stateLog, this.#offsets);
      this.#loaded.add(shard);
      return shard;
    } catch (err) {
      this.#broker.logger.error({ err, bundle }, "could not load a bundle's transactions");
      throw err;
    }
  }

  #sweepAfter(delayMs: number): void {
    this.#sweepTimer = this.#broker.livenessClock.setTimer(delayMs, () => void this.#sweep());
  }

  async #sweep(): Promise<void> {
    const shards = await this.shards();
    if (!this.#offsets) return;
    for (const shard of this.#loaded) shard.forgetExpired();
    this.#sweepAfter(shards.includes(NOT_LOADED) ? MAX_RETRY_DELAY_MS : EXPIRY_CHECK_INTERVAL_MS);
  }
}
