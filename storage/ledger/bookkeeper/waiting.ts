import type { Clock } from '../../clock.ts';

/** The result of `work`, or undefined if it takes longer. The work goes on. */
export function within<T>(clock: Clock, limitMs: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = clock.setTimer(limitMs, () => resolve(undefined));
    work.then(resolve, reject).finally(() => timer.cancel());
  });
}

/**
 * Shows `judge` each result as it comes, and resolves to its first verdict without waiting for the rest. Undefined if
 * all have come and there is none. The promises must not reject.
 */
export function firstVerdict<T, Verdict>(
  results: readonly Promise<T>[],
  judge: (result: T, index: number) => Verdict | undefined,
): Promise<Verdict | undefined> {
  return new Promise((resolve) => {
    let awaited = results.length;
    let verdict: Verdict | undefined;
    results.forEach(async (promise, index) => {
      const result = await promise;
      verdict ??= judge(result, index);
      if (--awaited === 0 || verdict !== undefined) resolve(verdict);
    });
  });
}
