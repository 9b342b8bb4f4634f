import type { Timer } from '../../../storage/clock.ts';
import type { StateLog } from '../../../storage/state/state-log.ts';
import type { BrokerView } from '../../handler.ts';
import type { Refusal } from '../refusal.ts';
import {
  MAX_RETRY_DELAY_IN_CLUSTER_MS,
  MAX_RETRY_DELAY_MS,
  MIN_RETRY_DELAY_MS,
  MIN_TRANSACTION_TIMEOUT_MS,
} from './limits.ts';
import { type MarkerOrder, OwedMarkers } from './markers.ts';
import { recordOf } from './records.ts';
import {
  checkWrite,
  complete,
  fence,
  isDecided,
  type Producer,
  type Transaction,
  type WriteTarget,
} from './transaction.ts';

export type TransactionsBroker = Pick<
  BrokerView,
  'logger' | 'messageClock' | 'livenessClock' | 'topics' | 'ownership' | 'stateLog'
>;

export interface DriverHost {
  readonly broker: TransactionsBroker;
  readonly stateLog: StateLog;
  deliver(order: MarkerOrder): Promise<void>;
  forget(transactionalId: string): void;
}

/**
 * Does the I/O for one transactional id, a step at a time: the producer's writes, the decision, the markers, completion.
 * A write that fails may have reached the disk, so a step is never withdrawn. It is repeated until it succeeds.
 */
export class Driver {
  readonly #id: string;
  readonly #host: DriverHost;
  #stored: Transaction | undefined;
  /** What is to be stored. Null forgets the id. */
  #next: Transaction | null | undefined;
  #attempt: Promise<void> | undefined;
  #writesUnderWay = 0;
  #onWritesSettled: (() => void) | undefined;
  #markers: OwedMarkers | undefined;
  #timeout: Timer | undefined;
  #isOverdue = false;
  #retry: Timer | undefined;
  #retryDelayMs = MIN_RETRY_DELAY_MS;
  #isClosed = false;

  /** Takes up whatever `stored` leaves unfinished. */
  constructor(transactionalId: string, host: DriverHost, stored?: Transaction) {
    this.#id = transactionalId;
    this.#host = host;
    this.#adopt(stored);
    this.#start();
  }

  get stored(): Transaction | undefined {
    return this.#stored;
  }

  /** The steps under way. It resolves when they are done or one has failed. */
  get attempt(): Promise<void> | undefined {
    return this.#attempt;
  }

  get isIdle(): boolean {
    return !this.#attempt && !this.#retry;
  }

  /** Only while idle. Stores `next`, does what follows from it, and resolves to whether it has been stored yet. */
  async change(next: Transaction | null): Promise<boolean> {
    this.#next = next;
    this.#start();
    await this.#attempt;
    return this.#next !== next;
  }

  /** Refuses a write unless the open transaction includes its target, and no decision is on its way to the disk. */
  check(producer: Producer, target: WriteTarget): Refusal | undefined {
    return (
      (this.#next ? checkWrite(this.#next, producer, target) : undefined) ?? checkWrite(this.#stored, producer, target)
    );
  }

  /** Calls `write` at once if the open transaction includes the target. No decision is stored until it has settled. */
  whileOpen<T>(producer: Producer, target: WriteTarget, write: () => Promise<T>): Promise<T> | Refusal {
    const refusal = this.check(producer, target);
    if (refusal) return refusal;
    const writing = write();
    this.#writesUnderWay++;
    return writing.finally(() => {
      if (--this.#writesUnderWay === 0) this.#onWritesSettled?.();
    });
  }

  /** Waits for the steps under way. What fails now is left to the next start, or the next owner. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#timeout?.cancel();
    this.#retry?.cancel();
    await this.#attempt;
  }

  #hasWork(): boolean {
    return this.#next !== undefined || this.#isOverdue || (this.#stored !== undefined && isDecided(this.#stored));
  }

  #start(): void {
    if (this.isIdle && this.#hasWork()) this.#attempt = this.#work();
  }

  async #work(): Promise<void> {
    try {
      while (this.#hasWork()) await this.#step();
      this.#retryDelayMs = MIN_RETRY_DELAY_MS;
    } catch (err) {
      const { logger, ownership } = this.#host.broker;
      const hasMoved = ownership.isCluster && !ownership.owns(ownership.bundleOf(this.#id));
      logger[hasMoved ? 'debug' : 'error']({ err, transactionalId: this.#id }, 'a step of a transaction failed');
      if (!this.#isClosed) this.#retryLater();
    }
    this.#attempt = undefined;
  }

  async #step(): Promise<void> {
    const { broker, deliver } = this.#host;
    const stored = this.#stored;
    if (this.#next !== undefined) {
      await this.#store(this.#next);
    } else if (stored && isDecided(stored)) {
      this.#markers ??= new OwedMarkers(this.#id, stored);
      await this.#markers.deliver(deliver);
      this.#markers = undefined;
      this.#next = complete(stored, broker.messageClock.nowMs());
    } else if (stored) {
      const fields = { transactionalId: this.#id, timeoutMs: stored.timeoutMs };
      broker.logger.warn(fields, 'aborting a transaction that timed out');
      this.#next = fence(stored, broker.messageClock.nowMs());
    }
  }

  async #store(next: Transaction | null): Promise<void> {
    if (next && isDecided(next) && this.#writesUnderWay > 0) {
      await new Promise<void>((resolve) => {
        this.#onWritesSettled = resolve;
      });
    }
    // Losing a completion only repeats the markers, and the next transaction's first record syncs it. Losing anything
    // else could revive a fenced producer, or leave records in a partition that no marker will ever reach.
    const isCompletion = this.#stored !== undefined && isDecided(this.#stored);
    await this.#host.stateLog.write([recordOf(this.#id, next)], isCompletion ? 'os' : 'fsync');
    this.#next = undefined;
    this.#adopt(next ?? undefined);
    if (!next) this.#host.forget(this.#id);
  }

  #adopt(stored: Transaction | undefined): void {
    this.#stored = stored;
    if (stored?.state === 'Ongoing') {
      if (!this.#isClosed) this.#timeout ??= this.#startTimeout(stored);
      return;
    }
    this.#timeout?.cancel();
    this.#timeout = undefined;
    this.#isOverdue = false;
  }

  /** Only the time of day tells how long the broker was down. Setting it back must not lengthen the timeout. */
  #startTimeout({ startedAtMs, timeoutMs }: Transaction): Timer {
    const { messageClock, livenessClock } = this.#host.broker;
    const elapsedMs = Math.max(messageClock.nowMs() - startedAtMs, 0);
    return livenessClock.setTimer(Math.max(timeoutMs, MIN_TRANSACTION_TIMEOUT_MS) - elapsedMs, () => {
      this.#isOverdue = true;
      this.#start();
    });
  }

  #retryLater(): void {
    this.#retry = this.#host.broker.livenessClock.setTimer(this.#retryDelayMs, () => {
      this.#retry = undefined;
      this.#start();
    });
    const maxDelayMs = this.#host.broker.ownership.isCluster ? MAX_RETRY_DELAY_IN_CLUSTER_MS : MAX_RETRY_DELAY_MS;
    this.#retryDelayMs = Math.min(2 * this.#retryDelayMs, maxDelayMs);
  }
}
