import { setImmediate as nextTurn } from 'node:timers/promises';
import { background } from '../background-pacer.ts';
import type { Clock } from '../clock.ts';
import { isStorageError, StorageError } from '../errors.ts';
import type { SegmentedLog } from '../log/segmented-log.ts';
import type { Logger } from '../logger.ts';
import { compactLog } from './compact-log.ts';
import { MAX_KEYS_PER_PASS } from './key-table.ts';
import { type CompactionPolicy, compactionTarget, firstDirtyOffset, rollDueMs } from './schedule.ts';

/** How long compaction works before clients get a turn. */
const TURN_MS = 2;
/** Beside live traffic it rests between turns, and a turn lasts this share of the rest before it. */
const PACED_TURN_SHARE = 1 / 2;

/** A log's policy as it is now, or undefined once it is not to be compacted. Another object ends the run under way. */
export type CurrentPolicy = () => CompactionPolicy | undefined;

interface QueuedLog {
  readonly currentPolicy: CurrentPolicy;
  /** A log that reaches this has gained half as many records as it had to compact, so the cleaner is falling behind. */
  readonly hurryOffset: number;
}

/** Compacts logs in the background, one at a time, so that one key table is all the memory that it takes. */
export class LogCleaner {
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #maxKeys: number;
  /** In order of arrival. The first is being compacted. */
  readonly #queue = new Map<SegmentedLog, QueuedLog>();
  #working: Promise<void> = Promise.resolve();
  #turnEndsMs = 0;
  #stopped = false;

  constructor(clock: Clock, logger: Logger, maxKeys = MAX_KEYS_PER_PASS) {
    this.#clock = clock;
    this.#logger = logger;
    this.#maxKeys = maxKeys;
  }

  /** Closes the log's open ledger if it is old enough, and queues the log if it is due. */
  async visit(log: SegmentedLog, currentPolicy: CurrentPolicy): Promise<void> {
    const policy = currentPolicy();
    if (!policy) return;
    if (rollDueMs(log, policy) <= this.#clock.nowMs()) await log.roll();
    if (this.#stopped || compactionTarget(log, policy, this.#clock.nowMs()) === undefined) return;
    const wasIdle = this.#queue.size === 0;
    const hurryOffset =
      this.#queue.get(log)?.hurryOffset ?? log.endOffset + (log.endOffset - firstDirtyOffset(log)) / 2;
    this.#queue.set(log, { currentPolicy, hurryOffset });
    if (wasIdle) this.#working = this.#work();
  }

  /** Resolves once the queue is empty. */
  drained(): Promise<void> {
    return this.#working;
  }

  /** Ends the run under way at its next batch. */
  stop(): Promise<void> {
    this.#stopped = true;
    return this.#working;
  }

  async #work(): Promise<void> {
    for (const [log, queued] of this.#queue) {
      await log.whileAwake(this.#compact(log, queued)).catch((err: unknown) => {
        if (log.closed || isStorageError(err, 'CLOSED') || isStorageError(err, 'OFFSET_OUT_OF_RANGE')) return;
        this.#logger.warn({ log: log.id, err }, 'could not compact a log');
      });
      this.#queue.delete(log);
    }
  }

  async #compact(log: SegmentedLog, { currentPolicy, hurryOffset }: QueuedLog): Promise<void> {
    const policy = currentPolicy();
    if (!policy || this.#stopped) return;
    const pause = (): Promise<void> | undefined => {
      if (this.#stopped || log.closed || currentPolicy() !== policy) {
        throw new StorageError('CLOSED', `the compaction of ${log.id} was called off`);
      }
      if (performance.now() < this.#turnEndsMs) return undefined;
      return this.#giveTurn(log.endOffset <= hurryOffset && background.isPacing);
    };
    const bytesBefore = log.sizeBytes;
    const passes = await compactLog({ log, policy, clock: this.#clock, maxKeys: this.#maxKeys, pause });
    if (passes > 0) this.#logger.info({ log: log.id, passes, bytesBefore, bytes: log.sizeBytes }, 'compacted a log');
  }

  async #giveTurn(isPacing: boolean): Promise<void> {
    const restStartMs = performance.now();
    await (isPacing ? background.rest() : nextTurn());
    const nowMs = performance.now();
    this.#turnEndsMs = nowMs + (isPacing ? Math.min((nowMs - restStartMs) * PACED_TURN_SHARE, TURN_MS) : TURN_MS);
  }
}
