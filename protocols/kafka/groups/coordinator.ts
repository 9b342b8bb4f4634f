import type { BrokerNode } from '../../../broker/ownership.ts';
import type { Timer } from '../../../storage/clock.ts';
import { ErrorCode } from '../error-codes.ts';
import type { GroupLimits } from './limits.ts';
import { TopicPatterns } from './patterns/topic-patterns.ts';
import type { GroupSettings, GroupsBroker } from './settings.ts';
import { Shard } from './shard.ts';

export const STATE_LOG_NAME = 'groups';

/** Finds the shard of a group, loads it on first use, and runs the housekeeping of all shards. */
export class Coordinator {
  readonly broker: GroupsBroker;
  readonly patterns: TopicPatterns;
  readonly #settings: GroupSettings;
  /** By bundle. Undefined stands for a load that failed. */
  readonly #loads = new Map<number, Promise<Shard | undefined>>();
  readonly #loaded = new Set<Shard>();
  readonly #stopWatchingTopics: () => void;
  #sweepTimer: Timer;
  #isStopped = false;

  constructor(broker: GroupsBroker, settings: Omit<GroupSettings, 'patterns'>) {
    this.broker = broker;
    this.patterns = new TopicPatterns(broker.topics, broker.livenessClock);
    this.#settings = { ...settings, patterns: this.patterns };
    this.#stopWatchingTopics = broker.topics.onDeleted((topic) => {
      for (const shard of this.#loaded) shard.removeOffsetsOf(topic.id);
    });
    this.#sweepTimer = this.#scheduleSweep();
  }

  get limits(): GroupLimits {
    return this.#settings.limits;
  }

  /** The coordinator of a group id or a transactional id. */
  ownerOf(key: string): BrokerNode {
    const { ownership } = this.broker;
    return ownership.ownerOf(ownership.bundleOf(key));
  }

  /**
   * Calls `serve` with the group's shard, or `refuse` with the reason why there is none. Calls that wait for one load
   * are served in call order. The shard may be changed only until `serve` first waits.
   */
  async withShard<T>(
    groupId: string,
    refuse: (error: ErrorCode) => T,
    serve: (shard: Shard) => T | Promise<T>,
  ): Promise<T> {
    const bundle = this.broker.ownership.bundleOf(groupId);
    const shard = this.#serves(bundle) ? await this.#load(bundle) : undefined;
    if (!this.#serves(bundle)) return refuse(ErrorCode.NotCoordinator);
    return shard ? serve(shard) : refuse(ErrorCode.CoordinatorNotAvailable);
  }

  /** The shards of all the bundles that this broker owns, or undefined if one cannot be loaded. */
  async ownShards(): Promise<Shard[] | undefined> {
    const shards = await Promise.all(this.#ownBundles().map((bundle) => this.#load(bundle)));
    return !this.#isStopped && shards.every((shard) => shard !== undefined) ? shards : undefined;
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#sweepTimer.cancel();
    this.#stopWatchingTopics();
    this.patterns.stop();
    const closing = [...this.#loaded].map((shard) => shard.close());
    await Promise.all([...closing, ...this.#loads.values()]);
  }

  #serves(bundle: number): boolean {
    const { ownership } = this.broker;
    return !this.#isStopped && ownership.ownerOf(bundle).id === ownership.self.id;
  }

  #ownBundles(): number[] {
    const bundles = Array.from({ length: this.broker.ownership.bundleCount }, (_, bundle) => bundle);
    return bundles.filter((bundle) => this.#serves(bundle));
  }

  #load(bundle: number): Promise<Shard | undefined> {
    const load =
      this.#loads.get(bundle) ??
      this.#open(bundle).catch((err: unknown) => {
        this.broker.logger.error({ err, bundle }, "could not load a bundle's groups");
        // The next request tries again.
        this.#loads.delete(bundle);
        return undefined;
      });
    this.#loads.set(bundle, load);
    return load;
  }

  async #open(bundle: number): Promise<Shard | undefined> {
    const stateLog = await this.broker.stateLog(STATE_LOG_NAME, bundle);
    if (this.#isStopped) return undefined;
    const shard = new Shard(this.broker, this.#settings, stateLog);
    this.#loaded.add(shard);
    return shard;
  }

  #scheduleSweep(): Timer {
    return this.broker.messageClock.setTimer(this.limits.retentionCheckIntervalMs, () => {
      this.#sweepTimer = this.#scheduleSweep();
      this.#sweep();
    });
  }

  /** Also loads the bundles that no client has asked for, or their abandoned groups would never expire. */
  #sweep(): void {
    for (const bundle of this.#ownBundles()) {
      this.#load(bundle)
        .then((shard) => shard?.sweep())
        .catch((err: unknown) => this.broker.logger.error({ err, bundle }, "could not sweep a bundle's groups"));
    }
  }
}
