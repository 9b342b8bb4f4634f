import type { Lag } from './backlog-source.ts';

export const NO_LAG: Lag = { messages: 0, seconds: 0, bytes: 0, heldBytes: 0 };

/** A producer's clock may be ahead of the broker's. */
export const ageSeconds = (timestampMs: number, nowMs: number): number => Math.max(nowMs - timestampMs, 0) / 1000;

/** The sums, with the age of the oldest. */
export function totalLag(lags: readonly Lag[]): Lag {
  return lags.reduce(
    (total, lag) => ({
      messages: total.messages + lag.messages,
      seconds: Math.max(total.seconds, lag.seconds),
      bytes: total.bytes + lag.bytes,
      heldBytes: total.heldBytes + lag.heldBytes,
    }),
    NO_LAG,
  );
}
