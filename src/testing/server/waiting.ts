import { setTimeout as delay } from 'node:timers/promises';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import { HttpError } from '../../../protocols/http.ts';
import { Duration } from './command.ts';
import type { Control } from './control.ts';
import { DEFAULT_WAIT_MS, MAX_WAIT_MS } from './limits.ts';

const MAX_POLL_MS = 20;
const MAX_LINES = 20;

export const Timeout = Duration.refine((ms) => ms <= MAX_WAIT_MS, `must be at most ${MAX_WAIT_MS / 1000}s`).default(
  DEFAULT_WAIT_MS,
);

/** What is still outstanding, a line for each cause. */
export type Check = () => Promise<string[]>;

/** What does not exist yet, or cannot be reached now, is waited for like anything else. */
async function outstanding(check: Check): Promise<string[]> {
  try {
    return await check();
  } catch (error) {
    if (error instanceof OperationError && ['not_found', 'unavailable'].includes(error.code)) return [error.message];
    throw error;
  }
}

/** `goal` completes "waiting for". */
export async function waitFor(control: Control, goal: string, timeoutMs: number, check: Check): Promise<undefined> {
  const deadlineMs = performance.now() + timeoutMs;
  for (let pollMs = 1; ; pollMs = Math.min(pollMs + 1, MAX_POLL_MS)) {
    const lines = await control
      .attempt(() => outstanding(check))
      .catch((error: unknown) => {
        if (error instanceof HttpError && error.code === 'crashed') return [error.message];
        throw error;
      });
    if (lines.length === 0) return;
    if (performance.now() >= deadlineMs) {
      const more = lines.length > MAX_LINES ? [`and ${lines.length - MAX_LINES} more`] : [];
      const causes = [...lines.slice(0, MAX_LINES), ...more].map((line) => `\n  - ${line}`).join('');
      // Not 408, which some HTTP clients answer by sending the request again.
      throw new HttpError(409, 'timeout', `timed out after ${timeoutMs} ms waiting for ${goal}:${causes}`);
    }
    await delay(pollMs);
  }
}
