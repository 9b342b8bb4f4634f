import { setTimeout as delay } from 'node:timers/promises';

/** Each append that a reader was waiting for keeps traffic live this much longer, so a trickle holds little back. */
const LIVE_MS_PER_APPEND = 5;
const MAX_LIVE_MS = 50;
/** 125 MB/s, at which backlog reads and copies leave most of a core and of a disk to live traffic. */
const BACKGROUND_BYTES_PER_MS = 125_000;
/** However many are waiting, so that a crowd of readers is slowed but none times out. */
const MAX_WAIT_MS = 20;
/** 25 MB/s. Behind faster appends than this, paced work might never catch up, so nothing is paced. */
const BULK_BYTES_PER_MS = 25_000;
/** How far appends may run ahead of that rate before they count as bulk. */
const BULK_BURST_BYTES = 1024 * 1024;

/**
 * Keeps work that can wait (compaction, copies between files, reads of a backlog) from delaying messages that readers are
 * waiting for. With no such traffic it holds nothing back.
 */
export class BackgroundPacer {
  readonly #nowMs: () => number;
  readonly #sleep: (ms: number) => Promise<void>;
  #liveUntilMs = 0;
  /** When the appends so far would have ended, had they come at the bulk rate. */
  #appendsEndMs = 0;
  #nextShareMs = 0;

  constructor(nowMs = (): number => performance.now(), sleep: (ms: number) => Promise<void> = delay) {
    this.#nowMs = nowMs;
    this.#sleep = sleep;
  }

  /** Whether background work is to take small steps and rest between them. */
  get isPacing(): boolean {
    const nowMs = this.#nowMs();
    return nowMs < this.#liveUntilMs && (this.#appendsEndMs - nowMs) * BULK_BYTES_PER_MS <= BULK_BURST_BYTES;
  }

  noteAppend(bytes: number, isAwaited: boolean): void {
    const nowMs = this.#nowMs();
    if (isAwaited) {
      this.#liveUntilMs = Math.min(Math.max(this.#liveUntilMs, nowMs) + LIVE_MS_PER_APPEND, nowMs + MAX_LIVE_MS);
    }
    const endMs = Math.max(this.#appendsEndMs, nowMs) + bytes / BULK_BYTES_PER_MS;
    // Capped, so that pacing comes back soon after a long bulk load.
    this.#appendsEndMs = Math.min(endMs, nowMs + (2 * BULK_BURST_BYTES) / BULK_BYTES_PER_MS);
  }

  /** For work that is paced by time: the shortest pause in which the thread can sleep. */
  rest(): Promise<void> {
    return this.#sleep(1);
  }

  /** Takes a share of the background's rate. Gives a promise, to be awaited, only when that share lies ahead. */
  share(bytes: number): Promise<void> | undefined {
    if (!this.isPacing) return undefined;
    const nowMs = this.#nowMs();
    const waitMs = Math.min(Math.max(this.#nextShareMs - nowMs, 0), MAX_WAIT_MS);
    this.#nextShareMs = nowMs + waitMs + bytes / BACKGROUND_BYTES_PER_MS;
    // Timers count whole milliseconds. A shorter wait is left for the next share to make up.
    return waitMs < 1 ? undefined : this.#sleep(waitMs);
  }
}

/** One for the process, like the event loop that it protects. */
export const background = new BackgroundPacer();
