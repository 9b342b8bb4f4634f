import type { Clock, Timer } from '../storage/clock.ts';
import type { ShortageSignal } from '../storage/disk/disk-reserve.ts';
import type { Logger } from '../storage/logger.ts';
import type { Backpressure } from './memory-budget.ts';

export type Resource = 'memory' | 'disk';

/** Says when the broker is short of something, so that publishers should be held back until it no longer is. */
export interface Alarms {
  readonly raised: ReadonlySet<Resource>;
  /** As last measured. For an in-memory broker, what is left of its limit. */
  readonly diskFreeBytes: number;
  /** The disk alarm is raised while less than this is free, and while the store finds no room. */
  readonly diskFreeLimitBytes: number;
  /** Calls back after an alarm was raised or cleared. Returns the way to stop. */
  onChange(listener: () => void): () => void;
  /** Tells of bytes on their way to the store, so that a fast publisher is noticed in time. Cheap to call often. */
  noteIncoming(bytes: number): void;
}

export interface AlarmOptions {
  readonly measureFreeBytes: () => Promise<number>;
  readonly freeLimitBytes: number;
  /** It knows of a full disk before any measurement does, and of a quota, which none shows. */
  readonly store?: ShortageSignal | undefined;
  readonly backpressure: Backpressure;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** Back-pressure comes and goes many times a second under load. Only a pause this long is worth telling clients of. */
export const SUSTAINED_PRESSURE_MS = 3000;
/** Others use the disk too, so it is measured at least as often as a writer of this speed could reach the limit. */
const FASTEST_BYTES_PER_MS = 1_000_000;
const MIN_CHECK_INTERVAL_MS = 250;
const MAX_CHECK_INTERVAL_MS = 10_000;
/** The disk alarm clears only this far above its limit, or each message that was let in would raise it again. */
const CLEARING_FACTOR = 1.1;

const HELD_BACK: Record<Resource, string> = {
  memory: 'AMQP publishers wait',
  disk: 'AMQP publishers wait, and Kafka and native producers are refused,',
};

export class AlarmMonitor implements Alarms {
  readonly raised = new Set<Resource>();
  readonly #options: AlarmOptions;
  readonly #listeners = new Set<() => void>();
  #freeBytes = Number.POSITIVE_INFINITY;
  #bytesUntilCheck = 0;
  /** Undefined while a measurement is under way. */
  #checkTimer: Timer | undefined;
  #stopWatchingPressure: (() => void) | undefined;
  #hasWarnedOfFailure = false;
  #isStopped = false;

  private constructor(options: AlarmOptions) {
    this.#options = options;
  }

  static async start(options: AlarmOptions): Promise<AlarmMonitor> {
    const monitor = new AlarmMonitor(options);
    options.store?.onChange(() => monitor.#onShortageChanged());
    await monitor.#checkDisk();
    return monitor;
  }

  get diskFreeBytes(): number {
    return this.#freeBytes;
  }

  get diskFreeLimitBytes(): number {
    return this.#options.freeLimitBytes;
  }

  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  noteIncoming(bytes: number): void {
    this.#bytesUntilCheck -= bytes;
    if (this.#bytesUntilCheck < 0 && this.#checkTimer) void this.#checkDisk();
    if (this.#options.backpressure.isFull && !this.#isStopped) this.#stopWatchingPressure ??= this.#watchPressure();
  }

  stop(): void {
    this.#isStopped = true;
    this.#checkTimer?.cancel();
    this.#checkTimer = undefined;
    this.#stopWatchingPressure?.();
  }

  #onShortageChanged(): void {
    if (this.#isStopped) return;
    if (this.#options.store?.shortage) this.#set('disk', true);
    if (this.#checkTimer) void this.#checkDisk();
  }

  #watchPressure(): () => void {
    const { backpressure, clock } = this.#options;
    const timer = clock.setTimer(SUSTAINED_PRESSURE_MS, () => this.#set('memory', true));
    const withdraw = backpressure.whenRoom(() => {
      timer.cancel();
      this.#stopWatchingPressure = undefined;
      this.#set('memory', false);
    });
    return () => {
      timer.cancel();
      withdraw();
    };
  }

  /** Never rejects. */
  async #checkDisk(): Promise<void> {
    const { clock, freeLimitBytes, logger, measureFreeBytes, store } = this.#options;
    this.#checkTimer?.cancel();
    this.#checkTimer = undefined;
    try {
      this.#freeBytes = await measureFreeBytes();
    } catch (err) {
      if (!this.#hasWarnedOfFailure) logger.warn({ err }, 'could not measure the free disk space');
      this.#hasWarnedOfFailure = true;
    }
    if (this.#isStopped) return;
    const headroomBytes = this.#freeBytes - freeLimitBytes;
    const intervalMs = Math.max(headroomBytes / FASTEST_BYTES_PER_MS, MIN_CHECK_INTERVAL_MS);
    this.#bytesUntilCheck = Math.abs(headroomBytes) / 2;
    this.#checkTimer = clock.setTimer(Math.min(intervalMs, MAX_CHECK_INTERVAL_MS), () => void this.#checkDisk());
    const isLow = this.#freeBytes < freeLimitBytes * (this.raised.has('disk') ? CLEARING_FACTOR : 1);
    this.#set('disk', isLow || store?.shortage !== undefined);
  }

  #set(resource: Resource, isRaised: boolean): void {
    if (this.raised.has(resource) === isRaised) return;
    const { logger, freeLimitBytes } = this.#options;
    const fields = resource === 'disk' ? { resource, freeBytes: this.#freeBytes, freeLimitBytes } : { resource };
    if (isRaised) this.raised.add(resource);
    else this.raised.delete(resource);
    logger.warn(fields, isRaised ? `alarm raised: ${HELD_BACK[resource]} until it clears` : 'alarm cleared');
    for (const listener of this.#listeners) listener();
  }
}
