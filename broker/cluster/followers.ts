import type { Clock } from '../../storage/clock.ts';
import { deferred } from '../../storage/deferred.ts';
import { KeyedQueue } from '../../storage/keyed-queue.ts';
import type { Logger } from '../../storage/logger.ts';
import { parentOf } from '../../storage/metadata/changes.ts';
import type { SharedMetadataStore } from '../../storage/metadata/shared-metadata-store.ts';
import type { Follower } from '../definitions.ts';

const RETRY_DELAY_MS = 500;

/** One follower, refreshed one turn at a time for each key. */
class Following {
  readonly loaded = deferred();
  readonly #follower: Follower;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #turns = new KeyedQueue();
  /** Refreshes that have yet to start, and so will see any change made until they do. */
  readonly #waiting = new Map<string, Promise<void>>();
  readonly #failed = new Set<string>();
  isStopped = false;

  constructor(follower: Follower, clock: Clock, logger: Logger) {
    this.#follower = follower;
    this.#clock = clock;
    this.#logger = logger;
  }

  refresh(key: string): Promise<void> {
    const refreshed =
      this.#waiting.get(key) ??
      this.#turns.run(key, async () => {
        await this.loaded.promise;
        this.#waiting.delete(key);
        if (!this.isStopped) await this.#follower.refresh(key).catch((err: unknown) => this.#retryLater(key, err));
      });
    this.#waiting.set(key, refreshed);
    return refreshed;
  }

  #retryLater(key: string, err: unknown): void {
    const isRetryDue = this.#failed.size > 0;
    this.#failed.add(key);
    if (this.isStopped || isRetryDue) return;
    this.#logger.warn({ key, err }, 'could not read a changed definition; trying again');
    this.#clock.setTimer(RETRY_DELAY_MS, () => {
      const keys = [...this.#failed];
      this.#failed.clear();
      for (const each of keys) void this.refresh(each);
    });
  }
}

/** Refreshes this broker's followers when the store's watches, or another broker, tell of a change. */
export class Followers {
  readonly #metadata: SharedMetadataStore;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #byParent = new Map<string, Set<Following>>();

  constructor(metadata: SharedMetadataStore, clock: Clock, logger: Logger) {
    this.#metadata = metadata;
    this.#clock = clock;
    this.#logger = logger;
  }

  async follow(parent: string, follower: Follower): Promise<() => void> {
    const following = new Following(follower, this.#clock, this.#logger);
    const unwatch = await this.#metadata.watchFromNow(parent, (key) => void following.refresh(key));
    const siblings = this.#byParent.get(parent) ?? new Set();
    this.#byParent.set(parent, siblings.add(following));
    const stop = (): void => {
      following.isStopped = true;
      unwatch();
      if (siblings.delete(following) && siblings.size === 0) this.#byParent.delete(parent);
    };
    try {
      await follower.load();
      return stop;
    } catch (error) {
      stop();
      throw error;
    } finally {
      following.loaded.resolve();
    }
  }

  /** Resolves once the followers have read these keys as they are now. */
  async catchUp(keys: readonly string[]): Promise<void> {
    await this.#metadata.catchUp();
    await Promise.all(
      keys.flatMap((key) => [...(this.#byParent.get(parentOf(key)) ?? [])].map((each) => each.refresh(key))),
    );
  }

  stop(): void {
    for (const siblings of this.#byParent.values()) for (const each of siblings) each.isStopped = true;
  }
}
