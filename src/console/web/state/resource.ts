import { useEffect, useRef, useState } from 'preact/hooks';
import { type Problem, problemOf } from './api.ts';
import { Store } from './store.ts';

export const POLL_MS = 2000;
const TIMEOUT_MS = 20_000;
/** A request that is slow is repeated less often, so that an open console takes at most a fifth of a broker's time. */
const REST_FACTOR = 4;
const MAX_REST_MS = 15_000;

export interface Resource<Value> {
  /** The last good answer. It stays through a failure, and through a change of the query. */
  readonly value: Value | undefined;
  readonly problem: Problem | undefined;
  /** Whether the value answers an earlier query. */
  readonly isOutdated: boolean;
  reload(): void;
}

/** Rises with each change that this page makes to the broker. */
const revision = new Store(0);
export const reloadEverything = (): void => revision.set(revision.value + 1);

/** Redrawing a number would drop a selection that it is part of. */
export const isTextSelected = new Store(false);
document.addEventListener('selectionchange', () => isTextSelected.set((getSelection()?.toString() ?? '') !== ''));

const isVisible = new Store(!document.hidden);
document.addEventListener('visibilitychange', () => isVisible.set(!document.hidden));

const isPaused = (): boolean => !isVisible.value || isTextSelected.value;

/** Loads again when `query` changes, after each action, and every `pollMs`. It has one request under way at most. */
export function useResource<Value>(
  load: (signal: AbortSignal) => Promise<Value>,
  query: unknown,
  pollMs: number | 'once' = POLL_MS,
): Resource<Value> {
  const key = JSON.stringify(query);
  const [state, setState] = useState<{ key?: string; value?: Value; problem?: Problem }>({});
  const reload = useRef(() => {});

  useEffect(() => {
    let request: AbortController | undefined;
    let timer: number | undefined;
    let isDue = false;

    const run = async (): Promise<void> => {
      clearTimeout(timer);
      request?.abort();
      const own = new AbortController();
      request = own;
      isDue = false;
      const startedAtMs = performance.now();
      timer = setTimeout(() => own.abort(), TIMEOUT_MS);
      const outcome = await load(own.signal).then(
        (value) => ({ value, problem: undefined }),
        (error: unknown) => ({ problem: problemOf(error) }),
      );
      if (request !== own) return;
      clearTimeout(timer);
      setState((earlier) => ({ ...(earlier.key === key ? earlier : {}), ...outcome, key }));
      if (pollMs === 'once') return;
      const restMs = Math.min((performance.now() - startedAtMs) * REST_FACTOR, MAX_REST_MS);
      timer = setTimeout(fallDue, Math.max(pollMs, restMs));
    };
    const runIfDue = (): void => {
      if (isDue && !isPaused()) void run();
    };
    const fallDue = (): void => {
      isDue = true;
      runIfDue();
    };

    reload.current = run;
    const stops = [revision.subscribe(run), isVisible.subscribe(runIfDue), isTextSelected.subscribe(runIfDue)];
    void run();
    return () => {
      for (const stop of stops) stop();
      clearTimeout(timer);
      request?.abort();
      request = undefined;
    };
  }, [key, pollMs]);

  const isOutdated = state.key !== key;
  const problem = isOutdated ? undefined : state.problem;
  return { value: state.value, problem, isOutdated, reload: () => reload.current() };
}
