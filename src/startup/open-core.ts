import { createAccess } from '../../broker/access.ts';
import { AclStore } from '../../broker/acls/acl-store.ts';
import { AlarmMonitor } from '../../broker/alarms.ts';
import { ArrivalBudget } from '../../broker/arrival-budget.ts';
import { openBrokerCore } from '../../broker/broker-core.ts';
import { MemoryBudget } from '../../broker/memory-budget.ts';
import { Operations } from '../../broker/operations/operations.ts';
import { TokenStore } from '../../broker/tokens/token-store.ts';
import { UserStore } from '../../broker/users/user-store.ts';
import type { BrokerView } from '../../protocols/handler.ts';
import type { Interceptor } from '../../protocols/interceptor.ts';
import { type Clock, monotonicClock, wallClock } from '../../storage/clock.ts';
import type { Logger } from '../../storage/logger.ts';
import type { StorageOptions } from '../../storage/storage.ts';
import type { Teardown } from '../../storage/teardown.ts';
import type { BrokerSettings } from '../config/settings.ts';
import { VERSION } from '../version.ts';
import { accessOptionsOf } from './login-rules.ts';
import { type Site, type SiteOpener, singleNodeSite } from './site.ts';

/** What the test profile puts into a broker. */
export interface Instruments {
  readonly messageClock: Clock;
  readonly interceptor: Interceptor;
}

/** Opens the store and what the protocols share, and returns the view of it that handlers get. */
export async function openCore(
  settings: BrokerSettings,
  logger: Logger,
  teardown: Teardown,
  listeners: BrokerView['listeners'] = [],
  openSite: SiteOpener = singleNodeSite(settings),
  instruments?: Instruments,
): Promise<{ site: Site; view: BrokerView }> {
  const memory = new MemoryBudget(settings.memoryBudget);
  const clocks = { messageClock: instruments?.messageClock ?? wallClock, livenessClock: monotonicClock };
  const storageOptions: StorageOptions = {
    ...clocks,
    durability: settings.durability,
    cacheBytes: memory.cacheBytes,
    awakeLogBytes: memory.awakeLogBytes,
    transientBytes: memory.transientBytes,
    inFlight: memory,
    logger,
  };
  const site = await openSite(storageOptions, memory, teardown);
  const { storage, ownership, peers, definitions } = site.placement;

  const core = await openBrokerCore(site.placement, {
    ...clocks,
    memory,
    topicDefaults: {
      partitionCount: settings.defaultPartitions,
      config: new Map([
        ['retention.ms', String(settings.retention)],
        ['max.message.bytes', String(settings.kafkaMaxMessageSize)],
      ]),
    },
    retentionCheckMs: settings.retentionCheckInterval,
    backlogLimit: settings.backlogLimit
      ? { bytes: settings.backlogLimit, action: settings.backlogLimitAction }
      : undefined,
    logger,
  });
  teardown.add(() => core.close());

  const users = await UserStore.open(storage.metadata, definitions);
  const acls = await AclStore.open(storage.metadata, definitions);
  const tokens = await TokenStore.open({ metadata: storage.metadata, definitions, users, clock: wallClock });
  const alarms = await AlarmMonitor.start({ ...site.space, backpressure: memory, clock: clocks.livenessClock, logger });
  teardown.add(async () => alarms.stop());

  const access = createAccess(users, acls, accessOptionsOf(settings, listeners));
  const view: BrokerView = {
    ...clocks,
    version: VERSION,
    logger,
    topics: core.topics,
    subscriptions: core.subscriptions,
    queues: core.queues,
    metadata: storage.metadata,
    ownership,
    peers,
    definitions,
    users,
    acls,
    tokens,
    access,
    alarms,
    backpressure: memory,
    arrivals: new ArrivalBudget(memory.arrivalBytes),
    operations: new Operations({ ...clocks, ...core, ownership, peers, access, alarms, backpressure: memory }),
    interceptor: instruments?.interceptor,
    listeners,
    httpHostNames: [settings.host, settings.advertisedHost ?? [], settings.httpAllowedHosts ?? []].flat(),
    hasStoreFailed: () => storage.failure !== undefined,
    metadataOf: (bundle) => storage.of(bundle).metadata,
    stateLog(name, bundle) {
      try {
        // The prefix keeps a handler's names apart from the broker's own.
        return storage.of(bundle).stateLog(`protocol-${name}`, bundle);
      } catch (error) {
        return Promise.reject(error);
      }
    },
  };
  return { site, view };
}
