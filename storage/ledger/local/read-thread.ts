import type { Worker } from 'node:worker_threads';
import type { BufferLoan } from '../../buffer-loan.ts';
import type { Timer } from '../../clock.ts';
import { MAX_SLAB_BYTES } from '../../slab.ts';
import { startWorker } from '../../start-worker.ts';
import type { LedgerId } from '../ledger-store.ts';
import type { ReadJob } from './read-job.ts';
import type { ReadReport } from './read-worker.ts';
import { RECORD_HEADER_BYTES } from './record.ts';
import { bytesOf, type RecordFile, type Slot } from './run.ts';
import type { Settings } from './settings.ts';
import { SharedSlabs } from './shared-slabs.ts';

/** A smaller read takes less time than its trip to the thread. */
const MIN_JOB_BYTES = 128 * 1024;
/** With shorter stretches it is quicker to read across the gaps, as `readEntries` does. */
const MIN_BYTES_PER_STRETCH = 4096;
/** Further reads go through the thread pool, so that a slow disk is given more at once. */
const MAX_JOBS = 8;
const IDLE_MS = 10_000;
/** The thread's garbage holds on to slabs that were never given back, so it is collected often. */
const YOUNG_GENERATION_MB = 2;

function stretchesOf(slots: readonly Slot[]): number[] {
  const stretches: number[] = [];
  let end = -1;
  for (const { position, bytes } of slots) {
    if (position === end) stretches.push((stretches.pop() as number) + bytes);
    else stretches.push(position, bytes);
    end = position + bytes;
  }
  return stretches;
}

/**
 * Reads and checks a backlog off the event loop, which then only sends it. The thread takes about 10 MiB, so it starts
 * only once a good deal has been read without it, and ends when it is idle.
 */
export class ReadThread {
  readonly #settings: Settings;
  readonly #jobs = new Map<number, (succeeded: boolean) => void>();
  readonly #slabs = new SharedSlabs();
  #worker: Worker | undefined;
  #isReady = false;
  #hasFailed = false;
  #bytesWithoutThread = 0;
  #lastJobNumber = 0;
  #idleTimer: Timer | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** As `readEntries`, or undefined. That is left to take a read that is declined, and to explain one that has failed. */
  async read(
    file: RecordFile,
    ledgerId: LedgerId,
    firstEntry: number,
    slots: readonly Slot[],
    loan: BufferLoan,
  ): Promise<Buffer[] | undefined> {
    const bytes = bytesOf(slots);
    if (bytes < MIN_JOB_BYTES || bytes > MAX_SLAB_BYTES) return undefined;
    const stretches = Uint32Array.from(stretchesOf(slots));
    if (bytes < (stretches.length / 2) * MIN_BYTES_PER_STRETCH) return undefined;
    return file.withHandle(async ({ descriptor }) => {
      if (descriptor === undefined || !this.#takes(bytes)) return undefined;
      const memory = this.#slabs.lendTo(loan);
      if (!memory) return undefined;
      const entryCount = slots.length;
      if (!(await this.#run({ descriptor, ledgerId, firstEntry, entryCount, stretches, memory }))) return undefined;
      let end = 0;
      return slots.map((slot) => {
        end += slot.bytes;
        return Buffer.from(memory, end - slot.bytes + RECORD_HEADER_BYTES, slot.bytes - RECORD_HEADER_BYTES);
      });
    });
  }

  /** No read may be under way. */
  async stop(): Promise<void> {
    this.#isReady = false;
    this.#idleTimer?.cancel();
    await this.#worker?.terminate();
  }

  #takes(bytes: number): boolean {
    if (this.#isReady) return this.#jobs.size < MAX_JOBS;
    this.#bytesWithoutThread += bytes;
    const isWanted = this.#bytesWithoutThread >= this.#settings.readThreadAfterBytes;
    if (isWanted && !this.#worker && !this.#hasFailed) this.#start();
    return false;
  }

  #run(job: ReadJob): Promise<boolean> {
    const jobNumber = ++this.#lastJobNumber;
    this.#worker?.ref();
    this.#worker?.postMessage({ jobNumber, job });
    return new Promise((resolve) => this.#jobs.set(jobNumber, resolve));
  }

  #start(): void {
    const resourceLimits = { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB };
    try {
      this.#worker = startWorker(import.meta.url, 'read-worker', { resourceLimits });
    } catch (error) {
      this.#giveUp(error);
      return;
    }
    this.#worker.on('message', (report: ReadReport) => this.#onReport(report));
    this.#worker.on('error', (error) => this.#giveUp(error));
    this.#worker.on('exit', () => this.#onExit());
    this.#worker.unref();
    this.#stopUnlessUsed();
  }

  #onReport({ jobNumber, succeeded = false }: ReadReport): void {
    if (jobNumber === undefined) {
      this.#isReady = true;
      return;
    }
    this.#jobs.get(jobNumber)?.(succeeded);
    this.#jobs.delete(jobNumber);
    if (this.#jobs.size === 0) this.#worker?.unref();
  }

  #giveUp(err: unknown): void {
    this.#hasFailed = true;
    this.#isReady = false;
    this.#settings.logger.warn({ err }, 'The reading thread has failed, so backlogs are read more slowly');
  }

  #onExit(): void {
    this.#worker = undefined;
    this.#isReady = false;
    this.#bytesWithoutThread = 0;
    this.#idleTimer?.cancel();
    for (const finish of this.#jobs.values()) finish(false);
    this.#jobs.clear();
  }

  #stopUnlessUsed(): void {
    const jobNumber = this.#lastJobNumber;
    this.#idleTimer = this.#settings.clock.setTimer(IDLE_MS, () => {
      if (this.#jobs.size === 0 && this.#lastJobNumber === jobNumber) void this.stop();
      else this.#stopUnlessUsed();
    });
  }
}
