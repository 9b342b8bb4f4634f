import type { Clock } from '../storage/clock.ts';
import type { Logger } from '../storage/logger.ts';
import type { MemoryBudget } from './memory-budget.ts';
import type { Placement } from './placement.ts';
import { PrivateQueueRegistry } from './queues/private-queue-registry.ts';
import { RetentionSweeper } from './topics/retention-sweeper.ts';
import type { BacklogLimit } from './topics/subscriptions/backlog-size.ts';
import { SubscriptionRegistry } from './topics/subscriptions/subscription-registry.ts';
import type { ManagedSubscriptions } from './topics/subscriptions/subscription-share.ts';
import { type TopicDefaults, TopicRegistry } from './topics/topic-registry.ts';

export interface BrokerCoreOptions {
  readonly memory: MemoryBudget;
  readonly topicDefaults: TopicDefaults;
  readonly retentionCheckMs: number;
  readonly backlogLimit?: BacklogLimit | undefined;
  readonly messageClock: Clock;
  readonly livenessClock: Clock;
  readonly logger: Logger;
}

/** What every protocol shares. */
export interface BrokerCore {
  readonly topics: TopicRegistry;
  readonly subscriptions: ManagedSubscriptions;
  readonly queues: PrivateQueueRegistry;
  /** The caller then closes the placement. */
  close(): Promise<void>;
}

export async function openBrokerCore(placement: Placement, options: BrokerCoreOptions): Promise<BrokerCore> {
  const { storage, ownership } = placement;
  const { memory, messageClock, livenessClock, logger } = options;
  const topics = await TopicRegistry.open(storage, options.topicDefaults, placement);
  const subscriptionOptions = {
    storage,
    topics,
    ownership,
    logger,
    peers: placement.peers,
    clock: livenessClock,
    inFlight: memory,
    cacheBytes: memory.parsedBytes,
    limit: options.backlogLimit,
  };
  const subscriptions = ownership.isCluster
    ? new (await import('./cluster/subscriptions/cluster-subscriptions.ts')).ClusterSubscriptions(subscriptionOptions)
    : await SubscriptionRegistry.open(subscriptionOptions);
  const queues = new PrivateQueueRegistry(storage, ownership, livenessClock, logger);
  const sweeper = new RetentionSweeper({
    topics,
    subscriptions,
    ownership,
    clock: messageClock.forSweeps ?? messageClock,
    logger,
    intervalMs: options.retentionCheckMs,
  });
  const close = async (): Promise<void> => {
    await sweeper.stop();
    await subscriptions.close();
    await queues.close();
  };
  return { topics, subscriptions, queues, close };
}
