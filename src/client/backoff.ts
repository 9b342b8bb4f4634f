const FIRST_RETRY_MS = 25;
/** It adds to the time that a failover takes. */
const MAX_RETRY_MS = 1000;

/** The jitter keeps a restarted broker's clients from all coming back at once. */
export function retryDelayMs(failureCount: number): number {
  return Math.min(FIRST_RETRY_MS * 2 ** failureCount, MAX_RETRY_MS) * (0.5 + Math.random() / 2);
}
