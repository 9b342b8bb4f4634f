import { setMaxListeners } from 'node:events';
import type { StateLog } from '../../../storage/state/state-log.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import type { TransactionalProducer } from '../transaction-seams.ts';
import { Driver, type DriverHost, type TransactionsBroker } from './driver.ts';
import { MAX_TRANSACTIONAL_IDS_PER_BUNDLE, MAX_WAIT_FOR_TURN_MS } from './limits.ts';
import type { DeliverMarker } from './markers.ts';
import { readRecord } from './records.ts';
import {
  fence,
  hasExpired,
  STILL_ENDING,
  type Transaction,
  UNKNOWN_PRODUCER,
  type WriteTarget,
} from './transaction.ts';

export const NOT_COORDINATOR = new Refusal(ErrorCode.NotCoordinator, 'this broker does not serve the transactional id');
const NOT_STORED = new Refusal(ErrorCode.CoordinatorNotAvailable, "the transaction's state could not be stored yet");
const BUNDLE_FULL = new Refusal(
  ErrorCode.PolicyViolation,
  `a bundle may have ${MAX_TRANSACTIONAL_IDS_PER_BUNDLE} transactional ids`,
);

export type Decide = (current: Transaction | undefined, nowMs: number) => Transaction | Refusal;

/** The transactional ids of one bundle. */
export class Shard {
  readonly #host: DriverHost;
  readonly #drivers = new Map<string, Driver>();
  readonly #closing = new AbortController();

  constructor(broker: TransactionsBroker, stateLog: StateLog, deliver: DeliverMarker) {
    const { signal } = this.#closing;
    // Every marker on its way to another broker listens.
    setMaxListeners(0, signal);
    this.#host = {
      broker,
      stateLog,
      deliver: (order) => deliver(order, signal),
      forget: (id) => void this.#drivers.delete(id),
    };
    // All are read before any is taken up, so that a bad record leaves nothing running.
    const records = Array.from(stateLog.entries(), ([id, value]) => [id, readRecord(id, value)] as const);
    for (const [id, stored] of records) this.#drivers.set(id, new Driver(id, this.#host, stored));
  }

  get #isClosed(): boolean {
    return this.#closing.signal.aborted;
  }

  get(transactionalId: string): Transaction | undefined {
    return this.#drivers.get(transactionalId)?.stored;
  }

  *entries(): IterableIterator<[transactionalId: string, transaction: Transaction]> {
    for (const [id, { stored }] of this.#drivers) if (stored) yield [id, stored];
  }

  /**
   * Waits for the id's turn, and resolves to what `decide` gave once that is stored. If it is a decision, the markers
   * have been tried by then too, so a client that has committed can read what it wrote.
   */
  async change(transactionalId: string, decide: Decide): Promise<Transaction | Refusal> {
    const { livenessClock, messageClock } = this.#host.broker;
    const deadlineMs = livenessClock.nowMs() + MAX_WAIT_FOR_TURN_MS;
    let driver = this.#drivers.get(transactionalId);
    while (driver?.attempt && livenessClock.nowMs() < deadlineMs) {
      await this.#waitFor(driver.attempt, deadlineMs);
      driver = this.#drivers.get(transactionalId);
    }
    if (this.#isClosed) return NOT_COORDINATOR;
    if (driver && !driver.isIdle) return STILL_ENDING;
    const next = decide(driver?.stored, messageClock.nowMs());
    if (next instanceof Refusal || next === driver?.stored) return next;
    if (!driver) {
      if (this.#drivers.size >= MAX_TRANSACTIONAL_IDS_PER_BUNDLE) return BUNDLE_FULL;
      driver = new Driver(transactionalId, this.#host);
      this.#drivers.set(transactionalId, driver);
    }
    return (await driver.change(next)) ? next : NOT_STORED;
  }

  /** The open transaction, if it includes the target. */
  openFor(producer: TransactionalProducer, target: WriteTarget): Transaction | Refusal {
    if (this.#isClosed) return NOT_COORDINATOR;
    const driver = this.#drivers.get(producer.transactionalId);
    return driver?.check(producer, target) ?? driver?.stored ?? UNKNOWN_PRODUCER;
  }

  /** As `Driver.whileOpen`. */
  whileOpen<T>(producer: TransactionalProducer, target: WriteTarget, write: () => Promise<T>): Promise<T> | Refusal {
    if (this.#isClosed) return NOT_COORDINATOR;
    return this.#drivers.get(producer.transactionalId)?.whileOpen(producer, target, write) ?? UNKNOWN_PRODUCER;
  }

  forgetExpired(): void {
    const { messageClock, logger } = this.#host.broker;
    const nowMs = messageClock.nowMs();
    const expired = [...this.#drivers.values()].filter(
      ({ isIdle, stored }) => isIdle && stored && hasExpired(stored, nowMs),
    );
    for (const driver of expired) void driver.change(null);
    if (expired.length > 0) logger.info({ count: expired.length }, 'idle transactional ids expired');
  }

  /** Aborts the open transactions, and forgets every id. Resolves to whether all of that was stored. */
  async clear(): Promise<boolean> {
    const forget = async (transactionalId: string): Promise<boolean> => {
      const ended = await this.change(transactionalId, (current, nowMs) =>
        current?.state === 'Ongoing' ? fence(current, nowMs) : (current ?? UNKNOWN_PRODUCER),
      );
      const driver = this.#drivers.get(transactionalId);
      return !driver || (!(ended instanceof Refusal) && driver.isIdle && driver.change(null));
    };
    return (await Promise.all([...this.#drivers.keys()].map(forget))).every(Boolean);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all(Array.from(this.#drivers.values(), (driver) => driver.close()));
  }

  async #waitFor(attempt: Promise<void>, deadlineMs: number): Promise<void> {
    const { livenessClock } = this.#host.broker;
    await new Promise<void>((resolve) => {
      const timer = livenessClock.setTimer(deadlineMs - livenessClock.nowMs(), resolve);
      void attempt.then(() => {
        timer.cancel();
        resolve();
      });
    });
  }
}
