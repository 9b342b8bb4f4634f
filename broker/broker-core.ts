import type { Backend } from '../storage/backend.ts';
import type { Clock } from '../storage/clock.ts';
import type { Durability } from '../storage/ledger/ledger-store.ts';
import type { Logger } from '../storage/logger.ts';
import { Storage } from '../storage/storage.ts';
import { loadOrCreateClusterRecord } from './cluster-record.ts';
import type { MemoryBudget } from './memory-budget.ts';
import { type Ownership, singleNodeOwnership } from './ownership.ts';
import { PrivateQueueRegistry } from './queues/private-queue-registry.ts';
import type { BacklogLimit } from './topics/backlog-size.ts';
import { RetentionSweeper } from './topics/retention-sweeper.ts';
import { SubscriptionRegistry } from './topics/subscription-registry.ts';
import { type TopicDefaults, TopicRegistry } from './topics/topic-registry.ts';

export interface BrokerCoreOptions {
  readonly durability: Durability;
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
  readonly storage: Storage;
  readonly ownership: Ownership;
  readonly topics: TopicRegistry;
  readonly subscriptions: SubscriptionRegistry;
  readonly queues: PrivateQueueRegistry;
  /** Finishes the writes under way. The caller closes the backend. */
  close(): Promise<void>;
}

export async function openBrokerCore(backend: Backend, options: BrokerCoreOptions): Promise<BrokerCore> {
  const { memory, messageClock, livenessClock, logger } = options;
  const cluster = await loadOrCreateClusterRecord(backend.metadata);
  const ownership = singleNodeOwnership(cluster.id, cluster.bundleCount);
  const storage = await Storage.open(backend, {
    durability: options.durability,
    cacheBytes: memory.cacheBytes,
    awakeLogBytes: memory.awakeLogBytes,
    transientBytes: memory.transientBytes,
    inFlight: memory,
    messageClock,
    livenessClock,
    logger,
  });
  const abandon = async (error: unknown): Promise<never> => {
    await storage.close();
    throw error;
  };
  const topics = await TopicRegistry.open(storage, options.topicDefaults).catch(abandon);
  const subscriptions = await SubscriptionRegistry.open({
    storage,
    topics,
    ownership,
    logger,
    cacheBytes: memory.parsedBytes,
    limit: options.backlogLimit,
  }).catch(abandon);
  const queues = new PrivateQueueRegistry(storage, ownership, livenessClock, logger);
  const sweeper = new RetentionSweeper({
    topics,
    subscriptions,
    logs: storage.logs,
    ownership,
    clock: messageClock,
    logger,
    intervalMs: options.retentionCheckMs,
  });
  const close = async (): Promise<void> => {
    await sweeper.stop();
    await subscriptions.close();
    await queues.close();
    await storage.close();
  };
  return { storage, ownership, topics, subscriptions, queues, close };
}
