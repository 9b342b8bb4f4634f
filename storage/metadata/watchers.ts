import { checkParent } from './bounds.ts';
import { parentOf } from './changes.ts';

interface Watch {
  readonly listener: (key: string) => void;
}

/** The watches of a store that only this process changes. */
export class Watchers {
  readonly #byParent = new Map<string, Set<Watch>>();

  add(parent: string, listener: (key: string) => void): () => void {
    checkParent(parent);
    const watch = { listener };
    const watches = this.#byParent.get(parent) ?? new Set();
    this.#byParent.set(parent, watches.add(watch));
    return () => {
      if (watches.delete(watch) && watches.size === 0) this.#byParent.delete(parent);
    };
  }

  /** Each listener runs in a microtask of its own, so that one which throws cannot make a kept commit look failed. */
  notify(key: string): void {
    const watches = this.#byParent.get(parentOf(key));
    if (watches === undefined) return;
    for (const watch of watches) {
      queueMicrotask(() => {
        if (watches.has(watch)) watch.listener(key);
      });
    }
  }
}
