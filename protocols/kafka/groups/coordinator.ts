import type { Topics } from '../../../broker/topics/topics.ts';
import type { Timer } from '../../../storage/clock.ts';
import { StorageError } from '../../../storage/errors.ts';
import type { StateLog } from '../../../storage/state/state-log.ts';
import type { ErrorCode } from '../error-codes.ts';
import { Shards } from '../shards.ts';
import type { GroupLimits } from './limits.ts';
import { TopicPatterns } from './patterns/topic-patterns.ts';
import { readRecord, type StoredRecord } from './records.ts';
import type { GroupSettings, GroupsBroker } from './settings.ts';
import { Shard } from './shard.ts';

const STATE_LOG_NAME = 'groups';

/** A shard deletes the offsets of unknown topics, and the last owner may have heard of a topic before this broker. */
async function checkTopicsAreKnown(records: readonly StoredRecord[], topics: Topics): Promise<void> {
  const ids = new Set<string>();
  for (const record of records) {
    if (record.kind === 'offset') ids.add(record.offset.topicId);
    if (record.kind === 'pending') ids.add(record.pending.offset.topicId);
  }
  const deleted = await topics.deletedAmong([...ids]);
  const unheardOf = [...ids].find((id) => !topics.getById(id) && !deleted.has(id));
  if (unheardOf) throw new StorageError('UNAVAILABLE', `this broker has yet to learn the state of topic ${unheardOf}`);
}

/** Finds the shard of a group, and runs the housekeeping of all shards. */
export class Coordinator {
  readonly broker: GroupsBroker;
  readonly patterns: TopicPatterns;
  readonly #settings: GroupSettings;
  readonly #shards: Shards<Shard>;
  readonly #stopWatchingTopics: () => void;
  #sweepTimer: Timer;

  constructor(broker: GroupsBroker, settings: Omit<GroupSettings, 'patterns'>) {
    this.broker = broker;
    this.patterns = new TopicPatterns(broker.topics, broker.livenessClock);
    this.#settings = { ...settings, patterns: this.patterns };
    this.#shards = new Shards(broker, STATE_LOG_NAME, (stateLog) => this.#open(stateLog));
    this.#stopWatchingTopics = broker.topics.onDeleted((topic) => {
      for (const shard of this.#shards.loaded()) shard.removeOffsetsOf(topic.id);
    });
    this.#sweepTimer = this.#scheduleSweep();
  }

  get limits(): GroupLimits {
    return this.#settings.limits;
  }

  /**
   * Calls `serve` with the group's shard, or `refuse` with the reason why there is none. Calls that wait for one load
   * are served in call order. The shard may be changed only until `serve` first waits.
   */
  withShard<T>(groupId: string, refuse: (error: ErrorCode) => T, serve: (shard: Shard) => T | Promise<T>): Promise<T> {
    const bundle = this.broker.ownership.bundleOf(groupId);
    return this.#shards.with(bundle, (shard) => (shard instanceof Shard ? serve(shard) : refuse(shard)));
  }

  /** The shards of all the bundles that this broker owns, or undefined if one cannot be loaded. */
  async ownShards(): Promise<Shard[] | undefined> {
    const shards = await this.#shards.all();
    return shards.every((shard) => shard instanceof Shard) ? shards : undefined;
  }

  async stop(): Promise<void> {
    this.#sweepTimer.cancel();
    this.#stopWatchingTopics();
    this.patterns.stop();
    await this.#shards.stop();
  }

  async #open(stateLog: StateLog): Promise<Shard> {
    const { ownership, topics } = this.broker;
    // All are read before any group starts a timer, so that a bad record leaves nothing running.
    const records = Array.from(stateLog.entries(), ([key, value]) => readRecord(key, value));
    if (ownership.isCluster) await checkTopicsAreKnown(records, topics);
    return new Shard(this.broker, this.#settings, stateLog, records);
  }

  #scheduleSweep(): Timer {
    const { messageClock } = this.broker;
    return (messageClock.forSweeps ?? messageClock).setTimer(this.limits.retentionCheckIntervalMs, () => {
      this.#sweepTimer = this.#scheduleSweep();
      this.#sweep().catch((err: unknown) => this.broker.logger.error({ err }, 'could not sweep the groups'));
    });
  }

  /** Also loads the bundles that no client has asked for, or their abandoned groups would never expire. */
  async #sweep(): Promise<void> {
    for (const shard of await this.#shards.all()) if (shard instanceof Shard) shard.sweep();
  }
}
