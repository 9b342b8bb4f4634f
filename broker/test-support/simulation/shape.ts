import type { Dice } from '../../../storage/ledger/bookkeeper/test-support/dice.ts';
import type { LocalLedgerStoreOptions } from '../../../storage/ledger/local/settings.ts';
import type { Tally } from '../../../storage/ledger/test-support/simulated-disk.ts';
import type { BrokerOptions } from './simulated-broker.ts';
import { CompactedTopicWorkload } from './workloads/compacted-topic.ts';
import { CursorWorkload } from './workloads/cursor.ts';
import { LedgerWorkload } from './workloads/ledgers.ts';
import { QueueWorkload } from './workloads/queue.ts';
import { StateWorkload } from './workloads/state.ts';
import { TopicWorkload } from './workloads/topic.ts';
import type { Workload, WorkloadOptions } from './workloads/workload.ts';

const bareLedgers = (options: WorkloadOptions): Workload => new LedgerWorkload(options);
const WORKLOADS: readonly ((options: WorkloadOptions) => Workload)[] = [
  bareLedgers,
  (options) => new TopicWorkload(options),
  (options) => new CompactedTopicWorkload(options),
  (options) => new StateWorkload(options),
  (options) => new CursorWorkload(options),
  (options) => new QueueWorkload(options, true),
  (options) => new QueueWorkload(options, false),
];

/** What stays the same throughout a run. Runs differ in it, since each mix reaches states that the others do not. */
export interface Shape {
  readonly store: Partial<LocalLedgerStoreOptions> & { readonly fileBytes: number };
  readonly broker: BrokerOptions;
  readonly hasHardLinks: boolean;
  /** After a step: that all work under way is finished first, and that a second passes. */
  readonly pauseChance: number;
  readonly tickChance: number;
  workloads(tally: Tally): Workload[];
}

export function shapeOf(dice: Dice): Shape {
  // Only large values reach the sizes at which state logs compact and queues rewrite their ledgers.
  const valueBytes = dice.chance(0.15) ? 12_000 : 400;
  const fileBytes = 12 * valueBytes;
  const durability = dice.chance(0.6) ? 'fsync' : 'os';
  const some = WORKLOADS.filter(() => dice.chance(0.5));
  const chosen = some.length > 0 ? some : WORKLOADS;
  // Logs cut what is over the limit into fragments, which bare ledgers cannot do.
  const mayLimitEntries = !chosen.includes(bareLedgers);
  return {
    store: {
      fileBytes,
      bufferBytes: fileBytes,
      reserveBytes: 2 * fileBytes,
      adoptStretchBytes: dice.pick([1, 2, 100]) * valueBytes,
      maxEntryBytes: !mayLimitEntries || dice.chance(0.5) ? 1 << 20 : valueBytes,
      maxSealedFiles: dice.pick([2, 6]),
      maxOpenFiles: dice.pick([2, 64]),
    },
    broker: {
      durability,
      cacheBytes: dice.pick([0, 10 * fileBytes]),
      transientBytes: fileBytes,
      awakeLogBytes: dice.pick([0, Number.POSITIVE_INFINITY]),
    },
    hasHardLinks: dice.chance(0.75),
    pauseChance: dice.pick([0.05, 0.3]),
    tickChance: dice.pick([0.005, 0.1]),
    workloads: (tally) => chosen.map((create) => create({ dice, tally, valueBytes, isSynced: durability === 'fsync' })),
  };
}
