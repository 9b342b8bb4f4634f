import { setTimeout as delay } from 'node:timers/promises';

export interface EventuallyOptions {
  timeoutMs?: number;
  intervalMs?: number;
}

type Falsy = false | undefined | null | 0 | '';

/**
 * Polls until `condition` gives a truthy value, and returns it. `description` completes "timed out waiting for ...".
 * An error thrown by the condition ends the wait at once.
 */
export async function eventually<T>(
  condition: () => T | Falsy | Promise<T | Falsy>,
  description: string,
  { timeoutMs = 30_000, intervalMs = 10 }: EventuallyOptions = {},
): Promise<T> {
  const deadlineMs = performance.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (performance.now() >= deadlineMs) throw new Error(`Timed out after ${timeoutMs} ms waiting for ${description}`);
    await delay(intervalMs);
  }
}
