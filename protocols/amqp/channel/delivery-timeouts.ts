import type { Clock, Timer } from '../../../storage/clock.ts';
import type { Queue } from '../queues/queue.ts';
import type { Delivery } from './unacknowledged.ts';

/** A check walks all of a channel's deliveries, so one never follows another sooner than this. */
const MIN_CHECK_INTERVAL_MS = 1000;
/** A policy that shortens a timeout applies to deliveries already made, at most this much later. */
const MAX_CHECK_INTERVAL_MS = 60_000;

/**
 * Finds out when one channel has held a delivery for too long. It has one timer, which acknowledgements do not touch:
 * a check that finds nothing to wait for does not set it again.
 */
export class DeliveryTimeouts {
  readonly #clock: Clock;
  readonly #defaultMs: number;
  readonly #onDue: () => void;
  /** The timer is early enough for whatever these queues deliver next. */
  readonly #covered = new Set<Queue>();
  #lastCovered: Queue | undefined;
  #timer: Timer | undefined;
  #dueMs = Number.POSITIVE_INFINITY;

  /** A negative default is no limit. `onDue` must see to it that `check` is called. */
  constructor(clock: Clock, defaultMs: number, onDue: () => void) {
    this.#clock = clock;
    this.#defaultMs = defaultMs < 0 ? Number.POSITIVE_INFINITY : defaultMs;
    this.#onDue = onDue;
  }

  watch({ queue, deliveredAtMs }: Delivery): void {
    if (queue === this.#lastCovered) return;
    this.#lastCovered = queue;
    if (this.#covered.has(queue)) return;
    this.#covered.add(queue);
    this.#checkBy(deliveredAtMs + this.#timeoutMs(queue));
  }

  /** Returns the timeout that one of the deliveries has outlasted, if any has. */
  check(deliveries: Iterable<Delivery>): number | undefined {
    this.stop();
    const oldest = new Map<Queue, number>();
    for (const { queue, deliveredAtMs } of deliveries) {
      if (deliveredAtMs < (oldest.get(queue) ?? Number.POSITIVE_INFINITY)) oldest.set(queue, deliveredAtMs);
    }
    for (const [queue, deliveredAtMs] of oldest) {
      const timeoutMs = this.#timeoutMs(queue);
      if (this.#clock.nowMs() - deliveredAtMs >= timeoutMs) return timeoutMs;
      this.#checkBy(deliveredAtMs + timeoutMs);
    }
    return undefined;
  }

  stop(): void {
    this.#timer?.cancel();
    this.#dueMs = Number.POSITIVE_INFINITY;
    this.#covered.clear();
    this.#lastCovered = undefined;
  }

  #timeoutMs(queue: Queue): number {
    return queue.consumerTimeoutMs ?? this.#defaultMs;
  }

  #checkBy(deadlineMs: number): void {
    const nowMs = this.#clock.nowMs();
    const delayMs = Math.min(Math.max(deadlineMs - nowMs, MIN_CHECK_INTERVAL_MS), MAX_CHECK_INTERVAL_MS);
    if (nowMs + delayMs >= this.#dueMs) return;
    this.#timer?.cancel();
    this.#dueMs = nowMs + delayMs;
    this.#timer = this.#clock.setTimer(delayMs, this.#onDue);
  }
}
