import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock, Timer } from '../../storage/clock.ts';
import { LogCleaner } from '../../storage/compaction/log-cleaner.ts';
import { compactionDueMs } from '../../storage/compaction/schedule.ts';
import { isStorageError } from '../../storage/errors.ts';
import type { LedgerChain } from '../../storage/log/ledger-chain.ts';
import type { LogStore } from '../../storage/log/log-store.ts';
import { applyRetention, exactRetentionDueMs, retentionDueMs } from '../../storage/log/retention.ts';
import type { Logger } from '../../storage/logger.ts';
import { type Ownership, partitionKey } from '../ownership.ts';
import type { ManagedSubscriptions } from './subscriptions/subscription-share.ts';
import { partitionLogId, type TopicRegistry } from './topic-registry.ts';
import type { Topic, TopicSettings } from './topics.ts';

/** Clients get a turn after this many partitions. */
const PARTITIONS_PER_TURN = 256;

export interface RetentionSweeperOptions {
  readonly topics: TopicRegistry;
  readonly subscriptions: ManagedSubscriptions;
  readonly ownership: Ownership;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly intervalMs: number;
}

function orCompactionDueMs(dueMs: number, chain: LedgerChain, settings: TopicSettings): number {
  return settings.compacted ? Math.min(dueMs, compactionDueMs(chain, settings)) : dueMs;
}

const unopenedDueMs = (chain: LedgerChain, settings: TopicSettings): number =>
  orCompactionDueMs(retentionDueMs(chain.ledgers, settings), chain, settings);

const restingDueMs = (chain: LedgerChain, settings: TopicSettings): number =>
  orCompactionDueMs(exactRetentionDueMs(chain.ledgers, settings), chain, settings);

/**
 * The one timer that runs retention and starts compaction for all topics. It opens or wakes a log only when its summaries
 * show something to do. A sweep does not wait for compaction, so that a long one holds up no deletion.
 */
export class RetentionSweeper {
  readonly #options: RetentionSweeperOptions;
  /** By partition, for logs that are not open, whose summaries therefore cannot change. A store lasts one tenure. */
  readonly #dueMs = new WeakMap<LogStore, WeakMap<Topic, (number | undefined)[]>>();
  readonly #cleaner: LogCleaner;
  #timer: Timer;
  #sweeping: Promise<void> = Promise.resolve();
  #stopped = false;

  constructor(options: RetentionSweeperOptions) {
    this.#options = options;
    this.#cleaner = new LogCleaner(options.clock, options.logger);
    this.#timer = this.#schedule();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#timer.cancel();
    await Promise.all([this.#sweeping, this.#cleaner.stop()]);
  }

  #schedule(): Timer {
    return this.#options.clock.setTimer(this.#options.intervalMs, () => {
      const { logger } = this.#options;
      this.#sweeping = this.#sweep()
        .catch((err: unknown) => logger.error({ err }, 'could not list the topics to sweep'))
        .then(() => {
          if (!this.#stopped) this.#timer = this.#schedule();
        });
    });
  }

  async #sweep(): Promise<void> {
    const { topics, logger } = this.#options;
    let visited = 0;
    for (const topic of topics.all()) {
      for (let partition = 0; partition < topic.partitionCount && !this.#stopped; partition++) {
        if (++visited % PARTITIONS_PER_TURN === 0) await nextTurn();
        try {
          if (await this.#mayBeDue(topic, partition)) await this.#sweepPartition(topic, partition);
        } catch (err) {
          if (isStorageError(err, 'CLOSED') || isStorageError(err, 'NOT_OWNER')) continue;
          logger.warn({ topic: topic.name, partition, err }, 'could not apply retention');
        }
      }
    }
  }

  async #mayBeDue(topic: Topic, partition: number): Promise<boolean> {
    const { topics, subscriptions, clock } = this.#options;
    if (!this.#isOwner(topic, partition)) return false;
    const logs = topics.logStoreOf(topic, partition);
    const logId = partitionLogId(topic, partition);
    const opened = logs.opened(logId);
    if (opened) {
      const dueMs = (await opened).restingDueMs(topic.settings, restingDueMs);
      return dueMs === undefined || dueMs <= clock.nowMs() || subscriptions.mayDropFrom(topic, partition);
    }
    const byTopic = this.#dueMs.get(logs) ?? new WeakMap<Topic, (number | undefined)[]>();
    // Made at its full length, since an array that grows takes room for sixteen more.
    const dueMs = byTopic.get(topic) ?? new Array<number | undefined>(topic.partitionCount);
    this.#dueMs.set(logs, byTopic.set(topic, dueMs));
    const due = dueMs[partition] ?? unopenedDueMs(await logs.inspect(logId), topic.settings);
    dueMs[partition] = due;
    return due <= clock.nowMs();
  }

  #isOwner(topic: Topic, partition: number): boolean {
    const { ownership } = this.#options;
    return !ownership.isCluster || ownership.owns(ownership.bundleOf(partitionKey(topic.id, partition)));
  }

  async #sweepPartition(topic: Topic, partition: number): Promise<void> {
    const { topics, subscriptions, clock } = this.#options;
    if (!this.#isOwner(topic, partition)) return;
    const log = await topics.log(topic, partition);
    // The topic is as it was when the sweep began, and its configs or its owner can change at any await.
    const currentSettings = (): TopicSettings | undefined =>
      this.#isOwner(topic, partition) ? topics.getById(topic.id)?.settings : undefined;
    const isInForce = (): boolean => currentSettings() === topic.settings;
    await subscriptions.prepareForRetention(topic, partition);
    const policy = clock.leadAt ? { ...topic.settings, leadAt: clock.leadAt } : topic.settings;
    await applyRetention(log, policy, clock.nowMs(), isInForce, () => subscriptions.floorOf(topic, partition));
    await this.#cleaner.visit(log, () => {
      const settings = currentSettings();
      return settings?.compacted ? settings : undefined;
    });
  }
}
