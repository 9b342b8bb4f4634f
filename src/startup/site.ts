import type { Membership } from '../../broker/cluster/membership.ts';
import { diskSpace, type FreeSpace, memorySpace } from '../../broker/free-space.ts';
import type { MemoryBudget } from '../../broker/memory-budget.ts';
import { openSingleNode, type Placement } from '../../broker/placement.ts';
import { type Backend, openLocalBackend, openMemoryBackend } from '../../storage/backend.ts';
import { monotonicClock } from '../../storage/clock.ts';
import { StorageError } from '../../storage/errors.ts';
import type { Logger } from '../../storage/logger.ts';
import type { StorageOptions } from '../../storage/storage.ts';
import type { Teardown } from '../../storage/teardown.ts';
import type { BrokerSettings } from '../config/settings.ts';
import { StartupError } from '../startup-error.ts';

/** Where a broker keeps its data, and with whom. */
export interface Site {
  readonly placement: Placement;
  readonly space: FreeSpace;
  /** Only in a cluster. */
  readonly membership?: Membership;
}

export type SiteOpener = (storage: StorageOptions, memory: MemoryBudget, teardown: Teardown) => Promise<Site>;

export type BackendOpener = (settings: BrokerSettings, memory: MemoryBudget, logger: Logger) => Promise<Backend>;

export function singleNodeSite(settings: BrokerSettings, open: BackendOpener = openBackend): SiteOpener {
  return async (storage, memory, teardown) => {
    const backend = await open(settings, memory, storage.logger);
    teardown.add(() => backend.close());
    const placement = await openSingleNode(backend, storage);
    teardown.add(() => placement.close());
    const { dataDir, journalDir, inMemoryLimit, diskFreeLimit } = settings;
    const space =
      dataDir === undefined
        ? await memorySpace(backend.ledgers, inMemoryLimit, diskFreeLimit)
        : diskSpace([dataDir, journalDir ?? dataDir], diskFreeLimit, backend.reserve);
    return { placement, space };
  };
}

export async function openBackend(settings: BrokerSettings, memory: MemoryBudget, logger: Logger): Promise<Backend> {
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
