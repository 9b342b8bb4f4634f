import { createAccess } from '../broker/access.ts';
import { AlarmMonitor } from '../broker/alarms.ts';
import { type BrokerCore, openBrokerCore } from '../broker/broker-core.ts';
import { diskSpace, memorySpace } from '../broker/free-space.ts';
import { MemoryBudget } from '../broker/memory-budget.ts';
import { UserStore } from '../broker/users/user-store.ts';
import type { BrokerView } from '../protocols/handler.ts';
import { type Backend, openLocalBackend, openMemoryBackend } from '../storage/backend.ts';
import { monotonicClock, wallClock } from '../storage/clock.ts';
import { StorageError } from '../storage/errors.ts';
import type { Logger } from '../storage/logger.ts';
import type { Teardown } from '../storage/teardown.ts';
import type { BrokerSettings } from './config/settings.ts';
import { StartupError } from './startup-error.ts';
import { VERSION } from './version.ts';

async function openBackend(settings: BrokerSettings, memory: MemoryBudget, logger: Logger): Promise<Backend> {
  const { dataDir, journalDir } = settings;
  if (dataDir === undefined && journalDir !== undefined) {
    throw new StartupError('an in-memory broker has no journal; leave out --journal-dir, or give --data-dir');
  }
  if (dataDir === undefined) return openMemoryBackend(settings.inMemoryLimit);
  try {
    return await openLocalBackend({
      dataDirectory: dataDir,
      journalDirectory: journalDir,
      bufferBytes: memory.storeBufferBytes,
      clock: monotonicClock,
      logger,
    });
  } catch (cause) {
    if (cause instanceof StorageError) throw new StartupError(cause.message, { cause });
    if (!(cause instanceof Error && 'syscall' in cause)) throw cause;
    const remedy = 'choose a directory that this user can write to';
    throw new StartupError(`cannot keep data in ${dataDir}: ${cause.message}; ${remedy}`, { cause });
  }
}

/** Opens the store and what the protocols share, and returns it with the view of it that handlers get. */
export async function openCore(
  settings: BrokerSettings,
  logger: Logger,
  teardown: Teardown,
  listeners: BrokerView['listeners'] = [],
): Promise<{ core: BrokerCore; view: BrokerView }> {
  const memory = new MemoryBudget(settings.memoryBudget);
  const backend = await openBackend(settings, memory, logger);
  teardown.add(() => backend.close());

  const clocks = { messageClock: wallClock, livenessClock: monotonicClock };
  const core = await openBrokerCore(backend, {
    ...clocks,
    durability: settings.durability,
    memory,
    topicDefaults: {
      partitionCount: settings.defaultPartitions,
      config: new Map([['retention.ms', String(settings.retention)]]),
    },
    retentionCheckMs: settings.retentionCheckInterval,
    backlogLimit: settings.backlogLimit
      ? { bytes: settings.backlogLimit, action: settings.backlogLimitAction }
      : undefined,
    logger,
  });
  teardown.add(() => core.close());

  const users = await UserStore.open(core.storage.metadata);
  const { dataDir, journalDir, inMemoryLimit, diskFreeLimit } = settings;
  const space =
    dataDir === undefined
      ? await memorySpace(backend.ledgers, inMemoryLimit, diskFreeLimit)
      : diskSpace([dataDir, journalDir ?? dataDir], diskFreeLimit);
  const alarms = await AlarmMonitor.start({ ...space, backpressure: memory, clock: clocks.livenessClock, logger });
  teardown.add(async () => alarms.stop());

  const view: BrokerView = {
    ...clocks,
    version: VERSION,
    logger,
    topics: core.topics,
    subscriptions: core.subscriptions,
    queues: core.queues,
    metadata: core.storage.metadata,
    ownership: core.ownership,
    users,
    access: createAccess(users, settings.allowAnonymous),
    alarms,
    backpressure: memory,
    listeners,
    hasStoreFailed: () => core.storage.failure !== undefined,
    // The prefix keeps a handler's names apart from the broker's own.
    stateLog: (name, bundle) => core.storage.stateLog(`protocol-${name}`, bundle),
  };
  return { core, view };
}
