export interface Timer {
  cancel(): void;
}

/** Injected wherever time matters, so that a test can skip minutes in one call. */
export interface Clock {
  /** Milliseconds since the Unix epoch. */
  nowMs(): number;
  /** Calls back once. A pending timer does not keep the process alive. */
  setTimer(delayMs: number, callback: () => void): Timer;
  /**
   * Offered by a clock that can jump, for a job that repeats and needs only the present time. The job runs once after each
   * jump, due or not, and so neither a thousand times in a long one nor never in a short one. It must set its next timer.
   */
  readonly forSweeps?: Clock;
  /** Offered by a clock that can jump: how far it was ahead of clients' clocks when it read `timeMs`. */
  readonly leadAt?: (timeMs: number) => number;
}

/** Node runs a longer timeout at once instead of late. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

function setSystemTimer(delayMs: number, callback: () => void): Timer {
  let timeout: NodeJS.Timeout;
  const arm = (remainingMs: number): void => {
    const next = remainingMs > MAX_TIMEOUT_MS ? () => arm(remainingMs - MAX_TIMEOUT_MS) : callback;
    timeout = setTimeout(next, Math.min(Math.max(remainingMs, 0), MAX_TIMEOUT_MS)).unref();
  };
  arm(delayMs);
  return { cancel: () => clearTimeout(timeout) };
}

/** The time of day, which is what message timestamps and retention mean. */
export const wallClock: Clock = { nowMs: () => Date.now(), setTimer: setSystemTimer };

/** Never jumps when the time of day is corrected, so that a correction expires no live client. */
export const monotonicClock: Clock = {
  nowMs: () => Math.floor(performance.timeOrigin + performance.now()),
  setTimer: setSystemTimer,
};
