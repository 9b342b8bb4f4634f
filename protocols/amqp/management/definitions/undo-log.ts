import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Management } from '../call.ts';
import { IMPORT_CHANGES_AT_ONCE, MAX_UNDOABLE_IMPORTS } from '../limits.ts';

/** Puts back what one change replaced, whether or not that was made. It fails with the reason if it must not. */
export type Undo = () => Promise<unknown>;

/** Steps that are taken together share a sync. Gives each one's failure, some at a time. */
export async function* failuresOf(steps: readonly (() => Promise<unknown>)[]): AsyncGenerator<unknown> {
  for (let start = 0; start < steps.length; start += IMPORT_CHANGES_AT_ONCE) {
    const some = steps.slice(start, start + IMPORT_CHANGES_AT_ONCE);
    for (const outcome of await Promise.allSettled(some.map((step) => step()))) {
      if (outcome.status === 'rejected') yield outcome.reason;
    }
    await nextTurn();
  }
}

/** How to take back one broker's part of an import. It is only in memory. */
export class UndoLog {
  readonly #stages: Undo[][] = [];

  /** What is added to a stage is undone after all later stages. */
  beginStage(): (undo: Undo) => void {
    const stage: Undo[] = [];
    this.#stages.push(stage);
    return (undo) => void stage.push(undo);
  }

  /** Resolves to what stays, and why. */
  async undo(): Promise<string[]> {
    const leftovers: string[] = [];
    for (const stage of this.#stages.splice(0).reverse()) {
      for await (const failure of failuresOf(stage.reverse())) leftovers.push((failure as Error).message);
    }
    return leftovers;
  }
}

const held = new WeakMap<Management, Map<string, UndoLog>>();

/** An owner keeps its log until the broker that asked has heard from all of them. That broker may be lost first. */
export function holdUndoLog(management: Management, importId: string): UndoLog {
  const logs = held.get(management) ?? new Map<string, UndoLog>();
  const log = logs.get(importId) ?? new UndoLog();
  held.set(management, logs.set(importId, log));
  for (const oldest of logs.keys()) if (logs.size > MAX_UNDOABLE_IMPORTS) logs.delete(oldest);
  return log;
}

export function takeUndoLog(management: Management, importId: string): UndoLog | undefined {
  const log = held.get(management)?.get(importId);
  held.get(management)?.delete(importId);
  return log;
}
