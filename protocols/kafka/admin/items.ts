import { ErrorCode } from '../error-codes.ts';
import { MAX_CONCURRENT_ADMIN_ITEMS } from '../limits.ts';
import { logRefusal, Refusal } from '../refusal.ts';
import type { RequestContext } from '../request-handler.ts';

export interface Status {
  readonly errorCode: ErrorCode;
  readonly errorMessage: string | null;
}

export const SUCCESS: Status = { errorCode: ErrorCode.None, errorMessage: null };

/** An item's outcome as its response has it. A refusal is logged, with `subject` naming the API and the item. */
export function statusOf(outcome: unknown, context: RequestContext, subject: Parameters<typeof logRefusal>[2]): Status {
  if (!(outcome instanceof Refusal)) return SUCCESS;
  logRefusal(context, outcome, subject);
  return { errorCode: outcome.errorCode, errorMessage: outcome.errorMessage };
}

/** Works on enough items at a time for them to share a commit, and on few enough to leave the store to others. */
export async function mapInWaves<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let start = 0; start < items.length; start += MAX_CONCURRENT_ADMIN_ITEMS) {
    results.push(...(await Promise.all(items.slice(start, start + MAX_CONCURRENT_ADMIN_ITEMS).map(work))));
  }
  return results;
}

/** Each topic once, with each of its partitions once, so that a short request cannot ask for a huge response. */
export function mergeTopics(
  topics: readonly (readonly [name: string, partitions: readonly number[]])[],
): [string, number[]][] {
  const merged = new Map<string, Set<number>>();
  for (const [name, partitions] of topics) {
    const known = merged.get(name) ?? new Set();
    for (const partition of partitions) known.add(partition);
    merged.set(name, known);
  }
  return [...merged].map(([name, partitions]) => [name, [...partitions]]);
}
