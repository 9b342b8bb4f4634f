import { setTimeout as delay } from 'node:timers/promises';
import { eventually } from '../support/eventually.ts';
import type { Site } from './site.ts';
import type { Tally } from './tally.ts';

const STEP_TIMEOUT_MS = 60_000;

/** What one kind of client does, over and over. */
export interface Load {
  readonly name: string;
  /** From the start of one step to that of the next, at least. */
  readonly everyMs: number;
  open(site: Site): Promise<RunningLoad>;
}

export interface RunningLoad {
  /** Resolves to the number of messages that it has checked. Fails if anything goes otherwise than it should. */
  step(): Promise<number>;
  close?(): Promise<unknown>;
}

/** A load that keeps nothing open between its steps. */
export function visits(name: string, everyMs: number, visit: (site: Site) => Promise<number>): Load {
  return { name, everyMs, open: async (site) => ({ step: () => visit(site) }) };
}

let nameCount = 0;

/** No name is used twice, so whatever the broker keeps by name adds up. */
export function freshName(kind: string): string {
  return `${kind}-${++nameCount}`;
}

/** Waits for the messages under way, checks the stream, and resolves to `count`. */
export async function settle(tally: Tally, count = tally.sentCount): Promise<number> {
  // The check says more than the timeout would.
  await eventually(() => tally.isSettled, 'the messages').catch(() => undefined);
  tally.check();
  return count;
}

export interface Progress {
  stepCount: number;
  messageCount: number;
}

/** Steps at the load's pace until the deadline, and resolves once the last step is done. */
export async function pace(load: Load, running: RunningLoad, progress: Progress, untilMs: number): Promise<void> {
  for (let dueMs = performance.now(); dueMs < untilMs; dueMs = Math.max(dueMs + load.everyMs, performance.now())) {
    await delay(dueMs - performance.now());
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error(`no end in ${STEP_TIMEOUT_MS} ms`)), STEP_TIMEOUT_MS);
    });
    try {
      const messageCount = await Promise.race([running.step(), late]);
      progress.messageCount += messageCount;
      progress.stepCount++;
    } catch (cause) {
      throw new Error(`step ${progress.stepCount + 1} of "${load.name}" failed`, { cause });
    } finally {
      clearTimeout(timer);
    }
  }
}
