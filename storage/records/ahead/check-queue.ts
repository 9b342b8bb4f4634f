import { availableParallelism } from 'node:os';
import { BATCH_HEADER_BYTES, codecOf } from '../batch.ts';
import { canPeek, preparePeek } from '../compression/peek.ts';
import { type CheckedAhead, runCheck } from './check.ts';
import { SLOT_BYTES } from './check-ring.ts';
import { CheckThread, type Job } from './check-thread.ts';

/** Short, so that the main thread does only what it has time for between its other work. */
const MAIN_THREAD_MS_PER_TURN = 0.2;

export interface ThreadPolicy {
  /** A worker starts once this much has been queued within one period, and ends after a period with less. */
  readonly bytesPerPeriod: number;
  readonly periodMs: number;
}

/** Shares checks between the main thread and a worker, which exists only while there is enough for it to do. */
export class CheckQueue {
  readonly #policy: ThreadPolicy;
  /** One for each batch that a caller already holds in memory, so the callers' bounds are this queue's. */
  readonly #waiting = new Set<Job>();
  #thread: CheckThread | undefined;
  #hasThreadFailed = false;
  #isTurnDue = false;
  #periodBytes = 0;
  #period: NodeJS.Timeout | undefined;

  constructor(policy: ThreadPolicy) {
    this.#policy = policy;
  }

  get hasThread(): boolean {
    return this.#thread !== undefined;
  }

  /** Fills in each check, in any order. The batches must be `isCheckableAhead`, and stay as they are. Never rejects. */
  async run(checks: readonly CheckedAhead[]): Promise<void> {
    for (const { batch } of checks) {
      const loading = preparePeek(codecOf(batch));
      if (loading) await loading;
      this.#periodBytes += batch.length;
    }
    this.#considerThread();
    let left = checks.length;
    if (left === 0) return;
    await new Promise<void>((resolve) => {
      for (const check of checks) {
        const finish = (largestDeltaMs: number | undefined): void => {
          check.largestDeltaMs = largestDeltaMs;
          if (--left === 0) resolve();
        };
        this.#waiting.add({ check, finish });
      }
      this.#thread?.fill(this.#nextWaiting);
      this.#scheduleTurn();
    });
  }

  readonly #nextWaiting = (): Job | undefined => {
    const [job] = this.#waiting;
    if (job) this.#waiting.delete(job);
    return job;
  };

  readonly #scheduleTurn = (): void => {
    if (this.#isTurnDue) return;
    this.#isTurnDue = true;
    setImmediate(() => this.#takeTurn());
  };

  #takeTurn(): void {
    this.#isTurnDue = false;
    const deadlineMs = performance.now() + MAIN_THREAD_MS_PER_TURN;
    this.#thread?.collect();
    this.#thread?.fill(this.#nextWaiting);
    do {
      const job = this.#thread?.takeBack() ?? this.#nextWaiting();
      if (job === undefined) {
        this.#thread?.sleep();
        return;
      }
      job.finish(runCheck(job.check.batch, job.check.requireKeys));
    } while (performance.now() < deadlineMs);
    this.#thread?.collect();
    this.#scheduleTurn();
  }

  #considerThread(): void {
    this.#period ??= setTimeout(() => this.#endPeriod(), this.#policy.periodMs).unref();
    if (this.#thread || this.#hasThreadFailed || this.#periodBytes < this.#policy.bytesPerPeriod) return;
    try {
      this.#thread = new CheckThread(this.#scheduleTurn, (error) => this.#loseThread(error));
    } catch (error) {
      this.#loseThread(error);
    }
  }

  #endPeriod(): void {
    if (this.#periodBytes < this.#policy.bytesPerPeriod) this.#thread?.stop();
    this.#periodBytes = 0;
    if (this.#thread) this.#period?.refresh();
    else this.#period = undefined;
  }

  #loseThread(error: unknown): void {
    this.#thread = undefined;
    if (error === undefined) return;
    this.#hasThreadFailed = true;
    process.emitWarning(`Compressed batches are now checked on the main thread alone: ${error}`);
  }
}

const queue = new CheckQueue({
  bytesPerPeriod: availableParallelism() > 1 ? 16 * 1024 * 1024 : Number.POSITIVE_INFINITY,
  periodMs: 5000,
});

export function isCheckableAhead(batch: Buffer): boolean {
  return batch.length >= BATCH_HEADER_BYTES && batch.length <= SLOT_BYTES && canPeek(codecOf(batch));
}

/** `CheckQueue.run` on the one queue of the process. */
export function checkAhead(checks: readonly CheckedAhead[]): Promise<void> {
  return queue.run(checks);
}
