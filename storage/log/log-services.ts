import type { Clock } from '../clock.ts';
import type { Durability, LedgerOptions, LedgerStore } from '../ledger/ledger-store.ts';
import type { Logger } from '../logger.ts';
import type { MetadataStore } from '../metadata/metadata-store.ts';
import type { AwakeLogs } from './awake-logs.ts';
import type { BatchCache } from './batch-cache.ts';
import type { IndexCache } from './index-cache.ts';
import type { LedgerCollector } from './ledger-collector.ts';

/** Told of the bytes that wait for the store, so that producers can be slowed down. */
export interface InFlightMeter {
  reserve(bytes: number): void;
  release(bytes: number): void;
}

/** What all the logs of one store share. */
export interface LogServices {
  readonly store: LedgerStore;
  readonly metadata: MetadataStore;
  readonly awake: AwakeLogs;
  readonly collector: LedgerCollector;
  readonly cache: BatchCache;
  readonly indexes: IndexCache;
  readonly inFlight: InFlightMeter;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly durability: Durability;
}

export interface LogOptions extends LedgerOptions {
  /** A ledger is closed before the batch that would take it past this size. */
  readonly ledgerBytes: number;
  /** A ledger is closed before the first batch that arrives this long after it was started. */
  readonly ledgerAgeMs?: number;
  /** Set for a log that is seldom read soon after it is written, so that it takes no room in the cache. */
  readonly uncached?: boolean;
  /** Set for a log whose users keep none of its ledgers' summaries, so that it can be packed away while it is unused. */
  readonly mayRest?: boolean;
}
