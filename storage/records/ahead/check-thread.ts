import { startWorker } from '../../start-worker.ts';
import type { CheckedAhead } from './check.ts';
import { CheckRing, RING_SLOTS } from './check-ring.ts';

export interface Job {
  readonly check: CheckedAhead;
  finish(largestDeltaMs: number | undefined): void;
}

/** The main thread's side of a worker: which job lies in which slot of their ring. */
export class CheckThread {
  readonly #ring = new CheckRing();
  readonly #worker = startWorker(import.meta.url, 'check-worker', { workerData: this.#ring.memory });
  readonly #jobs = new Array<Job | undefined>(RING_SLOTS).fill(undefined);
  #jobCount = 0;

  /** `onWake` follows a `sleep`. `onExit` comes once the thread has ended, with its error unless it was stopped. */
  constructor(onWake: () => void, onExit: (error: unknown) => void) {
    let failure: unknown;
    this.#worker.on('error', (error) => {
      failure = error;
    });
    this.#worker.on('message', () => {
      this.#worker.unref();
      onWake();
    });
    this.#worker.on('exit', () => {
      this.collect();
      for (let slot = 0; slot < RING_SLOTS; slot++) this.#take(slot)?.finish(undefined);
      onExit(failure);
    });
    this.#worker.unref();
  }

  get isIdle(): boolean {
    return this.#jobCount === 0;
  }

  /** Takes jobs from `next` for as long as there is room. */
  fill(next: () => Job | undefined): void {
    const countBefore = this.#jobCount;
    for (let slot = this.#ring.nextSlot; this.#jobs[slot] === undefined; slot = this.#ring.nextSlot) {
      const job = next();
      if (job === undefined) break;
      this.#jobs[slot] = job;
      this.#jobCount++;
      this.#ring.offer(job.check.batch, job.check.requireKeys);
    }
    if (this.#jobCount > countBefore) this.#ring.announceOffers();
  }

  /** The oldest job that the worker has not begun, and now never will. */
  takeBack(): Job | undefined {
    const slot = this.#ring.claim();
    return slot === undefined ? undefined : this.#take(slot);
  }

  /** Finishes the jobs that the worker has done. */
  collect(): void {
    for (let slot = 0; slot < RING_SLOTS; slot++) {
      if (this.#jobs[slot] && this.#ring.isFinished(slot)) this.#take(slot)?.finish(this.#ring.resultIn(slot));
    }
  }

  /** For when all that is left is in the worker's hands. Keeps the process alive until that is done. */
  sleep(): void {
    this.#ring.askToBeWoken();
    // It may have finished before it could see the request.
    this.collect();
    if (!this.isIdle) this.#worker.ref();
  }

  stop(): void {
    void this.#worker.terminate();
  }

  #take(slot: number): Job | undefined {
    const job = this.#jobs[slot];
    this.#jobs[slot] = undefined;
    if (job) this.#jobCount--;
    return job;
  }
}
