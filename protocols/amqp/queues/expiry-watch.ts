import type { Timer } from '../../../storage/clock.ts';
import { QUEUE_RETRY_MS } from '../limits.ts';
import { AT_ONCE, NOT_BY_ITSELF, writeExpiryNote } from './expiry-note.ts';
import type { QueueContext } from './queue-context.ts';

/** Wakes an open queue when its head expires, and keeps its expiry note. */
export class ExpiryWatch {
  /** Whether any message in the queue may have a time to live. Other queues never look at their head unasked. */
  isNeeded: boolean;
  readonly #queue: QueueContext;
  readonly #onDue: () => void;
  /** When the head expires. Undefined if it has not been looked at since it last changed. */
  #headDeadlineMs: number | undefined;
  #timer: Timer | undefined;
  #timerDueMs = NOT_BY_ITSELF;
  #noting: Promise<unknown> | undefined;
  #noteRetry: Timer | undefined;
  #isStopped = false;

  constructor(queue: QueueContext, hasNote: boolean, onDue: () => void) {
    this.#queue = queue;
    this.#onDue = onDue;
    this.isNeeded = hasNote;
  }

  get wantsLook(): boolean {
    return this.isNeeded && this.#headDeadlineMs === undefined;
  }

  /** The queue has, or is about to have, a message that expires. Resolves once a restart would know. */
  expect(): Promise<unknown> {
    this.isNeeded = true;
    this.#noting ??= writeExpiryNote(this.#queue, AT_ONCE).then((isStored) => {
      if (!isStored) this.#noteAgainLater();
    });
    return this.#noting;
  }

  /** A cluster's store recovers, and the queue may get no further message to prompt a write. */
  #noteAgainLater(): void {
    const { ownership, livenessClock } = this.#queue.home.broker;
    this.#noting = undefined;
    this.#noteRetry?.cancel();
    if (this.#isStopped || !ownership.isCluster) return;
    this.#noteRetry = livenessClock.setTimer(QUEUE_RETRY_MS, () => void this.expect());
  }

  onHeadChanged(): void {
    this.#headDeadlineMs = undefined;
  }

  onHeadSeen(deadlineMs = NOT_BY_ITSELF): void {
    this.#headDeadlineMs = deadlineMs;
    // A timer that is early does no harm, and costs less than a new one for every delivery.
    if (deadlineMs >= this.#timerDueMs || this.#isStopped) return;
    this.#timer?.cancel();
    const clock = this.#queue.home.broker.messageClock;
    this.#timerDueMs = deadlineMs;
    this.#timer = clock.setTimer(deadlineMs - clock.nowMs(), () => {
      this.onEmpty();
      this.#onDue();
    });
  }

  onEmpty(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
    this.#timerDueMs = NOT_BY_ITSELF;
    this.#headDeadlineMs = undefined;
  }

  /** `claimedCount` messages will be ready again after a restart, in front of the head that was last seen. */
  async stop(readyCount: number, claimedCount: number): Promise<void> {
    const openAtMs = claimedCount > 0 ? AT_ONCE : (this.#headDeadlineMs ?? AT_ONCE);
    this.#isStopped = true;
    this.#noteRetry?.cancel();
    this.onEmpty();
    if (!this.isNeeded) return;
    // A dead letter that arrives from another queue after this notes the queue anew.
    this.#noting = undefined;
    await writeExpiryNote(this.#queue, readyCount + claimedCount === 0 ? undefined : openAtMs);
  }
}
