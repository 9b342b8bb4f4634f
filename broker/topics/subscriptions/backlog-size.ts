import type { LedgerSummary } from '../../../storage/log/ledger-chain.ts';
import type { SegmentedLog } from '../../../storage/log/segmented-log.ts';

/** How far a durable subscription may fall behind in one partition. */
export interface BacklogLimit {
  /** Of stored batches, from the oldest unacknowledged record to the end of the log. */
  readonly bytes: number;
  /** `refuse` turns producers away. `drop` acknowledges the oldest records on the subscription's behalf. */
  readonly action: 'refuse' | 'drop';
}

/**
 * The lowest offset from which the rest of a log is within `bytes`. It needs no I/O, since the records of one ledger are
 * taken to be of one size.
 */
export function offsetWithin(ledgers: readonly LedgerSummary[], bytes: number): number {
  let bytesLeft = bytes;
  for (let index = ledgers.length - 1; index >= 0; index--) {
    const { baseOffset, totals } = ledgers[index] as LedgerSummary;
    if (totals.sizeBytes > bytesLeft) {
      return totals.endOffset - Math.floor(((totals.endOffset - baseOffset) * bytesLeft) / totals.sizeBytes);
    }
    bytesLeft -= totals.sizeBytes;
  }
  return 0;
}

/** Where a limit that says to drop moves a subscription to. */
export function offsetKeptUnder({ bytes }: BacklogLimit, { ledgers, stableOffset }: SegmentedLog): number {
  return Math.min(offsetWithin(ledgers, bytes), stableOffset);
}
