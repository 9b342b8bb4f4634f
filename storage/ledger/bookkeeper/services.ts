import type { Clock } from '../../clock.ts';
import type { Logger } from '../../logger.ts';
import type { BookiePool } from './bookies/bookie-pool.ts';
import type { Placement } from './bookies/placement.ts';
import type { ByteGate } from './byte-gate.ts';
import type { CopyRepairer } from './copy-repairer.ts';
import type { LedgerReader } from './ledger-reader.ts';
import type { LedgerCatalog } from './metadata/ledger-catalog.ts';

/** What the writers and recoveries of one store share. */
export interface Services {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly catalog: LedgerCatalog;
  readonly pool: BookiePool;
  readonly placement: Placement;
  readonly reader: LedgerReader;
  readonly repairer: CopyRepairer;
  /** Bounds what recoveries hold at once, since a failover starts many. */
  readonly recoveryGate: ByteGate;
}
